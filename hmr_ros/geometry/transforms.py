"""Rigid transforms as 4 x 4 matrices."""

import numpy as np

from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.rotations import transposed


def rigid(rotation: Float[Array, "*batch 3 3"], translation: Float[Array, "*batch 3"]) -> Float[Array, "*batch 4 4"]:
    T = np.zeros((*np.broadcast_shapes(rotation.shape[:-2], translation.shape[:-1]), 4, 4))
    T[..., :3, :3], T[..., :3, 3], T[..., 3, 3] = rotation, translation, 1
    return T


def matvec(
    matrices: Float[Array, "*batch rows columns"], vectors: Float[Array, "*batch columns"]
) -> Float[Array, "*batch rows"]:
    """Multiplies each vector by its own matrix."""
    return (matrices @ vectors[..., None])[..., 0]


def invert(T: Float[Array, "*batch 4 4"]) -> Float[Array, "*batch 4 4"]:
    back = transposed(T[..., :3, :3])
    return rigid(back, -matvec(back, T[..., :3, 3]))


def apply(T: Float[Array, "*batch 4 4"], points: Float[Array, "*batch points 3"]) -> Float[Array, "*batch points 3"]:
    """Moves all the points of a batch entry by its one transform."""
    return points @ transposed(T[..., :3, :3]) + T[..., None, :3, 3]


def origin(T_a_b: Float[Array, "*batch 4 4"]) -> Float[Array, "*batch 3"]:
    """Where frame a's origin lies in frame b."""
    return -matvec(transposed(T_a_b[..., :3, :3]), T_a_b[..., :3, 3])
