"""Where rays meet."""

import numpy as np

from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.geometry.transforms import matvec


def intersect(
    centres: Float[Array, "*batch views 3"], rays: Float[Array, "*batch views 3"], weights: Float[Array, "*batch views"]
) -> Float[Array, "*batch 3"]:
    """The point nearest to some unit rays, in the sense of weighted least squares."""
    across = (np.eye(3) * (1 + 1e-9) - rays[..., :, None] * rays[..., None, :]) * (weights[..., None, None] + 1e-12)
    return Quadratic(across.sum(-3), -matvec(across, centres).sum(-2)).minimum()


def distance_to_rays(
    points: Float[Array, "*batch 3"], centres: Float[Array, "*batch 3"], rays: Float[Array, "*batch 3"]
) -> Float[Array, "*batch"]:
    """For a point behind a ray's start, the distance to the start."""
    offsets = points - centres
    along = np.maximum((offsets * rays).sum(-1, keepdims=True), 0)
    return np.linalg.norm(offsets - along * rays, axis=-1)
