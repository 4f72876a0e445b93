"""Collects keypoints from each camera alone, so that a wrong rig cannot affect them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hmr_ros.body.landmarks import COCO, POINT
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.data.bodies import Body
from hmr_ros.data.errors import HmrError
from hmr_ros.data.settings import Settings
from hmr_ros.data.views import KeypointView, View
from hmr_ros.geometry import Array, transforms
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rotations import unit
from hmr_ros.inference.threads import one_blas_thread, parallel_map
from hmr_ros.pipeline.assembly import for_images
from hmr_ros.pipeline.fusion import Fusion
from hmr_ros.rig.sightlines import RigEstimate, Sightlines
from hmr_ros.tracking.association import Rays, group
from hmr_ros.vision.observations import CropObservation

POINTS = POINT["right_heel"] + 1
RATE_HZ, MOST_SAMPLES = 10, 300
SHORT_SAMPLES = 120  # A recording too short for so many at that rate is sampled faster.
FEWEST_SAMPLES = 10
SURE_M = 0.02  # A point with this sigma gets half the weight.
LEAST_WEIGHT = 0.1
MOVED = 5e-3  # Metres or radians.
JUMP = 0.6  # Of a person's size, from one sample to the next: it is someone else.

Views = Sequence[View | KeypointView]


@dataclass(frozen=True, eq=False)
class PersonInView:
    """One person in one camera."""

    plane: Array  # (21, 2): x / z and y / z.
    weights: Array
    pose: Pose | None = None  # In the camera's frame.

    @property
    def size(self) -> float:
        return float(np.ptp(self.plane[self.weights > 0], axis=0).max())


@dataclass(frozen=True, eq=False)
class Footage:
    cameras: list[Camera]
    stamps: Array  # (V, N)
    people: list[list[list[PersonInView]]]  # By camera and sample.
    pictures: dict[int, tuple[int, View]]  # For each camera, one sample that shows someone, and its view.
    frame_s: float

    def lines(self, chosen: Sequence[Sequence[PersonInView | None]]) -> Sightlines:
        nobody = PersonInView(np.zeros((POINTS, 2)), np.zeros(POINTS))
        plane, weights = (
            np.array([[getattr(s or nobody, n) for s in own] for own in chosen]) for n in ("plane", "weights")
        )
        sizes = np.array([[seen.size if seen else np.inf for seen in own] for own in chosen])
        both = np.minimum(weights[:, 1:], weights[:, :-1])
        moves = (np.linalg.norm(np.diff(plane, axis=1), axis=-1) * both).sum(-1) / (both.sum(-1) + 1e-9)
        weights[:, 1:][moves > JUMP * sizes[:, 1:]] = 0
        return Sightlines(self.stamps, plane, weights, continuous=self.stamps.shape[1] >= FEWEST_SAMPLES)

    def largest(self) -> list[list[PersonInView | None]]:
        return [[max(people, key=lambda seen: seen.size, default=None) for people in own] for own in self.people]

    def agreed(self, guess: RigEstimate) -> list[list[PersonInView | None]]:
        """The person on whom most cameras agree by this rig, and in each other camera the nearest to them."""
        chosen, last = self.largest(), None
        count, shifts = self.stamps.shape[1], np.round(guess.offsets / self.lines(chosen).period).astype(int)
        for samples in np.arange(count)[:, None] + shifts:
            present = [(camera, sample) for camera, sample in enumerate(samples) if 0 <= sample < count]
            seen = [(camera, one) for camera, sample in present for one in self.people[camera][sample]]
            if len(seen) == len({camera for camera, _ in seen}):
                continue
            cameras, keypoints = np.array([camera for camera, _ in seen]), slice(len(COCO))
            T = guess.T_camera_world[cameras]
            plane = np.array([one.plane[keypoints] for _, one in seen]) / guess.zooms[cameras, None, None]
            rays, scores = (
                unit(plane @ T[:, :2, :3] + T[:, 2:3, :3]),
                np.array([one.weights[keypoints] for _, one in seen]),
            )
            people = Rays(cameras, transforms.origin(T), rays, scores)
            if groups := [members for members in group(people) if len(members) > 1]:
                bodies = [people[members].triangulated() for members in groups if len(members) >= len(groups[0]) - 1]
                last = min(bodies, key=lambda body: 0 if last is None else np.median(np.abs(body - last)))
                for index in np.argsort(-people.distances(last)):
                    chosen[cameras[index]][samples[cameras[index]]] = seen[index][1]
        return chosen


def _from_body(model: BodyModel, body: Body, camera: Camera) -> PersonInView:
    assert body.evidence
    seen = body.evidence.measurements
    rays = np.c_[seen.coordinates[0, :POINTS, :2], np.ones(POINTS)] @ seen.T_view_world[0, :3, :3]
    inverse_sigma = np.sqrt(np.abs(np.linalg.det(seen.whitening[0, :POINTS, :2, :2]))) / np.linalg.norm(body.joints[0])
    weights = camera.at_origin.sees(rays) / (1 + (SURE_M * inverse_sigma + 1e-9) ** -2)
    return PersonInView(
        rays[:, :2] / np.maximum(rays[:, 2:], 1e-3), weights * (weights > LEAST_WEIGHT), model.pose_of(body)
    )


def _from_keypoints(view: KeypointView) -> list[PersonInView]:
    rays = [view.camera.lens.rays(person[:, :2]) for person in view.people]
    scores = view.people[..., 2].clip(0, 1) * (view.people[..., 2] > 0.3)
    return [PersonInView(own[:, :2] / own[:, 2:], weights) for own, weights in zip(rays, scores, strict=True)]


class _Collector:
    """Of one camera."""

    def __init__(self, settings: Settings) -> None:
        self._settings = replace(settings, no_calibration=True, thorough=True)
        self.camera: Camera | None = None

    @cached_property
    def _fusion(self) -> Fusion[View, CropObservation]:
        return for_images(self._settings)

    def __call__(self, view: View | KeypointView | None) -> list[PersonInView]:
        if view is None:
            return []
        self.camera = self.camera or view.camera
        if not np.allclose(self.camera.T_camera_world, view.camera.T_camera_world, atol=MOVED):
            raise HmrError(f"{view.camera.name} moves in this recording. Leave it out, or hold it still.")
        if isinstance(view, KeypointView):
            found = _from_keypoints(view)
        else:
            bodies = self._fusion.step([replace(view, period=0)]).bodies
            found = [_from_body(self._fusion.model, body, view.camera) for body in bodies if body.evidence]
        return [seen for seen in found if np.count_nonzero(seen.weights) > 4]


def _samples(frames: Iterable[Views], period: float) -> Iterator[dict[str, View | KeypointView]]:
    """Each camera's newest view, once a period."""
    newest: dict[str, View | KeypointView] = {}
    due = -np.inf
    for views in frames:
        newest |= {view.camera.name: view for view in views}
        if (now := max(view.stamp for view in views)) >= due:
            yield newest
            newest, due = {}, now + 0.9 * period


