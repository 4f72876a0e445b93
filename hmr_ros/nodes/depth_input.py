"""One camera's aligned depth topic. Without it we go on, and say so."""

import threading
import time
from collections.abc import Mapping
from functools import partial

import numpy as np

from hmr_ros.cameras.depth_stream import DepthStream
from hmr_ros.data.errors import HmrError
from hmr_ros.data.views import Depth
from hmr_ros.nodes.base import HmrNode
from hmr_ros.nodes.following import Follower
from hmr_ros.rig.driver_formats import WireImage
from hmr_ros.rig.topics import depth_topic

WAIT_S = 0.03  # For the depth of an image. Aligning it takes a driver some milliseconds.
SILENT_S = 1.0


class DepthInput:
    def __init__(self, node: HmrNode, required: bool) -> None:
        self.topic = ""
        self._node = node
        self._required = required
        self._follower: Follower | None = None
        self._stream = DepthStream()
        self._arrived = threading.Condition()
        self._fault = ""
        self._used_at = -np.inf

    @property
    def was_used(self) -> bool:
        return bool(np.isfinite(self._used_at))

    def connect(self, colour_topic: str, published: Mapping[str, type]) -> None:
        """`published` has the image topics that have a publisher, with their types. An aligned one may come late."""
        topic = depth_topic(colour_topic, published)
        if topic and topic != self.topic:
            self.disconnect()
            self.topic = topic
            receive = partial(self._receive, published[topic].__name__ == "CompressedImage")
            self._follower = Follower(self._node, published[topic], topic, receive, lambda _: None)
        elif self._follower:
            self._follower.update()

    def disconnect(self) -> None:
        if self._follower:
            self._follower.close()

    def _receive(self, compressed: bool, serialised: bytes) -> None:
        with self._arrived:
            try:
                self._stream.add(WireImage.read(serialised, compressed))
            except HmrError as error:
                self._fault = str(error)
            self._arrived.notify_all()

    def depth_of(self, image: WireImage, size: tuple[int, int]) -> Depth | None:
        with self._arrived:
            if time.monotonic() - self._used_at < SILENT_S:
                self._arrived.wait_for(lambda: self._stream.has_reached(image), WAIT_S)
        try:
            depth = self._stream.depth_of(image, size)
        except HmrError as error:
            if not self._fault:
                self._node.get_logger().warning(f"Cannot use the depth on {self.topic}: {error}.")
            self._fault = str(error)
            return None
        if depth:
            self._fault, self._used_at = "", time.monotonic()
        return depth

    def lack(self) -> str:
        """Why the camera goes without depth, if it had some or the user asked for it."""
        if not (self._required or self.was_used):
            return ""
        if not self.topic:
            return "no depth: there is no depth topic beside its images."
        if time.monotonic() - self._used_at < SILENT_S:
            return ""
        return f"no depth from {self.topic}: {self._fault or 'it is silent, or late'}. Going on without it."
