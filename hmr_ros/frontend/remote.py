"""The front end cut in two: an `Edge` beside each camera encodes, and fusion's `RemoteFrontEnd` takes the results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hmr_ros.body.landmarks import SAMPLED
from hmr_ros.body.pose import SHIFT
from hmr_ros.cameras.health import Health
from hmr_ros.data.settings import Settings
from hmr_ros.data.views import View
from hmr_ros.estimation.interface import Effort, Observed
from hmr_ros.frontend.fast_schedule import FOLLOWED_VIEWS, least_effort
from hmr_ros.frontend.images import ImageFrontEnd
from hmr_ros.frontend.search import mesh_boxes
from hmr_ros.frontend.view_selection import best_views
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.cameras import Camera
from hmr_ros.inference.threads import one_blas_thread
from hmr_ros.tracking.association import unexplained
from hmr_ros.tracking.prediction import Prediction, Scene, standing
from hmr_ros.tracking.track import State, Track, extrapolated
from hmr_ros.vision.boxes import PART_OVERLAP, SAME_OVERLAP, Detection, overlap, share_inside
from hmr_ros.vision.observations import CropObservation

ENCODINGS_PER_S = 10  # Of a person. An edge has time to spare, so its link sets this.
LONGEST_LEAD_S = 0.3  # An edge extrapolates a body for at most this long.
FORGOTTEN_S = 1.5  # After this long with no word from fusion, an edge only searches.


@dataclass(frozen=True, eq=False)
class Wanted:
    """Where fusion last had the people whom the edges should observe."""

    stamp: float
    keys: Sequence[int]
    points: Float[Array, "people points 3"]
    velocities: Float[Array, "people 3"]
    standings: Sequence[Mapping[str, Any]]  # As `tracking.prediction.standing` gives them.

    @classmethod
    def of(cls, tracks: Sequence[Track], stamp: float) -> "Wanted":
        tracks = [track for track in tracks if standing(track)["credible"]]
        points = [t.estimate.points + extrapolated([t], stamp).position - t.estimate.pose.position for t in tracks]
        velocities = np.reshape([track.velocity[SHIFT] for track in tracks], (-1, 3))
        keys, standings = [track.key for track in tracks], [standing(track) for track in tracks]
        return cls(stamp, keys, np.reshape(points, (-1, len(SAMPLED), 3)), velocities, standings)


@dataclass(frozen=True, eq=False)
class EdgeView:
    """What an edge sends in place of an image."""

    camera: Camera
    stamp: float
    fault: str = ""
    observations: Mapping[int, CropObservation] = field(default_factory=dict)  # Of the wanted people, by key.
    found: Sequence[CropObservation] = ()  # What its search found.
    detections: Sequence[Detection] = ()
    period: float = 0


class Edge:
    def __init__(self, settings: Settings) -> None:
        self._front_end = ImageFrontEnd(settings, ENCODINGS_PER_S, silhouettes=False, live=True)
        self.device = self._front_end.device
        self._health = Health()
        self._stamp = -np.inf
        self._wanted_stamp = -np.inf
        self._heard_at = -np.inf
        self._keys: set[int] = set()

    def step(self, view: View, wanted: Wanted | None) -> EdgeView:
        if view.stamp <= self._stamp:
            self._front_end.reset()
            self._heard_at = view.stamp
        self._stamp = view.stamp
        predictions = self._predictions(view, wanted) if wanted else []
        if fault := self._health.fault(view):
            self._front_end.reset()
            return EdgeView(view.camera, view.stamp, fault)
        meshes = [own for own in predictions if not own.coarse]
        with one_blas_thread():
            people = self._front_end.observe([view], meshes) if meshes else []
            found = self._front_end.search([view], predictions)
            detections = self._front_end.detect([view], predictions)
        observations = {p.key: own for p, person in zip(meshes, people, strict=True) for own in person.observations}
        return EdgeView(view.camera, view.stamp, "", observations, found, detections)

    def _predictions(self, view: View, wanted: Wanted) -> list[Prediction]:
        if wanted.stamp != self._wanted_stamp:  # Fusion's clock may differ from ours, so only a change counts.
            self._wanted_stamp = wanted.stamp
            self._heard_at = view.stamp
        if view.stamp - self._heard_at > FORGOTTEN_S or not wanted.keys:
            return []
        lead = np.clip(view.stamp - wanted.stamp, 0, LONGEST_LEAD_S)
        solid = np.array([own["state"] is State.FITTED for own in wanted.standings])
        scene = Scene(wanted.points + lead * wanted.velocities[:, None], {view.camera.name: view.camera}, solid)
        new = set(wanted.keys) - self._keys
        self._keys = set(wanted.keys)
        predictions = [replace(a, **b) for a, b in zip(scene.predictions(wanted.keys), wanted.standings, strict=True)]
        # As in one process, someone new is encoded at once, and does not wait for a turn.
        return [
            replace(own, state=State.TENTATIVE) if own.key in new and not own.coarse else own for own in predictions
        ]


class RemoteFrontEnd:
    """It cannot look at a frame again, so a tentative track is confirmed over the next frames."""

    def __init__(self, settings: Settings) -> None:
        self._thorough = bool(settings.thorough)
        self._most_views = max(settings.views, FOLLOWED_VIEWS)

    def reset(self) -> None:
        """The edges keep all that lasts from one frame to the next."""

    def observe(self, views: Sequence[EdgeView], predictions: Sequence[Prediction]) -> list[Observed[CropObservation]]:
        results = []
        for prediction in predictions:
            sent = {
                view.camera.name: view.observations[prediction.key]
                for view in views
                if prediction.key in view.observations
            }
            promise = {name: float(own.presence > 0) for name, own in sent.items()}
            chosen = best_views(prediction, promise, len(sent) if self._thorough else self._most_views)
            effort = Effort.FULL
            if prediction.state is State.TENTATIVE and not sent:
                effort = Effort.PENDING
            elif not self._thorough:
                effort = least_effort(prediction, views, len(chosen))
            results.append(Observed([sent[name] for name in chosen], prediction, effort))
        return results

    def search(self, views: Sequence[EdgeView], known: Sequence[Prediction]) -> list[CropObservation]:
        return unexplained(
            [own for view in views for own in view.found],
            [own.points for own in known if own.state in (State.FITTED, State.TENTATIVE)],
        )

    def detect(self, views: Sequence[EdgeView], known: Sequence[Prediction]) -> list[Detection]:
        """An edge hears of a new mesh some frames late, and until then reports that person's box as a stranger's."""
        return [
            own
            for view in views
            for own in view.detections
            if own.key
            or not any(
                overlap(own.box, mesh) > SAME_OVERLAP or share_inside(own.box, mesh) > PART_OVERLAP
                for mesh in mesh_boxes(view.camera, known).values()
            )
        ]
