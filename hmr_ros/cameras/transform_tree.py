"""Looks up TF's transforms at an image's stamp. tf2 cannot serve, since bags are read without ROS."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import exp, from_quaternion, log
from hmr_ros.geometry.transforms import invert, rigid

HISTORY_S = 10.0
ON_ITS_WAY_S = 0.5  # A transform further behind than this has stopped.
SAME_TIME_S = 1e-5
ENDED_AFTER = 100_000  # Transforms of other links. Stamps cannot tell, since each link may be on a clock of its own.


class NotYet(HmrError):
    """The transform is being published, but has not reached this stamp."""


@dataclass
class _Link:
    parent: str
    static: bool
    stamps: list[float] = field(default_factory=list)
    poses: list[tuple[float, ...]] = field(default_factory=list)  # x, y, z, then the quaternion.
    heard_at: int = 0  # The tree's count of transforms.

    def matrix(self, index: int, child: str) -> Array:
        pose = np.array(self.poses[index])
        if not np.isfinite(pose).all() or abs(np.linalg.norm(pose[3:]) - 1) > 0.05:
            raise HmrError(f"the transform from {self.parent} to {child} holds NaN or no rotation. Mend its publisher")
        return rigid(from_quaternion(pose[3:]), pose[:3])

    def at(self, stamp: float, child: str) -> Array:
        after = 0 if self.static else bisect_left(self.stamps, stamp - SAME_TIME_S)
        if self.static or (after < len(self.stamps) and self.stamps[after] <= stamp + SAME_TIME_S):
            return self.matrix(after, child)
        if after in (0, len(self.stamps)):
            off = stamp - self.stamps[min(after, len(self.stamps) - 1)]
            raise (NotYet if 0 < off < ON_ITS_WAY_S else HmrError)(
                f"waiting for the transform from {self.parent} to {child}, whose nearest stamp is {abs(off):.2f} s "
                "from the image's. Publish it on /tf_static if it is fixed"
            )
        a, b = self.matrix(after - 1, child), self.matrix(after, child)
        share = (stamp - self.stamps[after - 1]) / (self.stamps[after] - self.stamps[after - 1])
        return rigid(exp(share * log(b[:3, :3] @ a[:3, :3].T)) @ a[:3, :3], (a + share * (b - a))[:3, 3])


def links_of(message: Any) -> Iterator[tuple[str, str, float, tuple[float, ...]]]:
    """The parent, child, stamp and pose of each transform in a TFMessage."""
    for link in message.transforms:
        shift, turn, stamp = link.transform.translation, link.transform.rotation, link.header.stamp
        pose = shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w
        seconds = (stamp.sec * 10**9 + stamp.nanosec) / 1e9
        yield link.header.frame_id.lstrip("/"), link.child_frame_id.lstrip("/"), seconds, pose


class TransformTree:
    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}
        self._count = 0

    def add(self, message: Any, static: bool) -> None:
        """Takes a TFMessage, from rclpy or from a bag."""
        for link in links_of(message):
            self.set(*link, static=static)

    def set(self, parent: str, child: str, stamp: float, pose: tuple[float, ...], static: bool) -> None:
        parent, child = parent.lstrip("/"), child.lstrip("/")
        link = self._links.get(child)
        jumped = link is not None and stamp < link.stamps[-1] - ON_ITS_WAY_S
        if link is None or static or link.static or link.parent != parent or jumped:
            link = self._links[child] = _Link(parent, static)
        index = bisect_left(link.stamps, stamp)
        same = link.stamps[index : index + 1] == [stamp]
        link.stamps[index : index + same], link.poses[index : index + same] = [stamp], [pose]
        old = bisect_left(link.stamps, link.stamps[-1] - HISTORY_S)
        del link.stamps[:old], link.poses[:old]
        self._count += 1
        link.heard_at = self._count
        if self._count % ENDED_AFTER == 0:  # Frames that have ended, such as people's, keep only their last pose.
            for other in self._links.values():
                if self._count - other.heard_at >= ENDED_AFTER:
                    del other.stamps[:-1], other.poses[:-1]

    def ancestry(self, frame: str) -> list[str]:
        frames = [frame.lstrip("/")]
        while frames[-1] in self._links and self._links[frames[-1]].parent not in frames:
            frames.append(self._links[frames[-1]].parent)
        return frames

    def lookup(self, target: str, source: str, stamp: float) -> Array:
        """T_target_source."""
        up, down = self.ancestry(target), self.ancestry(source)
        common = next((frame for frame in up if frame in down), None)
        if common is None:
            raise HmrError(
                f"waiting for a transform between {source} and {target}. Nothing joins {down[-1]} to {up[-1]}: publish "
                "that on /tf_static, or check the frames' names"
            )
        T_common = [np.eye(4), np.eye(4)]
        for side, frames in enumerate((up, down)):
            for frame in frames[: frames.index(common)]:
                T_common[side] = self._links[frame].at(stamp, frame) @ T_common[side]
        return invert(T_common[0]) @ T_common[1]
