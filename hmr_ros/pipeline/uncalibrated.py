"""The frame loop without a calibration. The first camera is the world, and says who is there."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hmr_ros.data.views import View
from hmr_ros.estimation.interface import Observed
from hmr_ros.geometry import Array, transforms
from hmr_ros.geometry.transforms import invert, rigid
from hmr_ros.pipeline.fusion import Fusion
from hmr_ros.tracking.association import assign, body_distance
from hmr_ros.tracking.track import Estimate, State, Track
from hmr_ros.vision.cuts import Cuts
from hmr_ros.vision.observations import CropObservation


class UncalibratedFusion(Fusion[View, CropObservation]):
    """Each further camera is placed for each person, by the posture and the colours that it shows."""

    calibrated = False
    reference = ""  # The camera whose frame is the world. By default it is that of the very first view.
    _cuts: Cuts | None = None

    def _faults(self, views: Sequence[View]) -> dict[str, str]:
        faults = super()._faults(views)
        self.reference = self.reference or views[0].camera.name
        if faults.get(self.reference, "silent"):
            return {name: fault or f"of no use without {self.reference}" for name, fault in faults.items()}
        return faults

    def _arrange(self, views: list[View]) -> list[View]:
        views = [replace(view, camera=view.camera.at_origin) for view in views]
        views.sort(key=lambda view: (view.camera.name != self.reference, view.camera.name))
        if views and self._cuts and self._cuts(views[0].image):
            self._new_shot()
        if views and not self._cuts:
            self._cuts = Cuts()
            self._cuts(views[0].image)
        return views

    def _new_shot(self) -> None:
        super()._new_shot()
        self._cuts = None

    def _search(self, views: Sequence[View], observed: dict[Track, Observed[CropObservation]]) -> list[CropObservation]:
        known = self._known(observed)
        lacking = [v for v in views[1:] if not known or any(v.camera.name not in own.cameras for own in known)]
        found = self.front_end.search([views[0], *lacking], known)
        self._start([own for own in found if own.camera.name == self.reference], observed)
        others = [Observed([own]) for own in found if own.camera.name != self.reference]
        estimates = [estimate for estimate in self._estimator.estimate(others, self._stamp) if estimate]
        for name in (view.camera.name for view in lacking):
            tracks = [t for t in self.tracks.in_state(State.FITTED, State.TENTATIVE) if name not in t.placements]
            own = [estimate for estimate in estimates if name in estimate.cameras]
            costs = np.reshape([self._cost(track, other) for track in tracks for other in own], (len(tracks), len(own)))
            for row, column in assign(costs):
                tracks[row].placements = tracks[row].placements | {name: _placement(tracks[row].estimate, own[column])}
        return found

    def _conclude(self, views: Sequence[View], observed: dict[Track, Observed[CropObservation]]) -> None:
        super()._conclude(views[:1], observed)

    def _cost(self, track: Track, other: Estimate) -> float:
        """Under 1 where another camera's person has the track's posture and colours."""
        config, colours = self.tracks.config, track.colours or track.estimate.colours
        assert colours and other.colours
        posture = body_distance(
            transforms.apply(_placement(track.estimate, other), track.estimate.points), other.points
        )
        return float(np.hypot(posture / config.same_body_m, colours.gap(other.colours) / config.other_clothes))


def _placement(ours: Estimate, theirs: Estimate) -> Array:
    """T_camera_world of the camera that has the same body at another pose."""
    return rigid(theirs.pose.rotation, theirs.pose.position) @ invert(rigid(ours.pose.rotation, ours.pose.position))
