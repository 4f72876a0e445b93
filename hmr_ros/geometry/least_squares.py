"""The least-squares core: every cost becomes a quadratic in a step, and a problem is their sum."""

from dataclasses import dataclass

import numpy as np

from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import transposed
from hmr_ros.geometry.transforms import matvec


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The cost s.H.s / 2 + g.s of a step s."""

    hessian: Array  # (..., N, N)
    gradient: Array  # (..., N)

    @classmethod
    def of(cls, residuals: Array, jacobian: Array) -> "Quadratic":
        """Gauss-Newton's, from whitened residuals (..., M) and their Jacobian (..., M, N)."""
        return cls(transposed(jacobian) @ jacobian, matvec(transposed(jacobian), residuals))

    @classmethod
    def pull(cls, away: Array, precision: Array) -> "Quadratic":
        """A Gaussian prior, for parameters that now lie `away` from its mean."""
        return cls(precision, matvec(precision, away))

    def __add__(self, other: "Quadratic") -> "Quadratic":
        return Quadratic(self.hessian + other.hessian, self.gradient + other.gradient)

    def __mul__(self, weight: float) -> "Quadratic":
        return Quadratic(self.hessian * weight, self.gradient * weight)

    def with_cost(self, part: slice, other: "Quadratic") -> "Quadratic":
        """Plus a cost on some of the parameters."""
        hessian, gradient = self.hessian.copy(), self.gradient.copy()
        hessian[..., part, part] += other.hessian
        gradient[..., part] += other.gradient
        return Quadratic(hessian, gradient)

    def after(self, step: Array) -> "Quadratic":
        """The same cost, about the place that `step` leads to."""
        return Quadratic(self.hessian, self.gradient + matvec(self.hessian, step))

    def marginal(self, part: slice) -> "Quadratic":
        """The cost of some parameters when all the others take their best values."""
        rest = np.delete(np.arange(self.gradient.shape[-1]), part)
        across = self.hessian[..., rest, part]
        follow = transposed(np.linalg.solve(self.hessian[..., rest[:, None], rest], across))
        gradient = self.gradient[..., part] - matvec(follow, self.gradient[..., rest])
        return Quadratic(self.hessian[..., part, part] - follow @ across, gradient)

    def minimum(self) -> Array:
        return -np.linalg.solve(self.hessian, self.gradient[..., None])[..., 0]

    def covariance(self, jacobian: Array) -> Array:
        """Of points (..., P, 3) whose Jacobian (..., P, 3, K) is in the first K parameters."""
        count = jacobian.shape[-1]
        rows = jacobian.reshape(*jacobian.shape[:-3], -1, count) @ np.linalg.inv(self.hessian)[..., :count, :count]
        return rows.reshape(jacobian.shape) @ transposed(jacobian)


def geman_mcclure(squares: Array, scale: float) -> Array:
    """The factor on a whitened residual that makes least squares minimise this robust cost."""
    return scale**2 / (scale**2 + squares)
