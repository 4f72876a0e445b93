"""Spheres round a robot's TF frames: where each was last, and how fast it moves."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hmr_ros.body.separation import Sphere
from hmr_ros.cameras.transform_tree import TransformTree, links_of
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array

STALE_S = 0.3  # Three periods of a robot that publishes its joints at 10 Hz.


class Robot:
    def __init__(self, radii: Mapping[str, float]) -> None:
        self.radii = radii
        self._tree = TransformTree()
        self._newest: dict[str, float] = {}  # The stamp of each moving link, by its child.
        self._last: dict[str, tuple[float, Array, Array]] = {}  # Each frame's stamp, place and velocity.

    def add(self, message: Any, static: bool) -> None:
        """Takes a TFMessage."""
        for parent, child, stamp, pose in links_of(message):
            self._tree.set(parent, child, stamp, pose, static)
            self._newest[child] = np.inf if static else stamp

    def spheres(self, world: str, now: float) -> list[Sphere]:
        return [self._sphere(frame, world, now) for frame in self.radii]

    def _sphere(self, frame: str, world: str, now: float) -> Sphere:
        between = set(self._tree.ancestry(frame)) ^ set(self._tree.ancestry(world))
        stamp, oldest = min([(now, frame), *((self._newest.get(link, now), link) for link in between)])
        if now - stamp > STALE_S:
            raise HmrError(f"the robot's transform to {oldest} is stale. Check its publisher, and its clock")
        before, centre, velocity = self._last.get(frame, (-np.inf, np.zeros(3), np.zeros(3)))
        if stamp != before:
            place = self._tree.lookup(world, frame, stamp)[:3, 3]
            velocity = (place - centre) / (stamp - before)
            centre = place
            self._last[frame] = stamp, centre, velocity
        return Sphere(centre, self.radii[frame], velocity, now - stamp)
