"""The global translation solver (PaFF, Algorithm 2, stage 1)."""

import numpy as np

from hmr_ros.geometry import Array
from hmr_ros.geometry.least_squares import Quadratic, geman_mcclure
from hmr_ros.geometry.rotations import transposed, unit
from hmr_ros.geometry.transforms import matvec

SCALE_SPREAD = 0.06  # Of adults' statures.
OUTLIER_SIGMAS = 4


def solve_translation(centres: Array, reaches: Array, across: Array, along: Array) -> tuple[Array, Array, Array]:
    """The pelvis (..., 3), its precision (..., 3, 3), and the body's scale (...).

    Each view says that the pelvis lies at `centres + scale * reaches` (..., V, 3), with a sigma in
    metres (..., V) `across` its ray and another `along` it (Equation 10). One view, or parallel
    rays, leave the scale to its prior, and the precision along the ray says so.
    """
    rays = unit(reaches)[..., None]
    outer = rays @ transposed(rays)
    whitening = (np.eye(3) - outer) / across[..., None, None] + outer / along[..., None, None]
    middle = (centres + reaches).mean(-2)
    errors = matvec(whitening, middle[..., None, :] - centres - reaches)
    jacobian = np.concatenate([whitening, -whitening @ reaches[..., None]], -1)
    prior = Quadratic(np.diag([0, 0, 0, SCALE_SPREAD**-2]), np.zeros(4))
    weights = np.ones((*errors.shape[:-1], 1))
    for _ in range(2):
        weighted = (errors * weights).reshape(*middle.shape[:-1], -1)
        problem = Quadratic.of(weighted, (jacobian * weights[..., None]).reshape(*weighted.shape, 4)) + prior
        step = problem.minimum()
        left = errors + matvec(jacobian, step[..., None, :])
        weights = np.sqrt(geman_mcclure((left * left).sum(-1, keepdims=True), OUTLIER_SIGMAS))
    return middle + step[..., :3], problem.marginal(slice(3)).hessian, 1 + step[..., 3]
