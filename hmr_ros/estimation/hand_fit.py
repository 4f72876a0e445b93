"""Fuses a hand's views into 21 points, and follows them from frame to frame.

A hand's place and its shape are found apart. Calibration and timing shift a whole view by more than a finger's width,
and that must not bend the fingers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hmr_ros.body.hands import BONES, POINTS, WRIST
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.geometry.rays import distance_to_rays
from hmr_ros.geometry.rotations import unit
from hmr_ros.vision.hand_network import HandObservation

# Standard deviations.
ACROSS_M, ALONG_M = 0.005, 0.02  # Of a point against its hand's middle: across a view's rays, and along them.
SHIFT_M = 0.005  # Of a whole view, across its rays.
WRIST_M = 0.03  # Of the hand's wrist against the body's.
BONE_M = 0.002
STEP_M = 0.01  # Of a step towards the bones' lengths. Undamped, it swings a bone past the plane of the image.
DRIFT_M = 0.06  # Of a point's random walk against the body's wrist, after a second.

MEMORY_S = 0.5  # An older hand says nothing about this one.
DISAGREEMENT_M = 0.025  # Views whose rays miss their common hand by this, on average, show different things.
REMEMBERED_VIEWS = 300  # Bones' lengths are a mean over this many.

_ENDS = np.eye(POINTS)[BONES[:, 1]] - np.eye(POINTS)[BONES[:, 0]]  # Takes the points to the bones.


@dataclass(frozen=True, eq=False)
class HandEstimate:
    """Along the world's axes. Its rows are each point against the hand's middle, then that against the body's wrist."""

    stamp: float
    rows: Float[Array, "22 3"]
    precision: Float[Array, "22 3 3"]

    @property
    def offsets(self) -> Float[Array, "21 3"]:
        """From the body's wrist."""
        return self.rows[:POINTS] + self.rows[POINTS]

    def prior(self, stamp: float) -> Quadratic:
        covariance = np.linalg.inv(self.precision) + DRIFT_M**2 * (stamp - self.stamp) * np.eye(3)
        return Quadratic.pull(-self.rows, np.linalg.inv(covariance))


def _view_cost(observation: HandObservation, wrist: Array, middle: Array) -> Quadratic:
    """The view is scaled as if the hand's middle were as far away as `middle`."""
    points = observation.points(float(np.linalg.norm(middle - observation.camera.centre)))
    centre = points.mean(0)
    ray = unit(centre - observation.camera.centre)
    along = np.outer(ray, ray)
    across = np.eye(3) - along
    precision = np.empty((POINTS + 1, 3, 3))
    precision[:POINTS] = across / ACROSS_M**2 + along / ALONG_M**2
    precision[POINTS] = across / SHIFT_M**2
    return Quadratic.pull(-np.vstack([points - centre, centre - wrist]), precision * observation.confidence)


def _fused(
    observations: Sequence[HandObservation], wrist: Array, stamp: float, prior: Quadratic | None
) -> HandEstimate:
    middle = wrist
    for _ in range(2):  # The second pass scales each view by the distance that the first has found.
        costs = [_view_cost(own, wrist, middle) for own in observations] + ([prior] if prior else [])
        cost = sum(costs[1:], costs[0])
        shape = cost[:POINTS].minimum()
        place = cost[POINTS] + Quadratic.pull(shape[WRIST], np.eye(3) / WRIST_M**2)
        middle = wrist + place.minimum()
    precision = np.concatenate([cost.hessian[:POINTS], place.hessian[None]])
    return HandEstimate(stamp, np.vstack([shape, middle - wrist]), precision)


def fit_hand(
    observations: Sequence[HandObservation], wrist: Float[Array, " 3"], stamp: float, last: HandEstimate | None
) -> HandEstimate:
    """From one view or more. Where they disagree, the least certain is left out."""
    estimate = _fused(observations, wrist, stamp, last.prior(stamp) if last else None)
    if len(observations) > 1:
        points = wrist + estimate.offsets
        if max(distance_to_rays(points, own.camera.centre, own.rays).mean() for own in observations) > DISAGREEMENT_M:
            return fit_hand(sorted(observations, key=lambda own: own.confidence)[1:], wrist, stamp, last)
    return estimate


class BoneLengths:
    """A hand's bones keep their lengths, which are learned as it is seen."""

    def __init__(self) -> None:
        self._lengths = np.zeros(len(BONES))
        self._views = 0

    def add(self, estimate: HandEstimate, views: int) -> None:
        self._views = min(self._views + views, REMEMBERED_VIEWS)
        self._lengths += (np.linalg.norm(_ENDS @ estimate.offsets, axis=-1) - self._lengths) * views / self._views

    def imposed(self, estimate: HandEstimate) -> Float[Array, "21 3"]:
        """The estimate's offsets, moved where they are least certain until the bones have their lengths."""
        covariance = np.linalg.inv(estimate.precision[:POINTS] + np.eye(3) / STEP_M**2)
        offsets = estimate.offsets
        for _ in range(2):  # Each is a Kalman update.
            directions = unit(_ENDS @ offsets)
            jacobian = _ENDS.T[:, None] * directions.T  # (points, 3, bones)
            gain = (covariance @ jacobian).reshape(-1, len(BONES))
            innovation = jacobian.reshape(gain.shape).T @ gain + BONE_M**2 * np.eye(len(BONES))
            missing = self._lengths - (directions * (_ENDS @ offsets)).sum(-1)
            offsets = offsets + (gain @ np.linalg.solve(innovation, missing)).reshape(POINTS, 3)
        return offsets
