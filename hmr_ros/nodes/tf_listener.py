"""Fills a transform tree from /tf and /tf_static."""

import threading
import time
from functools import partial

from rclpy.node import Node
from tf2_msgs.msg import TFMessage

from hmr_ros.cameras.transform_tree import NotYet, TransformTree
from hmr_ros.geometry import Array
from hmr_ros.nodes.base import STATIC_TF


class TfListener:
    def __init__(self, node: Node) -> None:
        self._tree, self._changed = TransformTree(), threading.Condition()
        node.create_subscription(TFMessage, "/tf", partial(self._receive, False), 100)
        node.create_subscription(TFMessage, "/tf_static", partial(self._receive, True), STATIC_TF)

    def _receive(self, static: bool, message: TFMessage) -> None:
        with self._changed:
            self._tree.add(message, static)
            self._changed.notify_all()

    def root(self, frame: str) -> str:
        with self._changed:
            return self._tree.ancestry(frame)[-1]

    def lookup(self, target: str, source: str, stamp: float, deadline: float) -> Array:
        """Waits until `deadline` (monotonic) for a transform on its way, so call it off the executor's thread."""
        with self._changed:
            while True:
                try:
                    return self._tree.lookup(target, source, stamp)
                except NotYet:
                    if not self._changed.wait(max(deadline - time.monotonic(), 0)):
                        raise
