"""How far each joint turns: bounds on its rotation vector, in radians."""

import numpy as np

from hmr_ros.body.skeleton import JOINT_NAMES, MIRRORED, MOVING
from hmr_ros.geometry import Array, Float

MIRROR = np.array([1, -1, -1])  # What a mirror between left and right does to a rotation vector.

# About x, y and z, for the left side.
RANGES = {
    "spine1": ((-0.6, 1.2), (-0.6, 0.6), (-0.6, 0.6)),
    "spine2": ((-0.6, 0.7), (-0.6, 0.6), (-0.5, 0.5)),
    "spine3": ((-0.5, 0.6), (-0.5, 0.5), (-0.4, 0.4)),
    "neck": ((-0.7, 0.7), (-0.8, 0.8), (-0.5, 0.5)),
    "head": ((-0.6, 0.6), (-0.7, 0.7), (-0.4, 0.4)),
    "hip": ((-2.4, 0.7), (-0.9, 1.1), (-0.6, 1.3)),
    "knee": ((-0.15, 2.7), (-0.4, 0.4), (-0.25, 0.25)),
    "ankle": ((-0.8, 1.0), (-0.6, 0.6), (-0.5, 0.5)),
    "foot": ((-0.5, 0.3), (-0.1, 0.1), (-0.1, 0.1)),
    "collar": ((-0.4, 0.4), (-0.7, 0.5), (-0.6, 0.7)),
    "shoulder": ((-1.9, 1.5), (-1.9, 1.1), (-1.7, 1.4)),
    "elbow": ((-1.2, 1.2), (-2.7, 0.15), (-1.1, 1.1)),
    "wrist": ((-1.3, 1.3), (-0.6, 0.6), (-1.1, 1.1)),
}


def _bounds(name: str) -> Float[Array, "2 3"]:
    bounds = np.array(RANGES[name.split("_")[-1]]).T
    return np.sort(bounds * MIRROR, 0) if name.startswith("right") else bounds


LOWER, UPPER = np.hstack([_bounds(name) for name in JOINT_NAMES[1 : MOVING + 1]])


def mirrored(angles: Float[Array, "*batch 63"]) -> Float[Array, "*batch 63"]:
    """The same pose with left and right exchanged."""
    vectors = angles.reshape(*angles.shape[:-1], MOVING, 3)
    return (vectors[..., MIRRORED[1 : MOVING + 1] - 1, :] * MIRROR).reshape(angles.shape)
