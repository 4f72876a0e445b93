"""Follows and finds people in images."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

import numpy as np

from hmr_ros.body.model import BodyModel
from hmr_ros.data.settings import Settings
from hmr_ros.data.views import View
from hmr_ros.geometry import Array
from hmr_ros.inference.sessions import Session
from hmr_ros.paff.fusion import Paff
from hmr_ros.paff.weights import Weights
from hmr_ros.pipeline.discovery import Discovery, placed
from hmr_ros.pipeline.measuring import Expectation, Measurer
from hmr_ros.tracking.appearance import Snapshot
from hmr_ros.tracking.tracks import Measurement, Track
from hmr_ros.vision.detector import Detector
from hmr_ros.vision.encoder import Encoder
from hmr_ros.vision.pretrained import pretrained_files

STILL_S = 0.245  # A person whose pixels have not changed is encoded again after this long at the latest.
MISSES_BEFORE_REST, REST_FRAMES = 3, 5  # For a camera that keeps failing to see a person whom others see.
VELOCITY_STEP_S = 0.01


@dataclass
class _Notes:
    """Kept for each track."""

    idle: dict[str, int] = field(default_factory=dict)
    misses: dict[str, int] = field(default_factory=dict)
    snapshot: Snapshot | None = None
    encoded_at: float = -np.inf

    def record(self, views: Sequence[View], looked: set[str], measured: Measurement | None) -> None:
        for name in (view.camera.name for view in views):
            if name in looked:
                missed = measured is not None and name not in measured.reprojection_px
                self.misses[name] = self.misses.get(name, 0) + 1 if missed else 0
                self.idle[name] = -REST_FRAMES if self.misses[name] >= MISSES_BEFORE_REST else 0
            else:
                self.idle[name] = self.idle.get(name, 0) + 1 if measured else 0


class ImageObserver:
    def __init__(self, model: BodyModel, settings: Settings) -> None:
        encoder, detector = (Session(path, settings.device) for path in pretrained_files())
        self.device, self._calibrated = encoder.device, not settings.no_calibration
        # PaFF's own networks are so small that a GPU's round trips would cost more than it saves.
        self._paff = Paff(model, Weights.load(settings.weights))
        self._measurer = Measurer(self._paff, Encoder(encoder), settings.views, self._calibrated)
        self._discovery = Discovery(Detector(detector), self._measurer)
        self._notes: WeakKeyDictionary[Track, _Notes] = WeakKeyDictionary()

    def reset(self) -> None:
        self._discovery.reset()

    def _points(self, track: Track, stamp: float) -> Array:
        return self._paff.points.positions(self._paff.model.posed(track.predict(stamp)))

    def follow(self, tracks: Sequence[Track], views: Sequence[View], stamp: float) -> list[tuple[Track, Measurement]]:
        points = {track: self._points(track, stamp) for track in tracks}
        results, jobs = [], []
        for track in tracks:  # All the crops are under way before the first body is fused.
            notes = self._notes.setdefault(track, _Notes())
            own = views if self._calibrated else placed(views, track.last.placements)
            others = [points[other] for other in tracks if other is not track and self._calibrated]
            if notes.snapshot and stamp - notes.encoded_at < STILL_S and notes.snapshot.matches(views, others):
                results.append((track, self._unchanged(track.last, views)))
                continue
            expected = Expectation(track.predict(stamp), points[track], None, track.shape, others, notes.idle)
            if any(view.stamp != stamp for view in own):
                pose = track.predict(stamp).plus(track.velocity * VELOCITY_STEP_S)
                ahead = self._paff.points.positions(self._paff.model.posed(pose))
                expected = replace(expected, velocities=(ahead - points[track]) / VELOCITY_STEP_S)
            jobs.append((track, expected, self._measurer.look(own, expected)))
        for track, expected, futures in jobs:
            looks, notes = [future.result() for future in futures], self._notes[track]
            measured = self._measurer.measure(looks, expected, stamp)
            looked = {look.view.camera.name for look in looks}
            notes.record(views, looked, measured)
            notes.snapshot, notes.encoded_at = None, stamp
            if measured:
                results.append((track, self._with_resting(measured, track, looked)))
                if self._calibrated:
                    notes.snapshot = Snapshot(
                        [v for v in views if v.camera.name in measured.reprojection_px], measured.points
                    )
        return results

    @staticmethod
    def _unchanged(last: Measurement, views: Sequence[View]) -> Measurement:
        stamps = {view.camera.name: view.stamp for view in views}
        return replace(
            last, evidence=replace(last.evidence, stamps=np.array([stamps[n] for n in last.reprojection_px]))
        )

    @staticmethod
    def _with_resting(measured: Measurement, track: Track, looked: set[str]) -> Measurement:
        """A camera that only missed its turn stays tied to the person."""
        resting = {name: T for name, T in track.last.placements.items() if name not in looked}
        return replace(measured, placements=resting | measured.placements)

    def discover(self, known: Sequence[Measurement], views: Sequence[View], stamp: float) -> list[Measurement]:
        discovery, bodies = self._discovery, [measured.points for measured in known]
        if self._calibrated:
            return discovery.newcomers(views, discovery.candidates(views, bodies, stamp), bodies, stamp)
        # The first camera says who is there. The others are scanned while someone lacks them.
        lacking = [v for v in views[1:] if not known or any(v.camera.name not in m.placements for m in known)]
        looks = discovery.candidates([views[0], *lacking], bodies, stamp)
        found = discovery.newcomers(views[:1], [look for look in looks if look.view is views[0]], bodies, stamp)
        discovery.tie([look for look in looks if look.view is not views[0]], [*known, *found], stamp)
        return [self._with_all(measured, views, stamp) for measured in found]

    def _with_all(self, measured: Measurement, views: Sequence[View], stamp: float) -> Measurement:
        expected = Expectation(measured.pose, measured.points)
        looks = [future.result() for future in self._measurer.look(placed(views, measured.placements), expected)]
        return self._measurer.measure(looks, replace(expected, pose=None), stamp) or measured
