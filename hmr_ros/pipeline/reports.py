"""What a frame's people say about its cameras."""

from collections.abc import Mapping, Sequence
from typing import Any

from hmr_ros.data.bodies import CameraReport
from hmr_ros.estimation.interface import Kind, Observed
from hmr_ros.tracking.config import TrackingConfig
from hmr_ros.tracking.track import State, Track
from hmr_ros.vision.observations import CropObservation


def camera_reports(
    faults: Mapping[str, str], doubts: Mapping[str, str], fitted: Sequence[Track]
) -> tuple[CameraReport, ...]:
    reports = []
    for name, fault in faults.items():
        errors = [track.estimate.reprojection_px[name] for track in fitted if name in track.estimate.cameras]
        reports.append(CameraReport(name, fault, sum(errors) / len(errors) if errors else None, doubts.get(name, "")))
    return tuple(reports)


def lone_observations(observed: Mapping[Track, Observed[Kind]]) -> list[Kind]:
    """Those of the fitted people whom only one camera sees."""
    return [
        own
        for track, person in observed.items()
        for own in person.observations
        if track.state is State.FITTED and track.estimate.cameras == (own.camera.name,)
    ]


def witnesses(observed: Mapping[Track, Observed[Any]], config: TrackingConfig) -> list[CropObservation]:
    """Each camera's observation of the best seen person, whether or not it agreed with the others.

    A camera that is far out of its calibration takes that person for a second one, in the same colours.
    """
    fitted = [track for track in observed if track.state is State.FITTED and track.colours]
    if not fitted:
        return []
    main = max(fitted, key=lambda track: (len(track.estimate.cameras), track.estimate.confidence))
    found = {own.camera.name: own for own in observed[main].observations if own.presence > 0}
    for track in fitted:
        assert track.colours and main.colours
        if len(track.estimate.cameras) == 1 and track.colours.gap(main.colours) < config.same_clothes:
            own = {o.camera.name: o for o in observed[track].observations if o.camera.name in track.estimate.cameras}
            found = own | found
    return list(found.values())
