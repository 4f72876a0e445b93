"""Fits bodies to another detector's keypoints, with PaFF's least squares and priors but no network."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hmr_ros.body.fitting import fit, keypoint_measurements
from hmr_ros.body.landmarks import LIMBS, POINT, TORSO, sampled_points
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.body.prior import ANYBODY, ShapePrior, pose_mixture
from hmr_ros.body.sides import is_swapped, unswapped
from hmr_ros.data.bodies import Evidence
from hmr_ros.data.measurements import Measurements
from hmr_ros.estimation.agreement import LEAST_SHARE
from hmr_ros.estimation.interface import Observed
from hmr_ros.geometry import transforms
from hmr_ros.geometry.rays import distance_to_rays
from hmr_ros.geometry.rotations import nearest_rotation, transposed, unit
from hmr_ros.tracking.association import KEYPOINTS, SAME_M, Rays
from hmr_ros.tracking.track import Estimate
from hmr_ros.vision.observations import Observation

COUNT = POINT["right_heel"] + 1
NEWCOMER_SCORE = 6.0  # A new person needs keypoints whose scores add up to this in each of two views.
# The sigma of a keypoint with a score of 1. Detectors differ more on where an ear or a heel is than on the joints.
SIGMA_M = np.full(COUNT, 0.025)
SIGMA_M[LIMBS] = 0.01
# The robust cost's scale in each step, in sigmas.
COLD_SCALES = (80, 80, 40, 40, 20, 10, 6, 6)
WARM_SCALES = (20, 6)

Person = Observed[Observation]


class KeypointEstimator:
    def __init__(self, model: BodyModel) -> None:
        self._model = model
        self._all = sampled_points(model)
        self._points = self._all[:COUNT]
        self._typical = replace(Pose.at_rest(), angles=np.median(pose_mixture().means, 0))

    def estimate(self, people: Sequence[Person], stamp: float) -> list[Estimate | None]:
        warm, cold = {}, {}
        for row, person in enumerate(people):
            if person.observations and person.prediction and person.prediction.pose:
                warm[row] = person.prediction.pose
            elif sum(own.scores.sum() > NEWCOMER_SCORE for own in person.observations) > 1:
                cold[row] = self._cold_start(Rays.of(person.observations))
        results: dict[int, Estimate | None] = {}
        for starts, scales in ((warm, WARM_SCALES), (cold, COLD_SCALES)):
            if starts:
                estimates = self._fit([people[row] for row in starts], Pose.stack(list(starts.values())), scales)
                results |= zip(starts, estimates, strict=True)
        return [results.get(row) for row in range(len(people))]

    def _cold_start(self, seen: Rays) -> Pose:
        """A typical pose, with its torso and head laid on the triangulated ones."""
        rigid = np.r_[: TORSO[0], TORSO]
        target = seen.triangulated()[rigid]
        source = self._points.positions(self._model.posed(self._typical))[rigid]
        weights = np.sort(seen.scores, 0)[-2, rigid] + 1e-6
        middles = [np.average(points, 0, weights) for points in (target, source)]
        rotation = nearest_rotation(((target - middles[0]).T * weights) @ (source - middles[1]))
        return replace(self._typical, rotation=rotation, position=middles[0] - rotation @ middles[1])

    def _fit(self, people: Sequence[Person], start: Pose, scales: Sequence[float]) -> list[Estimate | None]:
        # People with fewer views are padded with a view whose scores are 0.
        most = max(len(person.observations) for person in people)
        rows = [[*person.observations] for person in people]
        rows = [row + [replace(row[0], scores=np.zeros(COUNT))] * (most - len(row)) for row in rows]
        T_view_world = np.array([[own.camera.T_camera_world for own in row] for row in rows])
        keypoints = np.array([[np.column_stack([own.rays, own.scores]) for own in row] for row in rows])
        centres = transforms.origin(T_view_world)[:, :, None]
        depths = np.abs(transforms.apply(T_view_world, start.position[:, None, None])[..., 2])

        expected = unit(self._points.positions(self._model.posed(start))[:, None] - centres) * depths[..., None]
        keypoints = unswapped(
            keypoints, is_swapped(keypoints[..., :3] * depths[..., None], keypoints[..., 3], expected)
        )
        rays, scores = keypoints[..., :3], keypoints[..., 3]
        local = rays @ transposed(T_view_world[..., :3, :3])
        seen = keypoint_measurements(T_view_world, local[..., :2] / local[..., 2:], scores * depths / SIGMA_M)
        shapes = [person.prediction.shape if person.prediction else ANYBODY for person in people]
        poses, problems = fit(self._points, start, seen, scales, ShapePrior.stack(shapes))

        points = self._all.positions(self._model.posed(poses))
        distances = distance_to_rays(points[:, None, :COUNT], centres, rays)
        shares = (scores * (distances < SAME_M)).sum((1, 2)) / scores.sum((1, 2))
        tangents = distances / depths
        estimates: list[Estimate | None] = []
        for row, person in enumerate(people):
            own = row, slice(len(person.observations))
            measurements = Measurements(T_view_world[own], seen.coordinates[own], seen.whitening[own])
            stamps = np.array([observation.stamp for observation in person.observations])
            errors = {
                view.camera.name: float(np.median(tangent[score > 0]) * view.camera.lens.matrix[0, 0])
                for view, tangent, score in zip(person.observations, tangents[own], scores[own], strict=True)
            }
            evidence = Evidence(measurements, stamps, np.zeros(0, np.float32))
            estimate = Estimate(
                poses[row],
                points[row],
                problems[row],
                shapes[row],
                evidence,
                errors,
                shares[row],
                stamps.max(),
                origin=centres[row, 0, 0] if len(stamps) == 1 else None,
                visible=scores[row, :, :KEYPOINTS].max(0) > 0,
            )
            estimates.append(estimate if shares[row] >= LEAST_SHARE else None)
        return estimates
