"""Draws movements from motion capture, and adds what it lacks: standing still, sitting, lying, reaching."""

from collections.abc import Sequence

import numpy as np

from hmr_ros.body import limits
from hmr_ros.body.pose import Pose
from hmr_ros.body.skeleton import BETAS, COLLAR_SHARE, JOINT, JOINT_NAMES, MOVING
from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import exp, log, swing, unit
from hmr_ros.training.motion_files import RATE_HZ, Z_UP

AT = {name: joint - 1 for name, joint in JOINT.items()}
KINDS = {"as captured": 0.62, "stand": 0.14, "sit": 0.12, "crouch": 0.04, "bow": 0.04, "lie": 0.04}
RARE_KINDS = ("fall", "squat", "lie", "curl")  # Rooms have few of these, and they matter.
FLIP_X = np.diag([-1.0, 1, 1])
# Radians about x, y and z by which one person's way of holding a joint differs from another's.
HABITS = {
    "spine1": (0.1, 0.05, 0.04), "spine2": (0.07, 0.05, 0.04), "spine3": (0.06, 0.05, 0.03),
    "neck": (0.13, 0.15, 0.06), "head": (0.13, 0.17, 0.06), "hip": (0.08, 0.1, 0.05), "knee": (0.06, 0.06, 0.03),
    "ankle": (0.1, 0.1, 0.06), "foot": (0.05, 0.02, 0.02), "collar": (0.04, 0.09, 0.09),
    "shoulder": (0.12, 0.1, 0.08), "elbow": (0.2, 0.12, 0.05), "wrist": (0.25, 0.1, 0.2),
}  # fmt: skip
HABIT_SPREAD = np.array([HABITS[name.split("_")[-1]] for name in JOINT_NAMES[1 : MOVING + 1]])


def at_time(movement: Pose, seconds: Array | float) -> Pose:
    """Interpolate a movement, which starts at 0, by a Catmull-Rom spline."""
    frame = np.clip(np.multiply(seconds, RATE_HZ), 0, len(movement.angles) - 1 - 1e-9)
    before = frame.astype(int)
    t, here = (frame - before)[..., None], movement[before]
    back, ahead, far = (movement[(before + n).clip(0, len(movement.angles) - 1)].minus(here) for n in (-1, 1, 2))
    return here.plus((-t * (1 - t) ** 2 * back + t * (1 + t * (4 - 3 * t)) * ahead + t * t * (t - 1) * far) / 2)


