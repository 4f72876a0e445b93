"""Motion capture as the pipeline would report it: at any rate, with gaps, lag and noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.body.skeleton import JOINT_NAMES, JOINTS, MOVES
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.rotations import transposed, unit
from hmr_ros.temporal.recent_motion import HORIZONS_S, RecentMotion, interpolated, joined
from hmr_ros.training.motion_files import RATE_HZ
from hmr_ros.training.postures import Postures

RATES_HZ = (6, 8, 10, 12, 15, 20, 25, 30, 30, 30, 30, 60, 60)
EXCERPT_FRAMES = 135
SHORTEST_FRAMES = 36
MOMENTS = 12  # From each excerpt.
# Without these variations the network learns the few clips by heart, and is too sure of any others.
SLOWING = (0.65, 2.0)
TEMPO_DRIFT, TEMPO_MEMORY_S = 0.2, 1.5  # The first is of the tempo's logarithm.
BACKWARDS_SHARE, FAINT_SHARE = 0.25, 0.12

# Measured on rendered recordings. Each range is widened to cover fewer cameras and worse light.
LAG_S = (0.0, 0.04)
NOISE_MEMORY_S = (0.04, 0.5)
NOISE_SHARE = 0.6  # Of the sigma that the pipeline states.
ROOT_SIGMA_M = 0.016
BONE_SIGMAS_M = {"knee": 0.012, "ankle": 0.018, "foot": 0.014, "elbow": 0.015, "wrist": 0.022, "hand": 0.014}
OTHER_BONE_SIGMA_M = 0.005
HELD_WITHIN_M, LONGEST_HOLD_S = 0.04, 0.45  # Fusion repeats the pose of someone who hardly moves.
LINK_SIGMAS_M = np.array(
    [ROOT_SIGMA_M, *(BONE_SIGMAS_M.get(name.split("_")[-1], OTHER_BONE_SIGMA_M) for name in JOINT_NAMES[1:])]
)


@dataclass(frozen=True, eq=False)
class Report:
    stamps: Float[Array, " frames"]
    joints: Float[Array, "frames 24 3"]
    sigmas: Float[Array, "frames 24"]  # As the pipeline would state them.


def _wander(stamps: Array, memory_s: float, size: int, rng: np.random.Generator) -> Float[Array, "frames size"]:
    """Noise of unit variance, whose correlation decays with time."""
    correlation = np.exp(-np.abs(stamps[:, None] - stamps) / memory_s)
    return np.asarray(np.linalg.cholesky(correlation) @ rng.standard_normal((len(stamps), size)))


def _stamps(seconds: float, rate_hz: float, rng: np.random.Generator) -> Float[Array, " frames"]:
    stamps = np.arange(0, seconds, 1 / rate_hz)
    kept = rng.random(len(stamps)) >= rng.choice([0, 0, 0.1, 0.3])
    if rng.random() < 0.2:
        kept &= np.abs(stamps - rng.uniform(0, seconds)) > rng.uniform(0.05, 0.4)
    kept[:2] = True
    return np.asarray(stamps[kept])


def _shown(stamps: Array, joints: Array) -> list[int]:
    """For each frame, the one whose pose fusion reports."""
    shown = [0]
    for frame in range(1, len(stamps)):
        last = shown[-1]
        still = np.abs(joints[frame] - joints[last]).max() < HELD_WITHIN_M
        shown.append(last if still and stamps[frame] - stamps[last] < LONGEST_HOLD_S else frame)
    return shown


def reported(times: Array, truth: Float[Array, "times 24 3"], rate_hz: float, rng: np.random.Generator) -> Report:
    """Up to the last moment whose future is known."""
    stamps = _stamps(times[-1] - HORIZONS_S[-1], rate_hz, rng)
    joints = interpolated(times, truth, stamps - rng.uniform(*LAG_S))
    shown = _shown(stamps, joints) if rate_hz > 13 and rng.random() < 0.5 else slice(None)
    links = LINK_SIGMAS_M * rng.lognormal(0, 0.4) * rng.lognormal(0, 0.35, JOINTS)
    memory_s = np.exp(rng.uniform(*np.log(NOISE_MEMORY_S)))
    noise = _wander(stamps, memory_s, 3 * JOINTS, rng).reshape(-1, JOINTS, 3)
    joints = joints + MOVES.T @ (noise * links[:, None]) * NOISE_SHARE * rng.lognormal(0, 0.45)
    variances = np.tile(MOVES.T @ links**2, (len(stamps), 1))
    if rng.random() < 0.15:  # One camera hardly fixes the distance.
        depth_m = rng.uniform(0.03, 0.25)
        drift = _wander(stamps, rng.uniform(0.3, 2), 1, rng) * unit(rng.normal(size=3))
        joints = joints + NOISE_SHARE * depth_m * drift[:, None]
        variances = variances + depth_m**2 / 3
    if rng.random() < 0.1:  # A further camera joins, and corrects the place.
        before, offset_m = slice(rng.integers(len(stamps))), rng.uniform(0.05, 0.3)
        joints[before] += rng.normal(0, NOISE_SHARE * offset_m, 3)
        variances[before] += offset_m**2
    return Report(stamps, joints[shown], np.sqrt(variances))


def _excerpts(model: BodyModel, clips: Sequence[Pose], count: int, rng: np.random.Generator) -> Iterator[Array]:
    """None is longer than its clip, which would then be played forth and back."""
    clips = [clip for clip in clips if len(clip.angles) > SHORTEST_FRAMES]
    lengths = np.array([len(clip.angles) for clip in clips])
    frames = min(lengths.max() - 1, EXCERPT_FRAMES)
    mixed = Postures([clip for clip in clips if len(clip.angles) > frames], rng)
    for index in rng.choice(len(clips), count, p=lengths**0.75 / (lengths**0.75).sum()):
        if rng.random() < 0.5:
            movement = mixed.draw(frames)
        else:
            movement = Postures([clips[index]], rng).draw(min(lengths[index] - 1, frames), "as captured")
        joints = model.posed(movement).joints
        if rng.random() < FAINT_SHARE:
            joints = joints[0] + rng.random() ** 2 * (joints - joints[0])
        yield joints[::-1] if rng.random() < BACKWARDS_SHARE else joints


def _times(frames: int, rng: np.random.Generator) -> Float[Array, " frames"]:
    """Of an excerpt's frames, at a tempo that drifts."""
    captured = np.arange(frames) / RATE_HZ
    knots = np.arange(0, captured[-1] + TEMPO_MEMORY_S, TEMPO_MEMORY_S)
    drift = np.interp(captured, knots, rng.normal(0, TEMPO_DRIFT, len(knots)))
    periods = np.exp(rng.uniform(*np.log(SLOWING)) + drift).clip(SLOWING[0]) / RATE_HZ
    return np.asarray(np.cumsum(periods) - periods[0])


def examples(model: BodyModel, clips: Sequence[Pose], excerpts: int, rng: np.random.Generator) -> dict[str, Array]:
    """The network's inputs, and the `moves` from the reported joints to the true ones at each horizon."""
    motions, moves = [], []
    for truth in _excerpts(model, clips, excerpts, rng):
        times = _times(len(truth), rng)
        report = reported(times, truth, rng.choice(RATES_HZ), rng)
        moments = rng.permutation(np.arange(1, len(report.stamps)))[: MOMENTS * len(truth) // EXCERPT_FRAMES]
        motion = RecentMotion.of(report.stamps, report.joints, moments, report.sigmas[moments])
        future = interpolated(times, truth, report.stamps[moments, None] + HORIZONS_S)
        move = (future - report.joints[moments, None]) @ transposed(motion.R_body_world)[:, None]
        motions.append(motion)
        moves.append(move.astype(np.float32))
    return joined(motions).inputs | {"moves": np.concatenate(moves)}
