"""The global translation solver (PaFF, Algorithm 2, stage 1)."""

from typing import NamedTuple

import numpy as np

from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.least_squares import Quadratic, geman_mcclure
from hmr_ros.geometry.rotations import transposed, unit
from hmr_ros.geometry.transforms import matvec

SCALE_SPREAD = 0.06  # Of adults' statures.
OUTLIER_SIGMAS = 4


class Translation(NamedTuple):
    pelvis: Float[Array, "*batch 3"]
    precision: Float[Array, "*batch 3 3"]
    scale: Float[Array, "*batch"]


def solve_translation(
    centres: Float[Array, "*batch views 3"],
    offsets: Float[Array, "*batch views 3"],
    across: Float[Array, "*batch views"],
    along: Float[Array, "*batch views"],
) -> Translation:
    """Finds the pelvis, and the scale of the body.

    Each view says that the pelvis lies at `centres + scale * offsets`, with a sigma in
    metres `across` its ray and another `along` it (Equation 10). One view, or parallel
    rays, leave the scale to its prior, and the precision along the ray says so.
    """
    rays = unit(offsets)[..., None]
    outer = rays @ transposed(rays)
    whitening = (np.eye(3) - outer) / across[..., None, None] + outer / along[..., None, None]
    middle = (centres + offsets).mean(-2)
    errors = matvec(whitening, middle[..., None, :] - centres - offsets)
    jacobian = np.concatenate([whitening, -whitening @ offsets[..., None]], -1)
    prior = Quadratic(np.diag([0, 0, 0, SCALE_SPREAD**-2]), np.zeros(4))
    weights = np.ones((*errors.shape[:-1], 1))
    for _ in range(2):
        weighted = (errors * weights).reshape(*middle.shape[:-1], -1)
        problem = Quadratic.of(weighted, (jacobian * weights[..., None]).reshape(*weighted.shape, 4)) + prior
        step = problem.minimum()
        left = errors + matvec(jacobian, step[..., None, :])
        weights = np.sqrt(geman_mcclure((left * left).sum(-1, keepdims=True), OUTLIER_SIGMAS))
    return Translation(middle + step[..., :3], problem.marginal(slice(3)).hessian, 1 + step[..., 3])
