"""One frame's terms of the multi-shot objective: its evidence, the priors, and t-HMMR's joints."""

from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.body.fitting import Linearised, measurement_cost, normalised_coordinates
from hmr_ros.body.landmarks import TORSO
from hmr_ros.body.pose import MOTION, STEP
from hmr_ros.body.prior import NO_SHAPE, prior_cost
from hmr_ros.data.measurements import Measurements
from hmr_ros.geometry import Array
from hmr_ros.geometry.least_squares import Quadratic

ROBUST_SIGMAS = 6.0
UNSEEN_M = 0.15  # A point that no view places better than this is cut off.
TORSO_TARGET_M = 0.05
SURE_M = 0.1
# How far a frame's own result is trusted where nothing else speaks: metres, then radians.
ANCHOR = Quadratic(
    np.diag(np.r_[np.full(3, 0.5**-2), np.full(MOTION.stop - 3, 1.0**-2), np.zeros(STEP - MOTION.stop)]), np.zeros(STEP)
)


@dataclass(frozen=True)
class Weighting:
    """The defaults won a search on rendered training sequences. `eval` leaves terms out with zeros."""

    evidence: float = 1
    learned: float = 1 / 0.0022**2  # One over the variance of t-HMMR's joints, in square metres.
    # Acceleration is taken as white noise. One over the variance of the change of speed in one second:
    joints: float = 1.0  # in metres a second,
    angles: float = 1 / 5.0**2  # and in radians a second.
    drift: float = 1 / 2.0**2  # One over the variance of the change of an angle in one second.
    feet: float = 1 / 0.005**2  # One over the variance of a planted foot's velocity, in metres a second.
    across_cuts: bool = True


def with_torso_targets(body: Linearised, measurements: Measurements) -> Measurements:
    """Where the torso is cut off, the regressed one stands in for it, or the body would swing about the head."""
    coordinates, depth = normalised_coordinates(
        measurements.T_view_world, body.points[..., TORSO, :], body.pose.position
    )
    inverse_sigma = np.abs(measurements.whitening[..., TORSO, :2, :2]).max((-1, -2)) / depth[..., 0]
    unseen = inverse_sigma.max(-2, keepdims=True) < 1 / UNSEEN_M
    if not unseen.any():
        return measurements
    unseen = unseen & np.expand_dims(measurements.whitening.any((-1, -2, -3)), -1)  # Padding stays padding.
    result = replace(measurements, coordinates=measurements.coordinates.copy(), whitening=measurements.whitening.copy())
    targets = depth[..., None] * np.diag([1, 1, 0]) / TORSO_TARGET_M
    result.coordinates[..., TORSO, :] = np.where(unseen[..., None], coordinates, result.coordinates[..., TORSO, :])
    result.whitening[..., TORSO, :, :] = np.where(unseen[..., None, None], targets, result.whitening[..., TORSO, :, :])
    return result


def evidence_cost(body: Linearised, measurements: Measurements) -> Quadratic:
    """Robust reprojection, the pose mixture and the limits of bending. The shape's prior counts once for a person."""
    seen = measurement_cost(body, with_torso_targets(body, measurements), ROBUST_SIGMAS)
    return (seen if measurements.calibrated else seen.marginal(slice(STEP))) + prior_cost(body.pose, NO_SHAPE)


def learned_cost(jacobian: Array, correction: Array, covariance: Array) -> Quadratic:
    """Pulls the joints to where t-HMMR moves them: less where they are unsure, and other shots may know better."""
    weights = np.minimum(SURE_M**2 / np.einsum("...ii", covariance), 1)[..., None]
    batch = correction.shape[:-2]
    residuals = -(weights * correction).reshape(*batch, -1)
    return Quadratic.of(residuals, (weights[..., None] * jacobian).reshape(*batch, -1, STEP))
