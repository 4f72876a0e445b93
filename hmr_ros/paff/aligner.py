"""The global orientation aligner (PaFF, Algorithm 1)."""

import numpy as np

from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.rotations import angle_between, nearest_rotation, transposed


def align(
    R_view_body: Float[Array, "*batch views 3 3"],
    R_view_world: Float[Array, "*batch views 3 3"],
    weights: Float[Array, "*batch views"],
) -> Float[Array, "*batch 3 3"]:
    """R_world_body from each view's own estimate of it. A view of weight 0 is padding.

    The most skewed view is dropped. Two views would leave no consensus, so they are only weighed.
    """
    estimates = transposed(R_view_world) @ R_view_body
    mean = nearest_rotation((weights[..., None, None] * estimates).sum(-3))
    real = weights > 0
    skewed = (angle_between(estimates, mean[..., None, :, :]) * real).argmax(-1)
    dropped = (np.arange(weights.shape[-1]) == skewed[..., None]) & (real.sum(-1, keepdims=True) > 2)
    return nearest_rotation(((weights * ~dropped)[..., None, None] * estimates).sum(-3))
