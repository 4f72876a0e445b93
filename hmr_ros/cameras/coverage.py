"""Says of each frame which of a rig's cameras could see, and whether all of them could."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from hmr_ros.cameras.synchroniser import Feed
from hmr_ros.data.bodies import CameraReport, Frame


class Coverage:
    """A camera that has no image in a frame stays as it last was until it counts as silent, since it may be slower."""

    def __init__(self, cameras: Sequence[str]) -> None:
        """`cameras` are the names of all that the rig should have."""
        self._cameras = list(cameras)
        self._feeds: dict[str, Feed[None]] = {}
        self._reports: dict[str, CameraReport] = {}

    def step(self, frame: Frame, failing: Collection[str] = ()) -> Frame:
        """The frame with `seeing` and `watched`. The `failing` cameras are already known to be silent or late."""
        self._feeds = {name: feed for name, feed in self._feeds.items() if feed.stamp <= frame.stamp}
        for report in frame.cameras:
            self._reports[report.name] = report
            self._feeds.setdefault(report.name, Feed()).note(frame.stamp, frame.stamp)
        missing = set(failing) - {report.name for report in frame.cameras}
        seeing = tuple(name for name in self._cameras if name not in missing and self._sees(name, frame.stamp))
        if frame.blind:
            seeing = ()
        doubted = any(self._reports[name].doubt for name in seeing)
        watched = len(seeing) == len(self._cameras) and not doubted and not frame.rig_fault
        return replace(frame, seeing=seeing, watched=watched)

    def _sees(self, name: str, stamp: float) -> bool:
        return name in self._feeds and not self._feeds[name].silent(stamp) and not self._reports[name].fault
