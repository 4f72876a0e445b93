"""Rigid transforms as 4 x 4 matrices."""

import numpy as np

from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import transposed


def rigid(rotation: Array, translation: Array) -> Array:
    T = np.zeros((*np.broadcast_shapes(rotation.shape[:-2], translation.shape[:-1]), 4, 4))
    T[..., :3, :3], T[..., :3, 3], T[..., 3, 3] = rotation, translation, 1
    return T


def matvec(rotation: Array, vectors: Array) -> Array:
    """Each vector (..., 3) by its own matrix (..., 3, 3)."""
    return (rotation @ vectors[..., None])[..., 0]


def invert(T: Array) -> Array:
    back = transposed(T[..., :3, :3])
    return rigid(back, -matvec(back, T[..., :3, 3]))


def apply(T: Array, points: Array) -> Array:
    """All the points (..., N, 3) by one transform (..., 4, 4)."""
    return points @ transposed(T[..., :3, :3]) + T[..., None, :3, 3]


def origin(T_a_b: Array) -> Array:
    """Where frame a's origin lies in frame b."""
    return -matvec(transposed(T_a_b[..., :3, :3]), T_a_b[..., :3, 3])
