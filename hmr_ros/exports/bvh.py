"""BVH: SMPL's skeleton and its motion, in metres with y up, as Blender's importer expects by default."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from hmr_ros.body.model import BodyModel, shaped
from hmr_ros.body.skeleton import JOINT_NAMES, JOINTS, PARENTS
from hmr_ros.exports.clips import Clip
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.rotations import to_euler_zxy

ADVICE = "In Blender's import dialog, tick Update Scene FPS. Otherwise Blender ignores the rate of any BVH file."
POSITION = ["Xposition", "Yposition", "Zposition"]
ROTATION = ["Zrotation", "Xrotation", "Yrotation"]
SAME_M = 0.0005  # Bones keep one length if that moves no joint by more than this.
# From each last joint to its bone's end, in metres. These only give the bone a length to be drawn with.
END_SITES = {
    "head": (0, 0.15, 0),
    "left_hand": (0.08, 0, 0),
    "right_hand": (-0.08, 0, 0),
    "left_foot": (0, 0, 0.06),
    "right_foot": (0, 0, 0.06),
}


def _children(joint: int) -> list[int]:
    return [child for child in range(JOINTS) if PARENTS[child] == joint]


def _depth_first(joint: int = 0) -> Iterator[int]:
    yield joint
    for child in _children(joint):
        yield from _depth_first(child)


def _hierarchy(joint: int, offsets: Float[Array, "24 3"], stretching: bool) -> Iterator[str]:
    name = JOINT_NAMES[joint]
    channels = POSITION + ROTATION if stretching or not joint else ROTATION
    yield f"{'JOINT' if joint else 'ROOT'} {name}"
    yield "{"
    yield "\tOFFSET {:.6f} {:.6f} {:.6f}".format(*offsets[joint])
    yield f"\tCHANNELS {len(channels)} {' '.join(channels)}"
    for child in _children(joint):
        yield from (f"\t{line}" for line in _hierarchy(child, offsets, stretching))
    if name in END_SITES:
        yield from ("\tEnd Site", "\t{", "\t\tOFFSET {:.6f} {:.6f} {:.6f}".format(*END_SITES[name]), "\t}")
    yield "}"


def write_bvh(clip: Clip, model: BodyModel, path: Path) -> None:
    """If the person's shape changes during the clip, every joint gets position channels, so that none is moved."""
    poses, count = clip.poses, len(clip.rows)
    posed, betas = model.posed(poses), np.median(poses.betas, 0)
    rigid = model.posed(replace(poses, betas=np.tile(betas, (count, 1))))
    stretching = bool(np.linalg.norm(rigid.joints - posed.joints, axis=-1).max() > SAME_M)

    positions = shaped(model.bone_shapes, poses.betas)
    positions[:, 0] = poses.position
    degrees = np.degrees(np.unwrap(to_euler_zxy(posed.local), axis=0))
    channels = np.concatenate([positions, degrees], -1)[:, list(_depth_first())]
    if not stretching:
        channels = np.c_[channels[:, 0, :3], channels[..., 3:].reshape(count, -1)]

    header = ["HIERARCHY", *_hierarchy(0, shaped(model.bone_shapes, betas), stretching)]
    header += ["MOTION", f"Frames: {count}", f"Frame Time: {clip.period:.9f}"]
    np.savetxt(path, channels.reshape(count, -1), "%.6f", header="\n".join(header), comments="")
