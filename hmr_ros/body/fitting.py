"""Fits a body to measurements of its points by damped Gauss-Newton steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hmr_ros.body.model import Posed
from hmr_ros.body.points import Points
from hmr_ros.body.pose import ANGLES, ROOT, SHIFT, STEP, TURN, Pose
from hmr_ros.body.prior import ANYBODY, ShapePrior, prior_cost
from hmr_ros.data.measurements import Measurements
from hmr_ros.geometry import Array, Float, transforms
from hmr_ros.geometry.least_squares import Quadratic, geman_mcclure
from hmr_ros.geometry.rotations import exp, transposed
from hmr_ros.geometry.transforms import matvec, rigid

NEAREST_M = 0.2  # Points behind a view, or at its lens, are taken as this far in front.
# One sigma of a step, for a shift in metres and for everything else.
STRIDE_M, STRIDE = 1.0, 0.5
LONGEST_TURN = 1.0  # Radians in one step; past this the Jacobian says little.
DAMPING = np.diag(np.r_[np.full(3, STRIDE_M**-2), np.full(ANGLES.stop - 3, STRIDE**-2), np.zeros(STEP - ANGLES.stop)])


@dataclass(frozen=True, eq=False)
class Linearised:
    """Some points of a posed body. Their Jacobian is worked out only when it is asked for."""

    posed: Posed
    which: Points
    by_part: Float[Array, "*batch terms 4"]

    @classmethod
    def at(cls, points: Points, pose: Pose) -> "Linearised":
        posed = points.model.posed(pose)
        return cls(posed, points, points.by_part(posed))

    @cached_property
    def points(self) -> Float[Array, "*batch points 3"]:
        return self.which.summed(self.by_part)

    @cached_property
    def jacobian(self) -> Float[Array, "*batch points 3 79"]:
        return self.which.jacobian(self.posed, self.by_part)

    @property
    def pose(self) -> Pose:
        return self.posed.pose


def normalised_coordinates(
    T_view_world: Float[Array, "*batch views 4 4"],
    points: Float[Array, "*batch points 3"],
    pelvis: Float[Array, "*batch 3"],
) -> tuple[Float[Array, "*batch views points 3"], Float[Array, "*batch views 1 1"]]:
    """The `Measurements.coordinates` of these points in each view, and the depth of the pelvis there."""
    both = np.concatenate([points, pelvis[..., None, :]], -2)
    local = transforms.apply(T_view_world, both[..., None, :, :])
    depths = np.maximum(local[..., 2:], NEAREST_M)
    coordinates = np.concatenate([local[..., :2] / depths, depths / depths[..., -1:, :]], -1)
    return coordinates[..., :-1, :], depths[..., -1:, :]


def keypoint_measurements(
    T_view_world: Float[Array, "*batch views 4 4"],
    plane: Float[Array, "*batch views points 2"],
    inverse_sigma: Float[Array, "*batch views points"],
) -> Measurements:
    """Measurements of x / z and y / z that say nothing about depth."""
    coordinates = np.concatenate([plane, np.ones_like(plane[..., :1])], -1)
    return Measurements(T_view_world, coordinates, inverse_sigma[..., None, None] * np.diag([1, 1, 0]))


def _errors(
    body: Linearised, measurements: Measurements
) -> tuple[Float[Array, "*batch views points 3"], Float[Array, "*batch views points 3 6"]]:
    """Whitened errors, and their derivatives with respect to their own point and then to the pelvis."""
    count = measurements.coordinates.shape[-2]
    coordinates, depth = normalised_coordinates(
        measurements.T_view_world, body.points[..., :count, :], body.pose.position
    )
    axes = measurements.T_view_world[..., None, :3, :3] / depth[..., None]
    slopes, along = np.zeros((*coordinates.shape, 6)), axes[..., 2:, :]
    slopes[..., :2, :3] = (axes[..., :2, :] - coordinates[..., :2, None] * along) / coordinates[..., 2:, None]
    slopes[..., 2:, :3], slopes[..., 2:, 3:] = along, -coordinates[..., 2:, None] * along
    return matvec(measurements.whitening, coordinates - measurements.coordinates), measurements.whitening @ slopes


def _chained(
    body: Linearised, slopes: Float[Array, "*batch views points 3 6"], calibrated: bool
) -> Float[Array, "*batch views points 3 size"]:
    jacobian = slopes[..., :3] @ body.jacobian[..., None, : slopes.shape[-3], :, :]
    jacobian[..., SHIFT] += slopes[..., 3:]
    if calibrated:
        return jacobian
    own = np.eye(slopes.shape[-4])[:, None, None, 1:, None] * jacobian[..., None, ROOT]
    return np.concatenate([jacobian, own.reshape(*jacobian.shape[:-1], -1)], -1)


def residuals(
    body: Linearised, measurements: Measurements
) -> tuple[Float[Array, "*batch views points 3"], Float[Array, "*batch views points 3 size"]]:
    """Whitened errors and their Jacobian.

    The size is 79, and without calibration 6 more for each view after the first: a step of the root
    that holds in that view alone.
    """
    errors, slopes = _errors(body, measurements)
    return errors, _chained(body, slopes, measurements.calibrated)


def measurement_cost(body: Linearised, measurements: Measurements, robust: float | None = None) -> Quadratic:
    """`robust` is the error, in sigmas, past which a measurement counts for less and less."""
    errors, slopes = _errors(body, measurements)
    if robust is not None:
        weights = geman_mcclure((errors * errors).sum(-1, keepdims=True), robust)
        errors, slopes = errors * weights, slopes * weights[..., None]
    batch, count = errors.shape[:-3], errors.shape[-2]
    if not measurements.calibrated:
        jacobian = _chained(body, slopes, False)
        size, loose = jacobian.shape[-1], np.resize(DAMPING.diagonal()[ROOT], jacobian.shape[-1] - STEP)
        cost = Quadratic.of(errors.reshape(*batch, -1), jacobian.reshape(*batch, -1, size))
        return cost.with_cost(slice(STEP, size), Quadratic(np.diag(loose), 0 * loose))
    # Each point's views are summed before the long Jacobian comes in, so that more of them cost little.
    by_point = Quadratic.of(
        errors.swapaxes(-3, -2).reshape(*batch, count, -1), slopes.swapaxes(-4, -3).reshape(*batch, count, -1, 6)
    )
    jacobian = body.jacobian[..., :count, :, :]
    rows = transposed(jacobian.reshape(*batch, -1, STEP))
    hessian = rows @ (by_point.hessian[..., :3, :3] @ jacobian).reshape(*batch, -1, STEP)
    gradient, across = (
        matvec(rows, by_point.gradient[..., :3].reshape(*batch, -1)),
        rows @ by_point.hessian[..., :3, 3:].reshape(*batch, -1, 3),
    )
    hessian[..., SHIFT] += across
    hessian[..., SHIFT, :] += transposed(across)
    hessian[..., SHIFT, SHIFT] += by_point.hessian[..., 3:, 3:].sum(-3)
    gradient[..., SHIFT] += by_point.gradient[..., 3:].sum(-2)
    return Quadratic(hessian, gradient)


def damped(cost: Quadratic, prior: Quadratic) -> Quadratic:
    return cost.with_cost(slice(STEP), Quadratic(prior.hessian + DAMPING, prior.gradient))


def stepped(pose: Pose, measurements: Measurements, problem: Quadratic) -> tuple[Pose, Measurements]:
    """The body after one step, and the measurements with any unknown views' poses after theirs."""
    step = problem.minimum()
    step /= np.maximum(np.abs(step[..., TURN.start : ANGLES.stop]).max(-1, keepdims=True) / LONGEST_TURN, 1)
    pose = pose.plus(step[..., :STEP])
    if measurements.calibrated:
        return pose, measurements
    own = np.concatenate([np.zeros_like(step[..., ROOT]), step[..., STEP:]], -1).reshape(*step.shape[:-1], -1, 6)
    turn, pelvis = exp(own[..., TURN]), pose.position[..., None, :]
    moved = rigid(turn, pelvis + own[..., SHIFT] - matvec(turn, pelvis))
    return pose, replace(measurements, T_view_world=measurements.T_view_world @ moved)


def fit(
    points: Points, pose: Pose, measurements: Measurements, robust: Sequence[float], shape: ShapePrior = ANYBODY
) -> tuple[Pose, Quadratic]:
    """One step for each robust scale, from wide to narrow. Also gives the last step's problem, about the result."""
    for scale in robust:
        before = pose
        problem = damped(measurement_cost(Linearised.at(points, pose), measurements, scale), prior_cost(pose, shape))
        pose, measurements = stepped(pose, measurements, problem)
    return pose, problem.after(pose.minus(before))
