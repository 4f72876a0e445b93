"""A first rig, from the bodies that calibration-free PaFF finds in each camera alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.body.skeleton import BETAS, PARENTS
from hmr_ros.calibration.collecting import FEWEST_SAMPLES, Footage, PersonInView
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import angle_between, nearest_rotation, transposed
from hmr_ros.geometry.transforms import invert, rigid
from hmr_ros.rig.sightlines import RigEstimate

LONGEST_OFFSET_S = 5.0
DOUBT_PER_S = 0.08  # An exercise repeats itself, so each second of offset must fit this share better.
SAME_TURN = np.radians(25)

Bodies = dict[int, Pose]  # By sample.


def _of_mean_size(model: BodyModel, pose: Pose) -> Pose:
    """One camera cannot tell size from distance, so all take the person to be of one size."""
    own, mean = (
        np.linalg.norm((j - j[PARENTS])[1:], axis=1).sum() for j in map(model.rest_joints, (pose.betas, 0 * pose.betas))
    )
    return replace(pose, position=pose.position * mean / own, betas=np.zeros(BETAS))


def _matches(world: Array, own: Array) -> tuple[Array, Array]:
    """For joints (N, 24, 3) in both frames: each pair's best R_camera_world, and how far apart it leaves them."""
    world, own = world - world.mean(1, keepdims=True), own - own.mean(1, keepdims=True)
    turns = nearest_rotation(transposed(own) @ world)
    return turns, np.linalg.norm(world @ transposed(turns) - own, axis=-1).mean(1)


def _placed(model: BodyModel, world: Bodies, own: Bodies, period: float, search: bool) -> tuple[Array, int]:
    """T_camera_world, and by how many samples the camera is late, if that is to be searched for."""
    joints = [dict(zip(b, model.posed(Pose.stack(list(b.values()))).joints, strict=True)) for b in (world, own)]

    def pairs(shift: int) -> Array:
        return np.array([(known, joints[1][n + shift]) for n, known in joints[0].items() if n + shift in own])

    reach = int(min(LONGEST_OFFSET_S / period, len(own) / 3)) if search else 0
    fewest = max(len(pairs(0)) / 2, FEWEST_SAMPLES / 2)
    misfits = {
        shift: np.minimum(_matches(both[:, 0], both[:, 1])[1], 0.2).mean() * (1 + DOUBT_PER_S * abs(shift) * period)
        for shift in range(-reach, reach + 1)
        if len(both := pairs(shift)) >= fewest
    }
    both = pairs(shift := min(misfits, key=lambda shift: misfits[shift]))
    turns, apart = _matches(both[:, 0], both[:, 1])
    agreeing = angle_between(turns[:, None], turns) < SAME_TURN
    kept = agreeing[(agreeing @ (1 / (apart + 0.02) ** 2)).argmax()]
    rotation = nearest_rotation(turns[kept].sum(0))
    return rigid(rotation, np.median(both[kept, 1, 0] - both[kept, 0, 0] @ rotation.T, 0)), shift


def first_rig(
    model: BodyModel,
    footage: Footage,
    chosen: Sequence[Sequence[PersonInView | None]],
    period: float,
    late: Array | None,
) -> tuple[RigEstimate, Bodies]:
    """In the frame and the time of the camera that sees the most. Also gives the bodies that two cameras saw.

    `late` has the cameras' offsets, if they are known.
    """
    known = np.zeros(len(chosen), int) if late is None else np.round(late / period).astype(int)
    bodies = [{n: _of_mean_size(model, s.pose) for n, s in enumerate(own) if s and s.pose} for own in chosen]
    known -= known[np.argmax([len(own) for own in bodies])]
    bodies = [{n - shift: pose for n, pose in own.items()} for own, shift in zip(bodies, known, strict=True)]
    guess, left = RigEstimate.of([camera.at_origin for camera in footage.cameras]), set(range(len(bodies)))
    offered: dict[int, list[Pose]] = {}
    while left:
        world = {sample: poses[0] for sample, poses in offered.items()}
        camera = max(sorted(left), key=lambda index: len(bodies[index].keys() & (world or bodies[index])))
        shift = 0
        if world:
            if len(bodies[camera].keys() & world) < FEWEST_SAMPLES:
                name = footage.cameras[camera].name
                raise HmrError(f"{name} hardly ever sees the person when the others do. Record them where both can.")
            T_camera_world, shift = _placed(model, world, bodies[camera], period, late is None)
            guess = guess.with_pose(camera, T_camera_world)
            guess.offsets[camera] = (known[camera] + shift) * period
        for sample, pose in bodies[camera].items():
            offered.setdefault(sample - shift, []).append(pose.transformed(invert(guess.T_camera_world[camera])))
        left.remove(camera)
    samples = [sample for sample in sorted(offered) if len(offered[sample]) > 1 and 0 <= sample < len(chosen[0])]
    return guess, {sample: _most_typical(model, offered[sample]) for sample in samples}


def _most_typical(model: BodyModel, poses: Sequence[Pose]) -> Pose:
    joints = model.posed(Pose.stack(poses)).joints
    joints = joints - joints[:, :1]
    best = poses[np.linalg.norm(joints[:, None] - joints, axis=-1).sum((1, 2)).argmin()]
    return replace(best, position=np.median([pose.position for pose in poses], 0))
