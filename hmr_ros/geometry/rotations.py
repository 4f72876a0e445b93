"""Rotations as matrices, rotation vectors and quaternions (x, y, z, w).

SciPy has most of these, but it is 140 MB to install and, on Humble, takes one batch dimension only.
"""

import numpy as np

from hmr_ros.geometry import Array, Float

_GENERATORS = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1).reshape(3, 9)
_IDENTITY = np.eye(3)


def transposed(matrices: Float[Array, "*batch rows columns"]) -> Float[Array, "*batch columns rows"]:
    return matrices.swapaxes(-1, -2)


def unit(vectors: Float[Array, "*batch size"]) -> Float[Array, "*batch size"]:
    return vectors / np.maximum(np.sqrt((vectors * vectors).sum(-1, keepdims=True)), 1e-12)


def skew(vectors: Float[Array, "*batch 3"]) -> Float[Array, "*batch 3 3"]:
    """The matrices for which `skew(a) @ b == cross(a, b)`."""
    return (vectors @ _GENERATORS).reshape(*vectors.shape, 3)


def _angle_and_cross(
    vectors: Float[Array, "*batch 3"],
) -> tuple[Float[Array, "*batch 1 1"], Float[Array, "*batch 3 3"]]:
    angle = np.sqrt((vectors * vectors).sum(-1))[..., None, None]
    return np.maximum(angle, 1e-5), skew(vectors)


def exp(vectors: Float[Array, "*batch 3"]) -> Float[Array, "*batch 3 3"]:
    angle, cross = _angle_and_cross(vectors)
    half = np.sin(angle / 2) / angle
    return _IDENTITY + np.sin(angle) / angle * cross + 2 * half * half * (cross @ cross)


def left_jacobian(vectors: Float[Array, "*batch 3"]) -> Float[Array, "*batch 3 3"]:
    """J for which `exp(v + d)` is `exp(J @ d) @ exp(v)` to first order."""
    angle, cross = _angle_and_cross(vectors)
    half = np.sin(angle / 2) / angle
    return _IDENTITY + 2 * half * half * cross + (angle - np.sin(angle)) / angle**3 * (cross @ cross)


def to_quaternion(matrices: Float[Array, "*batch 3 3"]) -> Float[Array, "*batch 4"]:
    """Of the two quaternions of a rotation, this is the one with w >= 0."""
    trace = np.einsum("...ii", matrices)
    outer = np.empty((*matrices.shape[:-2], 4, 4))  # 4 q q^T
    outer[..., :3, :3] = matrices + transposed(matrices) + (1 - trace)[..., None, None] * _IDENTITY
    outer[..., 3, :3] = outer[..., :3, 3] = matrices.reshape(*trace.shape, 9) @ _GENERATORS.T
    outer[..., 3, 3] = 1 + trace
    largest = np.einsum("...ii->...i", outer).argmax(-1)
    quaternions = unit(np.take_along_axis(outer, largest[..., None, None], -2)[..., 0, :])
    return np.where(quaternions[..., 3:] < 0, -quaternions, quaternions)


def from_quaternion(quaternions: Float[Array, "*batch 4"]) -> Float[Array, "*batch 3 3"]:
    quaternions = unit(quaternions)
    cross = skew(quaternions[..., :3])
    return _IDENTITY + 2 * quaternions[..., 3, None, None] * cross + 2 * cross @ cross


def log(matrices: Float[Array, "*batch 3 3"]) -> Float[Array, "*batch 3"]:
    flat = matrices.reshape(*matrices.shape[:-2], 9)
    if ((cosine := flat[..., ::4].sum(-1, keepdims=True) - 1) > -1.9).all():  # Far enough from half a turn.
        axis = flat @ _GENERATORS.T
        sine = np.maximum(np.sqrt((axis * axis).sum(-1, keepdims=True)), 1e-30)
        return axis * (np.arctan2(sine, cosine) / sine)
    quaternions = to_quaternion(matrices)
    sine = np.linalg.norm(quaternions[..., :3], axis=-1, keepdims=True)
    return unit(quaternions[..., :3]) * 2 * np.arctan2(sine, quaternions[..., 3:])


def to_euler_zxy(matrices: Float[Array, "*batch 3 3"]) -> Float[Array, "*batch 3"]:
    """The angles for which a rotation is Rz @ Rx @ Ry. In gimbal lock the first is arbitrary, and the last fits it."""
    z = np.arctan2(-matrices[..., 0, 1], matrices[..., 1, 1])
    rest = exp(-z[..., None] * _IDENTITY[2]) @ matrices
    return np.stack([z, np.arctan2(rest[..., 2, 1], rest[..., 1, 1]), np.arctan2(rest[..., 0, 2], rest[..., 0, 0])], -1)


def angle_between(a: Float[Array, "*batch 3 3"], b: Float[Array, "*batch 3 3"]) -> Float[Array, "*batch"]:
    """The angle of the rotation from one to the other (PaFF, Equation 11)."""
    return np.arccos(np.clip(((a * b).sum((-1, -2)) - 1) / 2, -1, 1))


def nearest_rotation(matrices: Float[Array, "*batch 3 3"]) -> Float[Array, "*batch 3 3"]:
    u, _, vt = np.linalg.svd(matrices)
    u[..., 2] *= np.sign(np.linalg.det(u @ vt))[..., None]
    return u @ vt


def swing(start: Float[Array, "*batch 3"], end: Float[Array, "*batch 3"]) -> Float[Array, "*batch 3"]:
    """The shortest rotation, as a vector, that turns the direction `start` to `end`."""
    axis = np.cross(start, end)
    angle = np.arctan2(np.linalg.norm(axis, axis=-1), (start * end).sum(-1))
    return unit(axis) * angle[..., None]


def look_along(forward: Float[Array, "*batch 3"], up: Float[Array, "*batch 3"]) -> Float[Array, "*batch 3 3"]:
    """R_optical_world of a camera that looks along `forward`, with `up` up in its image."""
    z = unit(forward)
    x = unit((skew(z) @ up[..., None])[..., 0])
    return np.stack(np.broadcast_arrays(x, (skew(z) @ x[..., None])[..., 0], z), -2)
