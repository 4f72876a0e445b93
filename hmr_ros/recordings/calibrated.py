"""What a calibration file, if there is one, says of a recording's cameras."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from hmr_ros.data.errors import HmrError
from hmr_ros.data.limits import MOST_CAMERAS
from hmr_ros.geometry.cameras import Camera
from hmr_ros.rig.calibration import WrongUnit, load_rig, matching, settled
from hmr_ros.rig.formats.takes import matching_takes
from hmr_ros.rig.topics import calibrated_as

Topics = Mapping[str, str]  # Each camera's image topic, which is empty outside a bag.

log = logging.getLogger(__name__)


def check_count(cameras: Sequence[str]) -> None:
    if len(cameras) > MOST_CAMERAS:
        raise HmrError(f"The recording has {len(cameras)} cameras. Choose at most {MOST_CAMERAS} with --cameras.")


def _of_topic(rig: Mapping[str, Camera], name: str, topic: str) -> list[str]:
    if name not in rig:
        with suppress(HmrError):
            return [calibrated_as(rig, topic).name]
    return matching(rig, name)


@dataclass(frozen=True)
class Calibration:
    path: Path | None
    unit: str | None
    poses: bool  # Whether views are placed in the world.
    optional: bool  # Whether it may lack a camera.
    videos: tuple[str, ...] = ()  # All of a folder's cameras, chosen or not. What their names share is the take.

    def cameras(self, topics: Topics) -> dict[str, Camera]:
        return self._matched(self.rig, topics, self.optional) if self.path else {}

    def placed(self, topics: Topics) -> dict[str, Camera]:
        """Those whose poses it has, even where views go without."""
        return self._matched(self._with_poses, topics, optional=True)

    @cached_property
    def rig(self) -> Mapping[str, Camera]:
        return load_rig(self.path, self.poses, self.unit) if self.path else {}

    @cached_property
    def _with_poses(self) -> Mapping[str, Camera]:
        try:
            return (self if self.poses else replace(self, poses=True)).rig
        except HmrError as error:
            if isinstance(error, WrongUnit):
                log.warning(str(error))
            return {}

    def _matched(self, rig: Mapping[str, Camera], topics: Topics, optional: bool) -> dict[str, Camera]:
        of_videos = matching_takes(rig, list(dict.fromkeys([*self.videos, *topics])))
        matches = {name: _of_topic(rig, name, topic) if topic else of_videos[name] for name, topic in topics.items()}
        needed = {name: keys for name, keys in matches.items() if keys or not optional}
        return {name: replace(rig[key], name=name) for name, key in settled(rig, needed, self.path or "").items()}
