"""From the options that several commands share to what they mean."""

from argparse import Namespace
from dataclasses import fields

from hmr_ros.data.settings import Settings
from hmr_ros.inference.threads import own_the_process
from hmr_ros.recordings.recording import Recording


def settings_of(options: Namespace) -> Settings:
    return Settings(**{item.name: getattr(options, item.name) for item in fields(Settings) if item.name in options})


def recording_of(options: Namespace, no_calibration: bool = False) -> Recording:
    own_the_process()
    return Recording(
        *options.inputs,
        calibration=options.calibration,
        cameras=options.cameras,
        no_calibration=no_calibration,
        rate=options.rate,
        unit=options.unit,
        world_frame=options.world_frame,
        offsets=options.offsets,
        rectified=options.rectified,
    )
