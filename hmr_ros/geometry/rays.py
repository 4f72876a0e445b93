"""Where rays meet."""

import numpy as np

from hmr_ros.geometry import Array
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.geometry.transforms import matvec


def intersect(centres: Array, rays: Array, weights: Array) -> Array:
    """The point (..., 3) nearest to unit rays (..., V, 3) from `centres`, with weights (..., V)."""
    across = (np.eye(3) * (1 + 1e-9) - rays[..., :, None] * rays[..., None, :]) * (weights[..., None, None] + 1e-12)
    return Quadratic(across.sum(-3), -matvec(across, centres).sum(-2)).minimum()


def distance_to_rays(points: Array, centres: Array, rays: Array) -> Array:
    """For a point behind a ray's start, the distance to the start."""
    offsets = points - centres
    along = np.maximum((offsets * rays).sum(-1, keepdims=True), 0)
    return np.linalg.norm(offsets - along * rays, axis=-1)
