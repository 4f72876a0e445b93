"""The global orientation aligner (PaFF, Algorithm 1)."""

import numpy as np

from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import angle_between, nearest_rotation, transposed


def align(R_view_body: Array, R_view_world: Array, weights: Array) -> Array:
    """R_world_body (..., 3, 3) from each view's own estimate (..., V, 3, 3) and weight (..., V).

    The most skewed view is dropped. Two views would leave no consensus, so they are only weighed.
    """
    estimates = transposed(R_view_world) @ R_view_body
    mean = nearest_rotation((weights[..., None, None] * estimates).sum(-3))
    if (views := weights.shape[-1]) < 3:
        return mean
    skewed = angle_between(estimates, mean[..., None, :, :]).argmax(-1)
    kept = weights * (np.arange(views) != skewed[..., None])
    return nearest_rotation((kept[..., None, None] * estimates).sum(-3))