def collect(
    frames: Iterable[Views],
    names: list[str],
    count: int,
    frame_s: float,
    settings: Settings,
    fewest: int = FEWEST_SAMPLES,
    in_step: bool = True,
) -> Footage:
    """Samples about `count` frames, from the first that shows a person to two cameras until there are enough.

    Cameras that are not `in_step` may never show the person at the same stamp. They are watched for twice as long.
    """
    witnesses, most = (2, MOST_SAMPLES) if in_step else (1, 2 * MOST_SAMPLES)
    collectors, stamps, people = [_Collector(settings) for _ in names], list[list[float]](), []
    pictures: dict[int, tuple[int, View]] = {}
    with one_blas_thread():
        for sample in _samples(frames, min(1 / RATE_HZ, count * frame_s / SHORT_SAMPLES or np.inf)):
            views, now = [sample.get(name) for name in names], max(view.stamp for view in sample.values())
            found = parallel_map(_Collector.__call__, collectors, views)
            if sum(map(bool, found)) < witnesses and not stamps:
                continue
            for index, view in enumerate(views):
                if found[index] and isinstance(view, View) and (index not in pictures or len(stamps) == FEWEST_SAMPLES):
                    pictures[index] = len(stamps), view
            stamps.append([view.stamp if view else now for view in views])
            people.append(found)
            if len(stamps) == most:
                break
    cameras = [collector.camera for collector in collectors if collector.camera]
    if len(cameras) < len(names) or sum(sum(map(bool, found)) >= witnesses for found in people) < fewest:
        raise HmrError("Too few frames show a person to two cameras. Record someone moving in view of all for 30 s.")
    return Footage(cameras, np.array(stamps).T, [list(own) for own in zip(*people, strict=True)], pictures, frame_s)
