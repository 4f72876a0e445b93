"""The player node: publishes a recording as camera drivers would."""

import itertools
import sys
import threading
import time
from dataclasses import replace

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.publisher import Publisher
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from hmr_ros import msg  # type: ignore[attr-defined]
from hmr_ros.data.errors import HmrError
from hmr_ros.data.views import Depth, View
from hmr_ros.geometry.transforms import invert
from hmr_ros.messages.reading import nanoseconds_of
from hmr_ros.nodes import messages
from hmr_ros.nodes.base import LATCHED, HmrNode, run
from hmr_ros.nodes.settings import BODIES, RAW_BODIES, SUBSCRIBERS, PlayerSettings
from hmr_ros.recordings.demo import demo_folder
from hmr_ros.recordings.recording import Recording
from hmr_ros.rig.topics import topic_name

SETTLE_S = 1.0  # For the last subscriptions to match, and the latched messages to arrive.
ANSWER_S = 10.0  # In lockstep. A frame in which every camera is set aside gets no answer.


class PlayerNode(HmrNode):
    def __init__(self) -> None:
        super().__init__("player")
        self._own = own = self.chosen(PlayerSettings)
        self._recording = Recording(
            *(own.input or [demo_folder()]), calibration=own.calibration, unit=own.calibration_unit or None
        )
        if self._recording.keypoints:
            raise HmrError("The player publishes images. For keypoints, use `hmr-ros run`.")
        self._names = {camera: topic_name(camera) for camera in self._recording.cameras}
        if len(set(self._names.values())) < len(self._names):
            raise HmrError(
                f"Two of {', '.join(self._names)} would share a topic. Name the cameras in letters and digits."
            )
        self._images = {c: self.create_publisher(Image, f"{name}/image_raw", 2) for c, name in self._names.items()}
        self._infos = {
            c: self.create_publisher(CameraInfo, f"{name}/camera_info", LATCHED) for c, name in self._names.items()
        }
        self._tf = self.create_publisher(TFMessage, "/tf_static", LATCHED)
        self._depths: dict[str, Publisher] = {}
        self._placed: dict[str, np.ndarray] = {}
        self._answered, self._answer = threading.Condition(), 0
        self._fusion_heard = False
        if own.lockstep:
            self.create_subscription(msg.BodyArray, BODIES, self._on_bodies, 5)
            self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        self.start_thread(self._play)

    def _on_bodies(self, message: msg.BodyArray) -> None:
        with self._answered:
            self._answer = nanoseconds_of(message.header.stamp)
            self._answered.notify()

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        """Two nodes that start together can take seconds longer to find each other than we take to find both."""
        ours = [status for status in message.status if f"/{status.name}".startswith(self.get_namespace())]
        self._fusion_heard |= any(v.key == SUBSCRIBERS and v.value != "0" for status in ours for v in status.values)

    def _describe(self, view: View, nanoseconds: int) -> None:
        frame = f"{self._names[view.camera.name]}_optical_frame"
        header = messages.header(nanoseconds, frame)
        if not np.array_equal(self._placed.get(frame, ()), T_world_camera := invert(view.camera.T_camera_world)):
            self._placed[frame] = T_world_camera  # Published again if the camera moves.
            links = [(self._own.world_frame, child) for child in self._placed]
            self._tf.publish(
                TFMessage(transforms=messages.transforms(header.stamp, links, np.array(list(self._placed.values()))))
            )
        self._infos[view.camera.name].publish(messages.camera_info(header, view.camera.lens))

    def _wait_for_nodes(self) -> None:
        for view in next(iter(self._recording)):
            self._describe(view, self.get_clock().now().nanoseconds)
        began = time.monotonic()
        while not self.stopping.wait(0.1):
            waiting = [p.topic_name for p in self._images.values() if not p.get_subscription_count()]
            waiting += [] if self._fusion_heard else [RAW_BODIES]
            if not waiting:
                break
            if time.monotonic() - began > ANSWER_S:
                self.complain("start", f"Waiting for a subscriber to {', '.join(waiting)}.")
        self.stopping.wait(SETTLE_S)

    def _play(self) -> None:
        own, recording = self._own, self._recording
        if own.lockstep:
            self._wait_for_nodes()
        first, began, elapsed = self.get_clock().now().nanoseconds, time.monotonic(), 0.0
        for _ in itertools.count() if own.loop else range(1):
            lap, start = elapsed, None
            for stamped in recording:
                start = min(view.stamp for view in stamped) if start is None else start  # A bag's is not zero.
                views = [replace(view, stamp=view.stamp - start) for view in stamped]
                elapsed = lap + max(view.stamp for view in views) / own.speed
                behind = time.monotonic() - began - elapsed
                if self.stopping.wait(0 if own.lockstep else max(-behind, 0)):
                    return
                if not own.lockstep and behind > recording.period / own.speed:  # We cannot decode this fast.
                    began, first = began + behind, first + round(behind * 1e9)
                self._send(views, [first + round((lap + view.stamp / own.speed) * 1e9) for view in views])
            elapsed += recording.period / own.speed
        self.get_logger().info("The recording has ended.")

    def _send_depth(self, camera: str, header: Header, depth: Depth) -> None:
        if camera not in self._depths:
            self._depths[camera] = self.create_publisher(Image, f"{self._names[camera]}/depth/image_raw", 2)
        self._depths[camera].publish(messages.depth_image(header, depth))

    def _send(self, views: list[View], stamps: list[int]) -> None:
        pictures = [view.image.rgb(view.image.size) for view in views]
        for view, picture, nanoseconds in zip(views, pictures, stamps, strict=True):
            self._describe(view, nanoseconds)
            header = messages.header(nanoseconds, f"{self._names[view.camera.name]}_optical_frame")
            if view.depth:
                self._send_depth(view.camera.name, header, view.depth)
            self._images[view.camera.name].publish(messages.image(header, picture))
        deadline = time.monotonic() + ANSWER_S * self._own.lockstep
        with self._answered:
            while self._answer < max(stamps) and time.monotonic() < deadline and not self.stopping.is_set():
                self._answered.wait(0.1)


if __name__ == "__main__":
    sys.exit(run(PlayerNode))
