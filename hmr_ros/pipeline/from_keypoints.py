"""Follows and finds people in another detector's keypoints, with the same matching and least squares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.body.fitting import fit, keypoint_measurements
from hmr_ros.body.landmarks import COCO, LIMBS, MIRRORED, POINT, TORSO, sampled_points
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.body.prior import ANYBODY, ShapePrior, pose_mixture
from hmr_ros.data.bodies import Evidence
from hmr_ros.data.views import KeypointView
from hmr_ros.geometry import Array, transforms
from hmr_ros.geometry.rays import distance_to_rays
from hmr_ros.geometry.rotations import nearest_rotation
from hmr_ros.tracking.matching import SAME_M, Sighted, group
from hmr_ros.tracking.roster import ONE_BODY_M, gap
from hmr_ros.tracking.tracks import Measurement, Track

KEYPOINTS = len(COCO)
COUNT = POINT["right_heel"] + 1
LEAST_SCORE, LEAST_TOTAL = 0.1, 3.0
NEWCOMER_TOTAL = 6.0  # Of the scores, in each of two views.
# Of a keypoint with a score of 1. Detectors differ more on where an ear or a heel is than on the joints.
SIGMA_M = np.full(COUNT, 0.025)
SIGMA_M[LIMBS] = 0.01
ROBUST = 6.0  # Sigmas.
COLD_SCALES, WARM_SCALES = (80, 80, 40, 40, 20, 10, ROBUST, ROBUST), (20, ROBUST)
FOLLOWED_M = 0.25
FASTEST_M_S = 1.0
LEAST_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class _Seen:
    """Everyone in every view of one frame."""

    views: Sequence[KeypointView]
    people: Sighted
    rays: Array  # (N, 21, 3)
    scores: Array
    free: Array

    @classmethod
    def of(cls, views: Sequence[KeypointView]) -> "_Seen":
        kept = [view.people[view.people[..., 2].sum(1) >= LEAST_TOTAL] for view in views]
        index = np.repeat(np.arange(len(views)), list(map(len, kept)))
        rays = np.concatenate(
            [
                view.camera.rays(p[..., :2]) if len(p) else np.zeros((0, COUNT, 3))
                for view, p in zip(views, kept, strict=True)
            ]
        )
        scores = np.concatenate(kept)[..., 2]
        scores = scores.clip(0, 1) * (scores >= LEAST_SCORE)
        centres = np.array([view.camera.centre for view in views])[index]
        people = Sighted(index, centres, rays[:, :KEYPOINTS], scores[:, :KEYPOINTS])
        return cls(views, people, rays, scores, np.ones(len(index), bool))


class KeypointObserver:
    device = "cpu"

    def __init__(self, model: BodyModel) -> None:
        self._model, self._all = model, sampled_points(model)
        self._points = self._all[:COUNT]
        mixture = pose_mixture()
        self._typical = replace(Pose.at_rest(), angles=np.median(mixture.means, 0))
        self._seen: _Seen | None = None

    def reset(self) -> None:
        self._seen = None

    def follow(
        self, tracks: Sequence[Track], views: Sequence[KeypointView], stamp: float, upcoming: object
    ) -> list[tuple[Track, Measurement]]:
        self._seen = seen = _Seen.of(views)
        if not tracks or not len(seen.free):
            return []
        predictions = Pose.stack([track.predict(stamp) for track in tracks])
        expected = self._points.positions(self._model.posed(predictions))
        misses = seen.people.misses(expected[:, :KEYPOINTS])
        members: list[dict[int, int]] = [{} for _ in tracks]
        for row, person in zip(*np.unravel_index(np.argsort(misses, None), misses.shape), strict=True):
            near = misses[row, person] < min(FOLLOWED_M + FASTEST_M_S * (stamp - tracks[row].seen), 0.33)
            if near and seen.free[person] and members[row].setdefault(seen.people.views[person], person) == person:
                seen.free[person] = False
        results = []
        for row, track in enumerate(tracks):
            people = sorted(members[row].values())
            if people and (
                measured := self._measure(seen, people, predictions[row], expected[row], WARM_SCALES, track.shape)
            ):
                results.append((track, measured))
            else:
                seen.free[people] = True
        return results

    def looks_at(self, track: Track, aside: object) -> list[object]:
        """There are none, so the cameras are not watched. `hmr-ros check` takes keypoints."""
        return []

    def discover(self, known: Sequence[Measurement], views: Sequence[KeypointView], stamp: float) -> list[Measurement]:
        seen, found = self._seen, list[Measurement]()
        assert seen is not None
        free = np.flatnonzero(seen.free)
        if len(set(seen.people.views[free])) < 2:
            return []
        for members in group(seen.people[free]):
            if (seen.people.scores[free[members]].sum(1) > NEWCOMER_TOTAL).sum() > 1:
                people = free[members].tolist()
                start = self._cold(seen.people[people])
                measured = self._measure(
                    seen, people, start, self._points.positions(self._model.posed(start)), COLD_SCALES, ANYBODY
                )
                sound = measured and (seen.people[people].misses(measured.points[:KEYPOINTS]) < SAME_M / 2).sum() > 1
                if measured and sound and all(gap(measured.points, m.points) > ONE_BODY_M for m in (*known, *found)):
                    found.append(measured)
        return found

    def _cold(self, people: Sighted) -> Pose:
        """A typical pose, with its torso and head laid on the triangulated ones."""
        rigid = np.r_[: TORSO[0], TORSO]
        target, source = people.triangulated()[rigid], self._points.positions(self._model.posed(self._typical))[rigid]
        weights = np.sort(people.scores, 0)[-2, rigid] + 1e-6
        middles = [np.average(points, 0, weights) for points in (target, source)]
        rotation = nearest_rotation(((target - middles[0]).T * weights) @ (source - middles[1]))
        return replace(self._typical, rotation=rotation, position=middles[0] - rotation @ middles[1])

    def _measure(
        self, seen: _Seen, people: list[int], start: Pose, points: Array, scales: Sequence[float], shape: ShapePrior
    ) -> Measurement | None:
        views = [seen.views[index] for index in seen.people.views[people]]
        centres = seen.people.centres[people, None]
        rays, scores = (
            np.stack([part[people], part[people][:, MIRRORED[:COUNT]]]) for part in (seen.rays, seen.scores)
        )
        straight, mirrored = (np.minimum(distance_to_rays(points, centres, rays), 0.3) * scores).sum(-1)
        order = (mirrored < 0.7 * straight).astype(int), np.arange(len(people))
        rays, scores = rays[order], scores[order]

        T_view_world = np.array([view.camera.T_camera_world for view in views])
        local = rays @ T_view_world[:, :3, :3].swapaxes(1, 2)
        depths = transforms.apply(T_view_world, start.position[None])[..., 2]
        measurements = keypoint_measurements(
            T_view_world, local[..., :2] / local[..., 2:], scores * np.abs(depths) / SIGMA_M
        )
        pose, problem = fit(self._points, start, measurements, scales, shape)

        points = self._all.positions(self._model.posed(pose))
        misses = distance_to_rays(points[:COUNT], centres, rays)
        share = float((scores * (misses < SAME_M)).sum() / scores.sum())
        if share < LEAST_SHARE:
            return None
        errors = {
            view.camera.name: float(np.median(miss[score > 0]) * view.camera.lens.matrix[0, 0] / abs(depth[0]))
            for view, miss, score, depth in zip(views, misses, scores, depths, strict=True)
        }
        evidence = Evidence(measurements, np.array([view.stamp for view in views]), np.zeros(0, np.float32))
        return Measurement(pose, points, problem, shape, evidence, errors, share)
