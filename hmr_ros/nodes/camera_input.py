"""One camera of a node: its topics, its lens, and what is wrong with it."""

import os
import time
from functools import partial

import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from hmr_ros.cameras.resolver import CameraResolver
from hmr_ros.data.errors import HmrError
from hmr_ros.data.views import Image as Pixels
from hmr_ros.data.views import View
from hmr_ros.geometry.cameras import Camera
from hmr_ros.nodes.base import LATCHED, HmrNode, events
from hmr_ros.nodes.dds import PROFILE_VARIABLES
from hmr_ros.nodes.inputs import REMEMBERED_S, Source
from hmr_ros.nodes.placing import Placer
from hmr_ros.nodes.settings import FusionSettings, config_file
from hmr_ros.rig.calibration import load_rig
from hmr_ros.rig.driver_formats import WireImage
from hmr_ros.rig.topics import calibrated_as, image_topic, info_topic

IMAGE_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}


def _remedy() -> str:
    middleware = get_rmw_implementation_identifier()
    if "fastrtps" in middleware:
        profile = os.environ.get(PROFILE_VARIABLES[0]) or config_file("fastdds.xml")
        return f"Start the driver with {PROFILE_VARIABLES[0]}={profile}, or set reliable_images:=true"
    if "cyclone" in middleware:
        return "Raise net.core.rmem_max and Cyclone's SocketReceiveBufferSize, or set reliable_images:=true"
    return "Use the driver's compressed topic, or set reliable_images:=true"


class CameraInput(Source):
    def __init__(
        self, node: HmrNode, name: str, settings: FusionSettings, known: Camera | None, placer: Placer | None
    ) -> None:
        """`known` is the camera as a calibration file has it. With no `placer`, the lens is optional too."""
        super().__init__(node, name)
        self._settings, self._known, self._placer = settings, known, placer
        self._candidate, self._unconnected = "", "looking for its topic"
        self._info: CameraInfo | None = None
        self._info_at = -np.inf

    def connect(self) -> None:
        """A namespace must look the same twice running."""
        kinds = {name: k for name, kinds in self._node.get_topic_names_and_types() for k in kinds if k in IMAGE_TYPES}
        topics = {name: kind for name, kind in kinds.items() if self._node.count_publishers(name)}
        wanted = self._node.resolve_topic_name(self.name.rstrip("/")) if self.name.strip("/") else ""
        try:
            before, self._candidate = self._candidate, image_topic(wanted, topics)
        except HmrError as error:
            self._candidate, self._unconnected = "", str(error)
            return
        if self._candidate not in (wanted, before):
            return
        self.topic, kind = self._candidate, IMAGE_TYPES[topics[self._candidate]]
        self._resolver = CameraResolver(
            self.name, self._known, bool(self._placer), self.topic, self._settings.rectified
        )
        reliability = ReliabilityPolicy.RELIABLE
        # Drivers send CameraInfo with each image or once, latched. No one subscription hears both.
        for qos in (qos_profile_sensor_data, LATCHED):
            quiet = events.SubscriptionEventCallbacks(use_default_callbacks=False)
            self._node.create_subscription(
                CameraInfo, info_topic(self.topic), self._on_info, qos, event_callbacks=quiet
            )
        receive = partial(self._on_image, kind is CompressedImage)
        self._node.create_subscription(
            kind, self.topic, receive, QoSProfile(depth=2, reliability=reliability), raw=True
        )

    def _on_info(self, info: CameraInfo) -> None:
        self._info, self._info_at = info, time.monotonic()

    def _on_image(self, compressed: bool, serialised: bytes) -> None:
        try:
            image = WireImage.read(serialised, compressed)
        except HmrError as error:
            return self.reject(str(error).rstrip("."))
        self.frame = image.frame or (self._info.header.frame_id if self._info else "")
        if image.nanoseconds > 0:
            self.deliver(self, image, 0)
        else:
            self.reject("an image has a stamp of zero. Have the driver stamp its images")

    def waiting(self) -> str:
        if not self.topic:
            return f"{self._unconnected}."
        if time.monotonic() - self._info_at < REMEMBERED_S:
            return f"silent: CameraInfo arrives, but no image on {self.topic}. {_remedy()}."
        return f"silent: waiting for images on {self.topic}."

    def decoded(self, item: WireImage) -> Pixels:
        return item.decoded()

    def view(self, decoded: Pixels, stamp: float, period: float, deadline: float) -> View:
        lookup = partial(self._placer.lookup, self, stamp, deadline) if self._placer else None
        camera = self._resolver(decoded.size, self._info, lookup)
        if self._placer and self._known:
            self._placer.publish(self, camera, stamp, deadline)
        return View(camera, decoded, stamp, period)


def camera_inputs(node: HmrNode, settings: FusionSettings, calibrated: bool) -> dict[str, CameraInput]:
    rig = load_rig(settings.calibration, calibrated, settings.calibration_unit or None) if settings.calibration else {}
    placer = Placer(node, settings, bool(rig)) if calibrated else None
    inputs = {
        name: CameraInput(node, name, settings, calibrated_as(rig, name) if rig else None, placer)
        for name in settings.cameras
    }
    if placer:
        placer.sources.update(inputs)
    return inputs
