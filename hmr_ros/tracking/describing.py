"""Turns tracks into the bodies that are published."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmr_ros.body.describing import Describer
from hmr_ros.body.landmarks import SEEN_THROUGH
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import MOTION, SHAPE, Pose
from hmr_ros.body.prior import ANYBODY
from hmr_ros.data.bodies import Body
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.paff.weights import Card
from hmr_ros.tracking.config import TrackingConfig
from hmr_ros.tracking.track import Estimate, State, Track, extrapolated


@dataclass(frozen=True, eq=False)
class _Description:
    """What follows from an estimate and its pose alone."""

    fields: dict[str, Any]
    covariance: Float[Array, "24 3 3"]
    jacobian: Float[Array, "24 3 69"]  # Of the joints.


class TrackDescriber:
    def __init__(self, model: BodyModel, card: Card) -> None:
        self._describer = Describer(model)
        self._card = card
        self._described: dict[Estimate, _Description] = {}  # A still person's estimate lasts for many frames.

    def bodies(self, tracks: Sequence[Track], stamp: float, config: TrackingConfig) -> tuple[Body, ...]:
        seen = [track.estimate for track in tracks if track.state is not State.PREDICTED]
        poses = {estimate: estimate.pose for estimate in seen if estimate not in self._described}
        poses |= {t.estimate: extrapolated([t], stamp)[0] for t in tracks if t.state is State.PREDICTED}
        described = self._described | self._describe(poses)
        self._described = {estimate: described[estimate] for estimate in seen}
        return tuple(_body(track, described[track.estimate], stamp, config) for track in tracks)

    def _describe(self, poses: dict[Estimate, Pose]) -> dict[Estimate, _Description]:
        if not poses:
            return {}
        estimates, describer = list(poses), self._describer
        posed = describer.model.posed(Pose.stack(list(poses.values())))
        jacobians = describer.joints.linearised(posed)[1]
        # A track holds its shape still, but is no surer of it than one frame is.
        loosening = Quadratic(ANYBODY.precision - np.array([own.shape.precision for own in estimates]), np.zeros(1))
        problems = Quadratic.stack([own.problem for own in estimates]).with_cost(SHAPE, loosening)
        views = np.array([len(own.cameras) for own in estimates])
        covariances = self._card.covariance(problems, posed.pose, jacobians, views)
        descriptions = map(_Description, describer.fields(posed), covariances, jacobians[..., MOTION])
        return dict(zip(estimates, descriptions, strict=True))


def _body(track: Track, description: _Description, stamp: float, config: TrackingConfig) -> Body:
    """Its arrays are its own, so a user may change them."""
    estimate = track.estimate
    fields = {name: value.copy() for name, value in description.fields.items()}
    fields |= {"id": track.id, "measured": estimate.measured, "coarse": estimate.coarse}
    fields["velocities"] = description.jacobian @ track.velocity[MOTION]
    covariance = description.covariance.copy()
    if estimate.spread is not None:
        covariance[:] = estimate.spread
    if track.state is State.PREDICTED:
        unseen = stamp - track.seen
        confidence = track.probability * np.exp(-unseen / config.hold_s)
        spread = (config.wander_m_s * unseen) ** 2 * np.eye(3)
        return Body(**fields, covariance=covariance + spread, predicted=True, confidence=confidence)
    fields |= {"cameras": estimate.cameras, "evidence": estimate.evidence, "placements": track.placements}
    return Body(**fields, covariance=covariance, confidence=track.probability, seen=SEEN_THROUGH @ estimate.visible)
