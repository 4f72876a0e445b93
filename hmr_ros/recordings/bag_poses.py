"""Where a bag's TF puts its cameras."""

from collections.abc import Collection
from copy import deepcopy
from typing import Any

from hmr_ros.cameras.transform_tree import TransformTree, links_of
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array

TF, TF_STATIC = "/tf", "/tf_static"
USUAL_WORLDS = ("odom", "world")  # Not `map`, which jumps.
ROBOT = "base_link"


def _joined(tree: TransformTree, frame: str, world: str) -> Array | None:
    try:
        return tree.lookup(frame, world, 0) if frame else None
    except HmrError:
        return None


class FirstPoses:
    """TF as the bag begins."""

    def __init__(self) -> None:
        self._static, self._first = TransformTree(), TransformTree()
        self._parents: dict[str, str] = {}

    def add(self, message: Any, static: bool) -> None:
        for link in links_of(message):
            if static:
                self._static.set(*link, static=True)
            if static or link[1] not in self._parents:
                self._first.set(*link, static=True)
                self._parents[link[1]] = link[0]

    def static(self) -> TransformTree:
        return deepcopy(self._static)

    def pose(self, frame: str, world: str) -> Array | None:
        """T_frame_world."""
        return _joined(self._first, frame, world)

    def moves(self, frame: str, world: str) -> bool:
        return _joined(self._static, frame, world) is None

    def world(self, frames: Collection[str]) -> str:
        """The frame that joins the most of these. A lone camera's driver has a root too, so a robot's comes first."""

        def merit(world: str) -> tuple[bool, int, bool]:
            count = sum(self.pose(frame, world) is not None for frame in frames)
            return count > 0 and world in USUAL_WORLDS, count, count > 0 and self.pose(ROBOT, world) is not None

        best = max([*USUAL_WORLDS, *sorted(set(self._parents.values()) - set(self._parents))], key=merit)
        return best if merit(best)[1] else "world"
