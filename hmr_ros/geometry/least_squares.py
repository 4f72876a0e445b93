"""The least-squares core: every cost becomes a quadratic in a step, and a problem is their sum."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.rotations import transposed
from hmr_ros.geometry.transforms import matvec


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The cost s.H.s / 2 + g.s of a step s."""

    hessian: Float[Array, "*batch size size"]
    gradient: Float[Array, "*batch size"]

    @classmethod
    def of(cls, residuals: Float[Array, "*batch rows"], jacobian: Float[Array, "*batch rows size"]) -> "Quadratic":
        """The Gauss-Newton approximation of a sum of squared, whitened residuals."""
        return cls(transposed(jacobian) @ jacobian, matvec(transposed(jacobian), residuals))

    @classmethod
    def pull(cls, away: Float[Array, "*batch size"], precision: Float[Array, "*batch size size"]) -> "Quadratic":
        """A Gaussian prior, for parameters that now lie `away` from its mean."""
        return cls(precision, matvec(precision, away))

    @classmethod
    def stack(cls, costs: Sequence["Quadratic"]) -> "Quadratic":
        return cls(np.array([cost.hessian for cost in costs]), np.array([cost.gradient for cost in costs]))

    def __getitem__(self, index: Any) -> "Quadratic":
        return Quadratic(self.hessian[index], self.gradient[index])

    def __add__(self, other: "Quadratic") -> "Quadratic":
        return Quadratic(self.hessian + other.hessian, self.gradient + other.gradient)

    def __mul__(self, weight: float) -> "Quadratic":
        return Quadratic(self.hessian * weight, self.gradient * weight)

    def weighted(self, weights: Float[Array, "*batch"]) -> "Quadratic":
        return Quadratic(self.hessian * weights[..., None, None], self.gradient * weights[..., None])

    def with_cost(self, part: slice, other: "Quadratic") -> "Quadratic":
        """Adds a cost that depends on only some of the parameters."""
        hessian, gradient = self.hessian.copy(), self.gradient.copy()
        hessian[..., part, part] += other.hessian
        gradient[..., part] += other.gradient
        return Quadratic(hessian, gradient)

    def after(self, step: Float[Array, "*batch size"]) -> "Quadratic":
        """The same cost, about the place that `step` leads to."""
        return Quadratic(self.hessian, self.gradient + matvec(self.hessian, step))

    def marginal(self, part: slice) -> "Quadratic":
        """The cost of some parameters when all the others take their best values."""
        rest = np.delete(np.arange(self.gradient.shape[-1]), part)
        across = self.hessian[..., rest, part]
        follow = transposed(np.linalg.solve(self.hessian[..., rest[:, None], rest], across))
        gradient = self.gradient[..., part] - matvec(follow, self.gradient[..., rest])
        return Quadratic(self.hessian[..., part, part] - follow @ across, gradient)

    def minimum(self) -> Float[Array, "*batch size"]:
        return -np.linalg.solve(self.hessian, self.gradient[..., None])[..., 0]

    def covariance(self, jacobian: Float[Array, "*batch points 3 leading"]) -> Float[Array, "*batch points 3 3"]:
        """The covariance of points that depend on the leading parameters through this Jacobian."""
        count = jacobian.shape[-1]
        rows = jacobian.reshape(*jacobian.shape[:-3], -1, count) @ np.linalg.inv(self.hessian)[..., :count, :count]
        return rows.reshape(jacobian.shape) @ transposed(jacobian)


def geman_mcclure(squares: Float[Array, "*batch"], scale: float) -> Float[Array, "*batch"]:
    """The factor on a whitened residual that makes least squares minimise this robust cost."""
    return scale**2 / (scale**2 + squares)