class Postures:
    def __init__(self, clips: Sequence[Pose], rng: np.random.Generator) -> None:
        self._clips, self._rng = clips, rng
        shares = np.sqrt([len(clip.angles) for clip in clips])
        self._shares = shares / shares.sum()

    def draw(self, frames: int, kind: str | None = None) -> Pose:
        """A movement of one random person, whose pelvis passes the origin halfway through."""
        rng = self._rng
        clip = self._excerpt(frames)
        joints = clip.angles.reshape(frames, MOVING, 3).copy()
        position, rotation = clip.position - clip.position[frames // 2], clip.rotation
        if rng.random() < 0.3:
            arms = [AT[name] for name in AT if name.endswith(("collar", "shoulder", "elbow", "wrist"))]
            joints[:, arms] = self._excerpt(frames).angles.reshape(frames, MOVING, 3)[:, arms]
        kind = kind or rng.choice(list(KINDS), p=list(KINDS.values()))
        if kind == "fall":  # Any movement, tipped over by up to a little more than a quarter turn.
            rotation = exp(unit(rng.normal(0, (1, 1, 0))) * rng.uniform(0.5, 1.8)) @ rotation
        elif kind != "as captured":
            pitch = self._settle(joints, kind)
            roll = rng.uniform(-np.pi, np.pi) if kind in ("lie", "curl") else 0
            lying = Z_UP @ exp(np.array([pitch, 0, 0])) @ exp(np.array([0, roll, 0]))
            position, rotation = 0.1 * position, np.tile(lying, (frames, 1, 1))
        for side in ("left", "right"):
            if rng.random() < (0.45 if kind == "sit" else 0.18):
                self._reach(joints, side)
        joints += rng.normal(0, HABIT_SPREAD) * rng.uniform(0.4, 1.3)
        angles = joints.reshape(frames, -1).clip(limits.LOWER, limits.UPPER)
        betas = np.tile(rng.normal(0, 1, BETAS).clip(-2.7, 2.7), (frames, 1))
        heading = exp(np.array([0, 0, rng.uniform(0, 2 * np.pi)]))
        return Pose(position @ heading.T, heading @ rotation, angles, betas)

    def _excerpt(self, frames: int) -> Pose:
        """Played forth and back where the clip is too short, and mirrored half of the time."""
        clip = self._clips[self._rng.choice(len(self._clips), p=self._shares)]
        last = max(len(clip.angles) - 1, 1)
        order = (self._rng.integers(max(last - frames, 1)) + np.arange(frames)) % (2 * last)
        clip = clip[np.minimum(order, 2 * last - order).clip(0, len(clip.angles) - 1)]
        if self._rng.random() < 0.5:
            return clip
        return Pose(clip.position @ FLIP_X, FLIP_X @ clip.rotation @ FLIP_X, limits.mirrored(clip.angles), clip.betas)

    def _settle(self, joints: Array, kind: str) -> float:
        """Bend the legs and the back in place, and return how far the pelvis tips forward."""
        uniform = self._rng.uniform
        depth = uniform(0.3, 1)
        pitch, hip, knee, back = {
            "stand": (uniform(-0.1, 0.1), uniform(-0.1, 0.15), uniform(0, 0.2), uniform(0, 0.25)),
            "sit": (uniform(-0.45, 0.1), uniform(-1.6, -1.1), uniform(0.7, 2), uniform(0, 0.5)),
            "crouch": (0.5 * depth, -2.1 * depth, 2.4 * depth, uniform(0, 0.4)),
            "squat": (uniform(0.3, 0.8), uniform(-2.3, -1.7), uniform(1.9, 2.5), uniform(0, 0.3)),
            "curl": (-np.pi / 2, uniform(-1.7, -0.3), uniform(0.4, 2), uniform(0, 0.6)),
            "bow": (depth, -depth - uniform(0, 0.3), uniform(0, 0.5), uniform(0.1, 0.7)),
            "lie": (-np.pi / 2, uniform(-0.9, 0), uniform(0, 1.2), uniform(0, 0.2)),
        }[kind]
        joints[:, : AT["neck"]] = 0.15 * (joints[:, : AT["neck"]] - joints[:, : AT["neck"]].mean(0))
        for side, outward in (("left", 1), ("right", -1)):
            joints[:, AT[f"{side}_hip"]] += (hip + uniform(-0.15, 0.15), 0, outward * uniform(-0.08, 0.2))
            joints[:, AT[f"{side}_knee"], 0] += knee + uniform(-0.2, 0.2)
            joints[:, AT[f"{side}_ankle"], 0] -= 0.6 * depth * (kind in ("crouch", "squat"))
            if kind in ("stand", "lie") and self._rng.random() < 0.6:  # The arm hangs, or is held out.
                drop = outward * (uniform(-1.45, -1.15) if self._rng.random() < 0.75 else uniform(-1.2, 0.3))
                joints[:, AT[f"{side}_collar"]] = (0, 0, COLLAR_SHARE * drop)
                joints[:, AT[f"{side}_shoulder"]] = (0, -0.15 * outward, (1 - COLLAR_SHARE) * drop)
                joints[:, AT[f"{side}_elbow"]] = (0, -outward * uniform(0, 0.5), 0)
        joints[:, [AT["spine1"], AT["spine2"]], 0] += (0.7 * back, 0.3 * back)
        return float(pitch)

    def _reach(self, joints: Array, side: str) -> None:
        """Move one arm in place between random holds, about a second apart."""
        rng, frames = self._rng, len(joints)
        holds = frames // RATE_HZ + 3
        direction = unit(rng.normal((0.6, -0.5, 0.5), (0.4, 0.8, 0.5), (holds, 3)))
        raised = swing(np.array([1.0, 0, 0]), direction)
        twist = exp(rng.uniform(-0.9, 0.5, (holds, 1)) * [1, 0, 0])
        shoulder = log(exp((1 - COLLAR_SHARE) * raised) @ twist)
        elbow = log(exp(rng.uniform(0, 2.3, (holds, 1)) * [0, -1, 0]) @ exp(rng.normal(0, 0.3, (holds, 1)) * [1, 0, 0]))
        arm = np.stack([COLLAR_SHARE * raised, shoulder, elbow], 1) * (1 if side == "left" else limits.MIRROR)
        hold, phase = np.divmod(rng.random() + np.arange(frames) / RATE_HZ * rng.uniform(0.4, 1), 1)
        eased = (1 - np.cos(np.pi * np.minimum(1.6 * phase, 1)))[:, None, None] / 2
        chain = [AT[f"{side}_{name}"] for name in ("collar", "shoulder", "elbow")]
        joints[:, chain] = arm[hold.astype(int)] * (1 - eased) + arm[hold.astype(int) + 1] * eased
