"""The encoder node: runs beside its cameras, and sends fusion their encoded crops in place of their images."""

import sys

from rclpy.qos import QoSProfile, ReliabilityPolicy

from hmr_ros import msg  # type: ignore[attr-defined]
from hmr_ros.cameras.movement import Changes
from hmr_ros.data.bodies import CameraReport
from hmr_ros.data.settings import Settings
from hmr_ros.frontend.remote import Edge, Wanted
from hmr_ros.nodes import edge_messages, messages
from hmr_ros.nodes.base import HmrNode, run
from hmr_ros.nodes.camera_input import CameraInputs
from hmr_ros.nodes.inputs import Inputs
from hmr_ros.nodes.settings import LOOKS_DEPTH, WANTED, FusionSettings, looks_topic
from hmr_ros.vision.pretrained import load_verifiers


class EncoderNode(HmrNode):
    def __init__(self) -> None:
        super().__init__("encoder")
        self._own = own = self.chosen(FusionSettings)
        self._edges = {name: Edge(self.chosen(Settings)) for name in own.cameras}
        self._changes = {name: Changes() for name in own.cameras}
        self._looks = {name: self.create_publisher(msg.Looks, looks_topic(name), LOOKS_DEPTH) for name in own.cameras}
        self._cameras = CameraInputs(self, own, calibrated=True)
        self._inputs = Inputs(self, self._cameras, own.sync, own.sync_wait)
        self._wanted: Wanted | None = None
        self.create_subscription(
            msg.Wanted, WANTED, self._want, QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        )
        device = self._edges[own.cameras[0]].device
        load_verifiers(device)
        self.get_logger().info(f"Running on {device}.")
        self.report(self._inputs.statuses)
        self.start_thread(self._work)

    def change(self, names: set[str]) -> None:
        self._inputs.changes.append(self._cameras.recalibration(self.chosen(FusionSettings)))

    def _want(self, message: msg.Wanted) -> None:
        self._wanted = edge_messages.to_wanted(message)

    def _work(self) -> None:
        for views, nanoseconds in self._inputs.frames(self._own.tf_wait):
            newest = max(view.stamp for view in views)
            for view in views:
                name, seen = view.camera.name, self._edges[view.camera.name].step(view, self._wanted)
                header = messages.header(nanoseconds + round((view.stamp - newest) * 1e9), self._own.world_frame)
                message = edge_messages.from_edge_view(header, self._inputs.sources[name].frame, seen)
                message.changed = float(self._changes[name].share(view.image.thumbnail))
                message.held = float(self.seconds() - self._inputs.arrivals[name])
                self._looks[name].publish(message)
                self._inputs.reports[name] = CameraReport(name, seen.fault)


if __name__ == "__main__":
    sys.exit(run(EncoderNode, "encoder"))
