"""The depth of a camera NAME: a folder NAME_depth beside it, of 16-bit PNG in millimetres."""

import logging
from bisect import bisect_left
from functools import cache
from pathlib import Path

from hmr_ros.data.errors import HmrError
from hmr_ros.data.views import LONGEST_DEPTH_LAG_S, Depth
from hmr_ros.recordings.layout import DEPTH, frames_in
from hmr_ros.recordings.numbering import timelines
from hmr_ros.recordings.sources import Source
from hmr_ros.rig.pictures import decode_picture

log = logging.getLogger(__name__)


class DepthFolder:
    def __init__(self, folder: Path, camera: Path, source: Source) -> None:
        """Its files are timed as the camera's own are: by the numbers or the times in their names."""
        folders = {folder.name: frames_in(folder)} | ({source.name: frames_in(camera)} if camera.is_dir() else {})
        timed = timelines(folders, 1 / source.period)
        self._timeline = timed[folder.name]
        self._start = timed[source.name].stamps[0] if camera.is_dir() else 0
        self._warn = cache(log.warning)

    @classmethod
    def beside(cls, camera: Path, source: Source) -> "DepthFolder | None":
        folder = camera.absolute().with_name(source.name + DEPTH)
        return cls(folder, camera, source) if not source.keypoints and folder.is_dir() and frames_in(folder) else None

    def depth_at(self, elapsed: float, size: tuple[int, int]) -> Depth | None:
        """For the image that was taken so long after the camera's first."""
        stamp, stamps = self._start + elapsed, self._timeline.stamps
        after = bisect_left(stamps, stamp)
        index = min({max(after - 1, 0), min(after, len(stamps) - 1)}, key=lambda own: abs(stamps[own] - stamp))
        path = self._timeline.files[index]
        if abs(stamps[index] - stamp) > LONGEST_DEPTH_LAG_S:
            self._warn(f"{path.parent} lacks the depth of some frames. Going on without it there.")
            return None
        try:
            return Depth(decode_picture(path.read_bytes(), deep=True)[..., 0], stamps[index] - stamp).checked(size)
        except HmrError as error:
            self._warn(f"Cannot use some of the depth in {path.parent}: {error}. Going on without it there.")
            return None
