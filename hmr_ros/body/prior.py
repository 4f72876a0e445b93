"""What bodies are like before any camera has looked: the pose mixture, joint limits and shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from hmr_ros.body import limits
from hmr_ros.body.pose import ANGLES, SHAPE, STEP, Pose
from hmr_ros.body.skeleton import BETAS
from hmr_ros.data.assets import POSE_PRIOR
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.geometry.transforms import matvec

LIMIT_SLACK = 0.03  # Radians past a limit that cost as much as one sigma.
_ANGLES = np.arange(STEP)[ANGLES]
TEMPERATURE = 4  # Blends the mixture's components, so that a body does not jump between them.


@dataclass(frozen=True, eq=False)
class PoseMixture:
    """Gaussians over `Pose.angles`."""

    means: Float[Array, "components 63"]
    precisions: Float[Array, "components 63 63"]
    log_heights: Float[Array, " components"]  # Each one's weight times its peak density.

    def pulls(
        self, angles: Float[Array, "*batch 63"]
    ) -> tuple[Float[Array, "*batch components 63"], Float[Array, "*batch components"]]:
        """Each component's gradient and log density."""
        away = angles.reshape(-1, angles.shape[-1]) - self.means[:, None]
        pulls = away @ self.precisions
        densities = self.log_heights - (away * pulls).sum(-1).T / 2
        batch = angles.shape[:-1]
        return pulls.swapaxes(0, 1).reshape(*batch, *self.means.shape), densities.reshape(*batch, -1)

    def cost(self, angles: Float[Array, "*batch 63"]) -> Quadratic:
        pulls, densities = self.pulls(angles)
        shares = np.exp((densities - densities.max(-1, keepdims=True)) / TEMPERATURE)
        shares /= shares.sum(-1, keepdims=True)
        hessian = (shares @ self.precisions.reshape(len(self.means), -1)).reshape(*angles.shape, -1)
        return Quadratic(hessian, (shares[..., None, :] @ pulls)[..., 0, :])


@cache
def pose_mixture() -> PoseMixture:
    with np.load(POSE_PRIOR) as stored:
        return PoseMixture(*(stored[name].astype(float) for name in ("means", "precisions", "log_heights")))


@dataclass(frozen=True, eq=False)
class ShapePrior:
    """A Gaussian over the betas."""

    mean: Float[Array, "*batch 10"]
    precision: Float[Array, "*batch 10 10"]

    @classmethod
    def stack(cls, priors: Sequence["ShapePrior"]) -> "ShapePrior":
        return cls(np.array([prior.mean for prior in priors]), np.array([prior.precision for prior in priors]))

    def cost(self, betas: Float[Array, "*batch 10"]) -> Quadratic:
        return Quadratic.pull(betas - self.mean, self.precision)


ANYBODY = ShapePrior(np.zeros(BETAS), np.eye(BETAS))
NO_SHAPE = ShapePrior(np.zeros(BETAS), np.zeros((BETAS, BETAS)))


def prior_cost(pose: Pose, shape: ShapePrior = ANYBODY) -> Quadratic:
    batch, angles = pose.position.shape[:-1], pose_mixture().cost(pose.angles)
    past = pose.angles - pose.angles.clip(limits.LOWER, limits.UPPER)
    hessian, gradient = np.zeros((*batch, STEP, STEP)), np.zeros((*batch, STEP))
    hessian[..., ANGLES, ANGLES], gradient[..., ANGLES] = angles.hessian, angles.gradient + past / LIMIT_SLACK**2
    hessian[..., _ANGLES, _ANGLES] += (past != 0) / LIMIT_SLACK**2
    hessian[..., SHAPE, SHAPE], gradient[..., SHAPE] = shape.precision, matvec(shape.precision, pose.betas - shape.mean)
    return Quadratic(hessian, gradient)
