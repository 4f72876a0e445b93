"""From the options that several commands share to what they mean."""

import shlex
import sys
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import fields

from hmr_ros.cli.progress import tracked
from hmr_ros.data.errors import HmrError
from hmr_ros.data.settings import Settings
from hmr_ros.inference.threads import own_the_process
from hmr_ros.recordings.recording import Recording
from hmr_ros.zones.files import Zones, load_zones


def settings_of(options: Namespace) -> Settings:
    return Settings(**{item.name: getattr(options, item.name) for item in fields(Settings) if item.name in options})


def zones_for(recording: Recording, settings: Settings) -> Zones:
    """Only the nodes can look a zone's frame up, so here it must be the recording's own."""
    zones = load_zones(settings.zones, not settings.no_calibration)
    zones.check_cameras(recording.cameras)
    if others := sorted(zones.frames - {recording.frame_id}):
        raise HmrError(
            f"The zones are in the frame `{others[0]}`, and the recording is in `{recording.frame_id}`. "
            f"Give --world-frame {others[0]} if its calibration or its TF has that frame."
        )
    return zones


def offsets_option(offsets: Mapping[str, float]) -> str:
    return "--offsets " + shlex.quote(",".join(f"{name}={seconds:.3f}" for name, seconds in offsets.items()))


def recording_of(options: Namespace, no_calibration: bool = False) -> Recording:
    own_the_process()
    recording = Recording(
        *options.inputs,
        calibration=options.calibration,
        cameras=options.cameras,
        no_calibration=no_calibration,
        rate=options.rate,
        unit=options.unit,
        world_frame=options.world_frame,
        offsets=None if options.offsets == "auto" else options.offsets,
        rectified=options.rectified,
    )
    return _in_step(recording, settings_of(options)) if options.offsets == "auto" else recording


def _in_step(recording: Recording, settings: Settings) -> Recording:
    from hmr_ros.calibration.offsets import find_offsets

    offsets = find_offsets(recording, settings, tracked(recording, recording.frames, "Finding the offsets"))
    print(f"Found {offsets_option(offsets)}", file=sys.stderr)
    return Recording.again(recording.source | {"offsets": offsets})
