"""SMPL's kinematic tree. At rest a body has y up, faces +z, and holds its left arm along +x."""

import numpy as np

JOINT_NAMES = (
    "pelvis", "left_hip", "right_hip", "spine1", "left_knee", "right_knee", "spine2",
    "left_ankle", "right_ankle", "spine3", "left_foot", "right_foot", "neck", "left_collar",
    "right_collar", "head", "left_shoulder", "right_shoulder", "left_elbow", "right_elbow",
    "left_wrist", "right_wrist", "left_hand", "right_hand",
)  # fmt: skip
JOINT = {name: index for index, name in enumerate(JOINT_NAMES)}
PARENTS = np.array([-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19, 20, 21])
JOINTS = len(JOINT_NAMES)
MOVING = 21  # Joints after the pelvis that we turn. No camera resolves the two hands' own.
BETAS = 10
COLLAR_SHARE = 0.25  # Of an arm's swing.
REST_LEAN = 0.1  # Radians that SMPL's chest leans back at rest, against easy standing.


def other_side(name: str) -> str:
    side, _, part = name.partition("_")
    return {"left": f"right_{part}", "right": f"left_{part}"}.get(side, name)


MIRRORED = np.array([JOINT[other_side(name)] for name in JOINT_NAMES])

# MOVES[i, j] is 1 where turning joint i carries joint j's part along.
MOVES = np.eye(JOINTS)
for _joint in range(1, JOINTS):
    MOVES[:, _joint] += MOVES[:, PARENTS[_joint]]


FEET = [JOINT[f"{side}_{part}"] for side in ("left", "right") for part in ("ankle", "foot")]
