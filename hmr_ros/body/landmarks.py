"""The named places on a body: COCO's keypoints, and the points that PaFF samples."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from hmr_ros.body.anchors import Anchor, resolve
from hmr_ros.body.model import BodyModel
from hmr_ros.body.points import Points
from hmr_ros.body.skeleton import JOINT_NAMES, other_side


def _sides(name: str, anchor: Anchor) -> dict[str, Anchor]:
    return {f"{side}_{name}": replace(anchor, side=side) for side in ("left", "right")}


# These lie where Anny's keypoint regressor puts them on the open body.
COCO = {
    "nose": Anchor("head", 0.37, 0, 0.9),
    **_sides("eye", Anchor("head", 0.51, 22, 0.91)),
    **_sides("ear", Anchor("head", 0.42, 95, 0.87)),
    **_sides("shoulder", Anchor("upper_arm", -0.06, -106, 0.39)),
    **_sides("elbow", Anchor("upper_arm", 0.94, -14, 0.06)),
    **_sides("wrist", Anchor("forearm", 0.98, 52, 0.22)),
    **_sides("hip", Anchor("thigh", 0.01, -40, 0.09)),
    **_sides("knee", Anchor("thigh", 1.06, -88, 0.11)),
    **_sides("ankle", Anchor("shank", 0.96, 153, 0.09)),
}
# The places that the encoder has a landmark near.
LANDMARKS = {
    **COCO,
    **_sides("big_toe", Anchor("foot", 0.98, 26, 0.81)),
    **_sides("heel", Anchor("foot", 0.08, 173, 0.22)),
    **_sides("index", Anchor("hand", 0.55, 0, 0.5)),
    **_sides("pinky", Anchor("hand", 0.5, 180, 0.8)),
}
SAMPLED = {
    **LANDMARKS,
    "crown": Anchor("head", 0.98, 0, 0),
    "belly": Anchor("trunk", 0.3),
    "loins": Anchor("trunk", 0.35, 180),
    "chest": Anchor("trunk", 0.72),
    "back": Anchor("trunk", 0.85, 180),
    **_sides("buttock", Anchor("trunk", 0.03, 150)),
    **_sides("waist", Anchor("trunk", 0.35, 90)),
    **_sides("ribs", Anchor("trunk", 0.65, 90)),
    **_sides("biceps", Anchor("upper_arm", 0.55)),
    **_sides("triceps", Anchor("upper_arm", 0.55, 180)),
    **_sides("forearm", Anchor("forearm", 0.4)),
    **_sides("lap", Anchor("thigh", 0.5)),
    **_sides("hamstring", Anchor("thigh", 0.5, 180)),
    **_sides("flank", Anchor("thigh", 0.15, 90)),
    **_sides("calf", Anchor("shank", 0.35, 180)),
}
NAMES = tuple(SAMPLED)
POINT = {name: index for index, name in enumerate(NAMES)}
MIRRORED = np.array([POINT[other_side(name)] for name in NAMES])
SHOULDERS, HIPS, ANKLES = (
    np.array([POINT[f"left_{name}"], POINT[f"right_{name}"]]) for name in ("shoulder", "hip", "ankle")
)
TORSO = np.r_[SHOULDERS, HIPS]
LIMBS = slice(POINT["left_shoulder"], len(COCO))

# A joint counts as seen if some view shows one of these keypoints.
_NEAR = {
    "pelvis": "left_hip right_hip", "spine1": "left_hip right_hip", "spine2": "left_shoulder right_shoulder",
    "spine3": "left_shoulder right_shoulder", "neck": "left_shoulder right_shoulder", "head": "nose left_ear right_ear",
    "left_collar": "left_shoulder", "right_collar": "right_shoulder", "left_foot": "left_ankle",
    "right_foot": "right_ankle", "left_hand": "left_wrist", "right_hand": "right_wrist",
}  # fmt: skip
SEEN_THROUGH = np.array([[name in _NEAR.get(joint, joint).split() for name in COCO] for joint in JOINT_NAMES])


@lru_cache(maxsize=2)
def sampled_points(model: BodyModel) -> Points:
    """`SAMPLED` on this body, COCO's keypoints first."""
    return resolve(model, list(SAMPLED.values()))
