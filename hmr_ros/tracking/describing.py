"""Turns tracks into the bodies that are published."""

from collections.abc import Sequence

import numpy as np

from hmr_ros.body.describing import Describer
from hmr_ros.body.landmarks import SEEN_THROUGH
from hmr_ros.body.pose import MOTION, SHAPE, Pose
from hmr_ros.body.prior import ANYBODY
from hmr_ros.data.bodies import Body
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.geometry.transforms import matvec
from hmr_ros.paff.weights import Card
from hmr_ros.tracking.config import TrackingConfig
from hmr_ros.tracking.track import State, Track, extrapolated


def bodies_of(
    tracks: Sequence[Track], stamp: float, describer: Describer, card: Card, config: TrackingConfig
) -> tuple[Body, ...]:
    if not tracks:
        return ()
    estimates = [track.estimate for track in tracks]
    poses = [t.estimate.pose if t.state is not State.PREDICTED else extrapolated([t], stamp)[0] for t in tracks]
    posed = describer.model.posed(Pose.stack(poses))
    jacobians = describer.joints.linearised(posed)[1]
    # A track holds its shape still, but is no surer of it than one frame is.
    loosening = ANYBODY.precision - np.array([estimate.shape.precision for estimate in estimates])
    problems = Quadratic.stack([own.problem for own in estimates]).with_cost(SHAPE, Quadratic(loosening, np.zeros(1)))
    covariances = card.covariance(problems, posed.pose, jacobians, np.array([len(own.cameras) for own in estimates]))
    velocities = matvec(jacobians[..., MOTION], np.array([track.velocity[MOTION] for track in tracks])[:, None])

    bodies = []
    for track, fields, covariance, velocity in zip(
        tracks, describer.fields(posed), covariances, velocities, strict=True
    ):
        estimate = track.estimate
        fields |= {"id": track.id, "velocities": velocity, "measured": estimate.measured, "coarse": estimate.coarse}
        if estimate.spread is not None:
            covariance = np.broadcast_to(estimate.spread, covariance.shape).copy()
        if track.state is State.PREDICTED:
            unseen = stamp - track.seen
            confidence = track.probability * np.exp(-unseen / config.hold_s)
            spread = (config.wander_m_s * unseen) ** 2 * np.eye(3)
            bodies.append(Body(**fields, covariance=covariance + spread, predicted=True, confidence=confidence))
        else:
            fields |= {"cameras": estimate.cameras, "evidence": estimate.evidence, "placements": track.placements}
            seen = SEEN_THROUGH @ estimate.visible
            bodies.append(Body(**fields, covariance=covariance, confidence=track.probability, seen=seen))
    return tuple(bodies)
