"""The frame loop: from one frame's views to the bodies in it, before smoothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Generic

import numpy as np

from hmr_ros.body.files import load_body
from hmr_ros.body.landmarks import sampled_points
from hmr_ros.cameras.monitor import CameraMonitor
from hmr_ros.cameras.periods import Input, Periods
from hmr_ros.cameras.rig_watch import RigWatch, Shared
from hmr_ros.cameras.synchroniser import SILENT_PERIODS
from hmr_ros.data.bodies import Body, Frame
from hmr_ros.data.settings import Settings
from hmr_ros.data.views import View, check_views
from hmr_ros.estimation.floor import Floor
from hmr_ros.estimation.grounding import Grounding
from hmr_ros.estimation.interface import Effort, Estimator, Kind, Observed
from hmr_ros.frontend.interface import FrontEnd, LooksAhead
from hmr_ros.geometry.cameras import Camera
from hmr_ros.inference.threads import one_blas_thread
from hmr_ros.paff.weights import read_card
from hmr_ros.pipeline.reports import camera_reports, lone_observations, witnesses
from hmr_ros.tracking.association import Rays, group, unexplained
from hmr_ros.tracking.config import TrackingConfig
from hmr_ros.tracking.describing import TrackDescriber
from hmr_ros.tracking.ids import Ids
from hmr_ros.tracking.manager import CONFIRMATIONS, TrackManager
from hmr_ros.tracking.prediction import Prediction, predict, updated
from hmr_ros.tracking.track import Estimate, State, Track
from hmr_ros.zones.files import load_zones
from hmr_ros.zones.keeper import ZoneKeeper

CROWDED_S = 2.0  # A crowd is reported for this long after the last person was turned away.


class Fusion(Generic[Input, Kind]):
    """Unless its front end is live, the same views give the same bodies. `pipeline.assembly` has the parts for it."""

    calibrated = True

    def __init__(
        self, settings: Settings, front_end: FrontEnd[Input, Kind], estimator: Estimator[Kind], ids: Ids | None = None
    ) -> None:
        self.settings = settings
        self.model = load_body(settings.body_model)
        self.card = read_card(settings.weights)
        self._points = sampled_points(self.model)
        self.tracks = TrackManager(TrackingConfig.of(settings), ids or Ids(), self._points)
        self.zones = ZoneKeeper(load_zones(settings.zones, self.calibrated))
        self.front_end = front_end
        self.finish: Callable[[Sequence[Input], tuple[Body, ...]], tuple[Body, ...]] | None = None  # Adds the hands.
        self._prepare = front_end.prepare if not settings.stills and isinstance(front_end, LooksAhead) else None
        self._estimator = estimator
        floor = Floor(settings.floor) if self.calibrated else None
        self._grounding = Grounding(self.model, floor)
        self._views: dict[str, Input] = {}  # Those of this frame that are used.
        self._describer = TrackDescriber(self.model, self.card)
        self._monitor = CameraMonitor()
        self._periods = Periods()
        self._cameras: dict[str, Camera] = {}  # All that we have heard of, as they last were.
        self._heard: dict[str, Input] = {}
        self._stamp = -np.inf
        self._shot = 0

    def step(self, views: Sequence[Input], upcoming: Sequence[Input] = ()) -> Frame:
        """The next frame's views, if they are at hand, let its work start early. They change no result."""
        check_views(views)
        if self.settings.depth is False:
            views = [replace(view, depth=None) if isinstance(view, View) else view for view in views]
        stamp = max(view.stamp for view in views)
        if stamp <= self._stamp or (self.settings.stills and np.isfinite(self._stamp)):
            self.restart()
        self._stamp = stamp
        with one_blas_thread():
            if self._prepare:
                self._prepare(views)
            faults = self._faults(views)
            working = self._arrange([self._periods.filled_in(view) for view in views if not faults[view.camera.name]])
            self._views = {view.camera.name: view for view in working}
            faults = {name: fault or self._monitor.bumps.faults.get(name, "") for name, fault in faults.items()}
            if all(faults.values()):
                self.front_end.reset()
                zones = self.zones.reports((), {}, stamp)
                return Frame(stamp, (), self._shot, camera_reports(faults, {}, []), self.calibrated, zones=zones)
            observed = self._follow(working, self.tracks.active, upcoming)
            found = self._search(working, observed)
            fits = [track.estimate for track in self.tracks.in_state(State.FITTED, State.TENTATIVE)]
            for _ in range(CONFIRMATIONS):
                new = [track for track in self.tracks.in_state(State.TENTATIVE) if track not in observed]
                confirming = self._follow(working, new)
                observed |= {track: own for track, own in confirming.items() if track.state is not State.TENTATIVE}
            self._conclude(working, observed)
            rig = self._judge_rig(found, fits, observed)
            # Under a wrong calibration, each camera's person would be a phantom at a place of its own.
            believed = [track for track in self.tracks.published if not set(track.estimate.cameras) <= set(rig.wrong)]
            bodies = self._describer.bodies(believed, stamp, self.tracks.config)
            bodies = self.zones.kept(bodies, stamp)
            bodies = self.finish(working, bodies) if self.finish else bodies
        seeing = self._seeing(working, faults) if self.zones.zones.watch and not rig.fault else {}
        zones = self.zones.reports(bodies, seeing, stamp)
        reports = camera_reports(faults, self._monitor.bumps.doubts, self.tracks.in_state(State.FITTED))
        crowded = stamp - self.tracks.turned_away_at < CROWDED_S
        return Frame(
            stamp, bodies, self._shot, reports, self.calibrated, crowded, self.card.digest, rig.fault, zones=zones
        )

    def restart(self) -> None:
        """Forgets everyone, as when time has gone back or the calibration has changed."""
        self.tracks.clear()
        self._grounding.floor = self._grounding.floor and Floor(self.settings.floor)
        self._new_shot()

    def rezone(self, zones: ZoneKeeper) -> None:
        """Someone whom only a newly masked camera sees must be found afresh, in case the mask hides them."""
        self.zones = zones
        self.tracks.distrust([name for name in self._cameras if zones.zones.masks_of(name)], alone=True)
        self.front_end.reset()

    def _seeing(self, views: Sequence[Input], faults: dict[str, str]) -> dict[str, Camera]:
        """The cameras that work. A slower one counts until it has missed three of its images."""
        self._heard |= {view.camera.name: view for view in views}
        self._heard = {
            name: view
            for name, view in self._heard.items()
            if not faults.get(name) and 0 <= self._stamp - view.stamp <= SILENT_PERIODS * view.period
        }
        return {name: view.camera for name, view in self._heard.items()}

    def _follow(
        self, views: Sequence[Input], tracks: Sequence[Track], upcoming: Sequence[Input] = ()
    ) -> dict[Track, Observed[Kind]]:
        """Predicts, observes, estimates and updates these tracks."""
        if not tracks:
            return {}
        rest = [track for track in self.tracks.active if track not in tracks]
        cameras = {view.camera.name: view.camera for view in views}
        predictions = predict(tracks, rest, self._points, cameras, self._stamp, self.calibrated)
        # A coarse body has no mesh to aim crops by. The search looks for it.
        observed = {
            track: Observed[Kind]([], own, Effort.PENDING) for track, own in zip(tracks, predictions, strict=True)
        }
        meshes = {track: own for track, own in zip(tracks, predictions, strict=True) if not track.estimate.coarse}
        if meshes:
            observed |= zip(meshes, self.front_end.observe(views, list(meshes.values())), strict=True)
        if upcoming and self._prepare:
            self._prepare(upcoming)
        due = {
            track: replace(own, observations=self._trusted(own.observations))
            for track, own in observed.items()
            if own.effort not in (Effort.UNCHANGED, Effort.PENDING)
        }
        estimates = dict(zip(due, self._estimate(list(due.values())), strict=True))
        self.tracks.update(estimates, self._stamp, [t for t, own in observed.items() if own.effort is Effort.UNCHANGED])
        return observed

    def _estimate(self, people: Sequence[Observed[Kind]]) -> list[Estimate | None]:
        estimates = self._estimator.estimate(people, self._stamp)
        return [
            estimate and self._grounding(estimate, person.prediction, self._views, self._stamp)
            for person, estimate in zip(people, estimates, strict=True)
        ]

    def _search(self, views: Sequence[Input], observed: dict[Track, Observed[Kind]]) -> list[Kind]:
        """Starts a tentative track for each person whom the front end finds and no track explains."""
        found = self._trusted(self.front_end.search(views, self._known(observed)))
        found = [own for own in found if not self.zones.hides(own)]
        self._start(found, observed)
        return found

    def _start(self, found: Sequence[Kind], observed: dict[Track, Observed[Kind]]) -> None:
        """People whom one camera sees join in, since another camera may have found them at their true distance."""
        alone = lone_observations(observed) if self.calibrated else []
        if not found and (
            len({own.camera.name for own in alone}) < 2
            or all(own.effort is Effort.UNCHANGED for own in observed.values())
        ):
            return
        everyone = [*found, *alone]
        groups = [rows for rows in group(Rays.of(everyone)) if len(rows) > 1 or rows[0] < len(found)]
        people = [Observed([everyone[row] for row in rows]) for rows in groups]
        estimates: list[Estimate] = []
        for person, estimate in zip(people, self._estimate(people), strict=True):
            if estimate and unexplained(person.observations, [better.points for better in estimates]):
                estimates.append(estimate)
        self.tracks.start(estimates, self._stamp)

    def _conclude(self, views: Sequence[Input], observed: dict[Track, Observed[Kind]]) -> None:
        """Has the boxes verified that no mesh explains, and lets tracking decide who is there."""
        working = {v.camera.name: v.camera for v in views if v.camera.name not in self._monitor.bumps.faults}
        self._cameras |= working
        detections = self.front_end.detect(views, self._known(observed))
        detections = [
            own for own in detections if own.camera.name in working and (own.key or not self.zones.hides(own))
        ]
        self.tracks.conclude(detections, working, self._cameras, self._stamp)

    def _judge_rig(
        self, found: Sequence[Kind], fits: Sequence[Estimate], observed: dict[Track, Observed[Kind]]
    ) -> RigWatch:
        bumps, rig = self._monitor.bumps, self._monitor.rig
        if self.calibrated and bumps.due(self._stamp):
            bumps.add(witnesses(observed, self.tracks.config), self._stamp)
            self.tracks.distrust(bumps.faults)
            rig.forget(bumps.faults)
        if self.calibrated and rig.due(self._stamp):
            shared = [Shared(own.cameras, own.points, own.colours) for own in fits if len(own.cameras) > 1]
            lone = unexplained([*self._trusted(lone_observations(observed)), *found], [own.points for own in shared])
            rig.add(lone, shared, self._stamp)
        return rig

    def _known(self, observed: dict[Track, Observed[Kind]]) -> list[Prediction]:
        active = self.tracks.active
        return [updated(own.prediction, track) for track, own in observed.items() if own.prediction and track in active]

    def _trusted(self, observations: Sequence[Kind]) -> list[Kind]:
        """A bumped camera is still observed, so that its recovery is noticed, but moves no body."""
        return [own for own in observations if own.camera.name not in self._monitor.bumps.faults]

    def _faults(self, views: Sequence[Input]) -> dict[str, str]:
        return self._monitor.faults(views, self.settings.stills)

    def _arrange(self, views: list[Input]) -> list[Input]:
        """The order in which the cameras were given changes nothing."""
        return sorted(views, key=lambda view: view.camera.name)

    def _new_shot(self) -> None:
        self.tracks.cut()
        self.front_end.reset()
        self._monitor = CameraMonitor()
        self._shot += 1
