"""A hand's 21 points in MediaPipe's order: the wrist, then four along each finger, from the thumb to the little one."""

from dataclasses import replace

import numpy as np

from hmr_ros.body.limits import RANGES
from hmr_ros.body.model import BodyModel, shaped
from hmr_ros.body.pose import Pose
from hmr_ros.body.rep155 import Link
from hmr_ros.body.skeleton import JOINT, MOVING, PARENTS
from hmr_ros.data.bodies import Body
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.rotations import exp, log, look_along, to_quaternion, transposed, unit
from hmr_ros.geometry.transforms import rigid

POINTS = 21
WRIST, INDEX_KNUCKLE, MIDDLE_KNUCKLE, LITTLE_KNUCKLE = 0, 5, 9, 17
FINGERS = np.c_[np.full(5, WRIST), np.arange(1, POINTS).reshape(5, 4)]  # Each from the wrist to its tip.
BONES = np.r_[np.dstack([FINGERS[:, :-1], FINGERS[:, 1:]]).reshape(-1, 2), np.c_[FINGERS[1:-1, 1], FINGERS[2:, 1]]]

SIDES = ("l", "r")  # As REP-155's links begin.
WRIST_JOINTS = np.array([JOINT["left_wrist"], JOINT["right_wrist"]])
HAND_JOINTS = np.array([JOINT["left_hand"], JOINT["right_hand"]])
ELBOW_JOINTS = PARENTS[WRIST_JOINTS]

FIST, FLAT = 0.45, 0.97  # A fingertip's distance from the wrist, over the length of the bones between them.
PALM_AT_REST = np.array([0, -1, 0])  # SMPL's palms face down.
MOST_TWIST = RANGES["wrist"][0][1]


def seen_hands(body: Body) -> dict[int, Float[Array, "21 3"]]:
    """By side: 0 is the left hand, and 1 the right."""
    hands = () if body.hands is None else body.hands
    return {side: hand for side, hand in enumerate(hands) if np.isfinite(hand).all()}


def openness(hands: Float[Array, "*batch 21 3"]) -> Float[Array, "*batch"]:
    """From 0 for a fist to 1 for a flat hand, and NaN for an unseen one. The thumb does not count."""
    fingers = hands[..., FINGERS[1:], :]
    lengths = np.linalg.norm(np.diff(fingers, axis=-2), axis=-1).sum(-1)
    reaches = np.linalg.norm(fingers[..., -1, :] - fingers[..., 0, :], axis=-1)
    return np.clip(((reaches / lengths).mean(-1) - FIST) / (FLAT - FIST), 0, 1)


def _palm_axes(along: Float[Array, "*batch 3"], facing: Float[Array, "*batch 3"]) -> Float[Array, "*batch 3 3"]:
    right, down, forward = np.moveaxis(look_along(along, facing), -2, 0)
    return np.stack([forward, -right, -down], -1)


def palm_frames(hands: Float[Array, "*batch 2 21 3"]) -> Float[Array, "*batch 2 4 4"]:
    """T_world_palm: halfway from the wrist to the middle knuckle, with x along that line and z out of the palm."""
    wrists, knuckles = hands[..., WRIST, :], hands[..., MIDDLE_KNUCKLE, :]
    across = hands[..., LITTLE_KNUCKLE, :] - hands[..., INDEX_KNUCKLE, :]
    facing = np.cross(across, knuckles - wrists) * [[1], [-1]]
    return rigid(_palm_axes(knuckles - wrists, facing), (wrists + knuckles) / 2)


def palm_links(body: Body) -> list[Link]:
    """The palms that are seen, which hang from REP-155's wrists."""
    if body.hands is None:
        return []
    frames = palm_frames(body.hands)
    return [Link(f"{SIDES[side]}_palm", f"{SIDES[side]}_wrist", frames[side]) for side in seen_hands(body)]


def with_wrists_turned(model: BodyModel, poses: Pose, hands: Float[Array, "people 2 21 3"]) -> Pose:
    """Turns each wrist to its hand, if that is seen. The forearm takes the twist that a wrist cannot.

    Of the joints, only the hands' own move.
    """
    posed, bones = model.posed(poses), shaped(model.bone_shapes, poses.betas)
    seen = np.isfinite(hands).all((-1, -2))
    R_part_palm = _palm_axes(bones[:, HAND_JOINTS], PALM_AT_REST)
    R_world_part = palm_frames(hands)[..., :3, :3] @ transposed(R_part_palm)
    wrists = (transposed(posed.rotations[:, ELBOW_JOINTS]) @ R_world_part)[seen]

    forearms, quaternions = unit(bones[:, WRIST_JOINTS])[seen], to_quaternion(wrists)
    twists = 2 * np.arctan2((quaternions[:, :3] * forearms).sum(-1), quaternions[:, 3])
    excess = exp(forearms * (twists - twists.clip(-MOST_TWIST, MOST_TWIST))[:, None])

    people, sides = np.nonzero(seen)
    angles = poses.angles.reshape(-1, MOVING, 3).copy()
    angles[people, ELBOW_JOINTS[sides] - 1] = log(posed.local[people, ELBOW_JOINTS[sides]] @ excess)
    angles[people, WRIST_JOINTS[sides] - 1] = log(transposed(excess) @ wrists)
    return replace(poses, angles=angles.reshape(poses.angles.shape))
