"""The point cloud for Nav2's collision monitor, which stops the robot when we cannot say where people are.

Humble's monitor ignores a source that has gone silent, and drives on. So silence is never our way of saying "blind".
"""

import threading
import time

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from hmr_ros.body.model import BodyModel
from hmr_ros.data.bodies import Frame
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array, Float, transforms
from hmr_ros.nodes.base import HmrNode
from hmr_ros.nodes.distrust import distrust
from hmr_ros.nodes.obstacles import cloud, occupied
from hmr_ros.nodes.settings import TemporalSettings
from hmr_ros.nodes.tf_listener import TfListener

TF_WAIT_S = 0.1
STOP_PERIOD_S = 0.1
STOP_RADIUS_M, STOP_SPACING_M = 1.0, 0.05
LAST_STOPS = 3
STOP_HEIGHT_M = 0.3  # Within the heights that the monitor reads by default, and in Nav2's stock parameters.


def _stop_disc() -> Float[Array, "points 3"]:
    steps = np.arange(-STOP_RADIUS_M, STOP_RADIUS_M + STOP_SPACING_M / 2, STOP_SPACING_M)
    grid = np.stack(np.meshgrid(steps, steps, [STOP_HEIGHT_M]), -1).reshape(-1, 3)
    return grid[np.hypot(grid[:, 0], grid[:, 1]) <= STOP_RADIUS_M]


class CloudPublisher:
    """Only `cloud_frame` says where the robot is. Without it the cloud holds the people, and stops nothing."""

    def __init__(self, node: HmrNode, model: BodyModel, settings: TemporalSettings) -> None:
        self._node, self._model, self.settings = node, model, settings
        self._publisher = node.create_publisher(PointCloud2, "hmr/cloud", 1)
        self._lock = threading.Lock()  # A timer's stop must not overtake the frame that ends it.
        self._stamp = -np.inf  # Of the last cloud of people, on the node's clock.
        self._sent_at = -np.inf  # On the steady clock, in case the cameras' clock is ahead.
        self._refusal = ""  # Why the last frame gave no cloud of people.
        self._closed = False
        self._disc = _stop_disc()
        self._tf = TfListener(node) if settings.cloud_frame else None
        if self._tf:
            node.every(STOP_PERIOD_S, self._watch)

    @property
    def stopping(self) -> str:
        """Why the cloud is stopping the robot, if it is."""
        if not self._tf or not self._publisher.get_subscription_count():
            return ""
        age = max(self._node.seconds() - self._stamp, time.monotonic() - self._sent_at)
        return self._refusal or (
            "no frame is as recent as `cloud_timeout`" if age > self.settings.cloud_timeout else ""
        )

    def publish(self, header: Header, frame: Frame) -> None:
        if not self._publisher.get_subscription_count():
            return
        points = occupied(self._model, frame.bodies)
        if not self._tf:
            self._publisher.publish(cloud(header, points))
            return
        target = Header(stamp=header.stamp, frame_id=self.settings.cloud_frame)
        refusal = distrust(frame, self.settings)
        try:
            T_cloud_world = self._tf.lookup(target.frame_id, header.frame_id, frame.stamp, time.monotonic() + TF_WAIT_S)
        except HmrError as error:  # One late transform stops nothing, but `cloud_timeout` runs on.
            self._refusal = str(error) if self.stopping else refusal
            return
        with self._lock:
            self._refusal = refusal
            self._stamp = frame.stamp
            self._sent_at = time.monotonic()
            if not self.stopping and not self._closed:
                self._publisher.publish(cloud(target, transforms.apply(T_cloud_world, points)))

    def close(self) -> None:
        """The last cloud is a stop, which a monitor with a long `source_timeout` goes on obeying."""
        with self._lock:
            self._closed = True
            # A monitor listens with best effort, so a single message just before we exit may never reach it.
            for _ in range(LAST_STOPS if self._tf else 0):
                self._stop()
                time.sleep(STOP_PERIOD_S)

    def _watch(self) -> None:
        with self._lock:
            if self.stopping:
                self._stop()

    def _stop(self) -> None:
        header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=self.settings.cloud_frame)
        self._publisher.publish(cloud(header, self._disc))
