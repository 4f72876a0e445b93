"""One camera of the fusion node: its topics, its lens, and what is wrong with it."""

import os
import time
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from rclpy.qos import QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from hmr_ros.data.errors import HmrError
from hmr_ros.data.views import Image as Pixels
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera, Lens
from hmr_ros.nodes.base import LATCHED, HmrNode, events
from hmr_ros.nodes.settings import PROFILE_VARIABLES, FusionSettings, config_file
from hmr_ros.rig.calibration import fitted
from hmr_ros.rig.driver_formats import WireImage, lens_of
from hmr_ros.rig.topics import image_topic, info_topic, topic_name

IMAGE_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
REMEMBERED_S = 1.0  # How long a fault of one image stays on /diagnostics.


def _remedy() -> str:
    middleware = get_rmw_implementation_identifier()
    if "fastrtps" in middleware:
        profile = os.environ.get(PROFILE_VARIABLES[0]) or config_file("fastdds.xml")
        return f"Start the driver with {PROFILE_VARIABLES[0]}={profile}, or set reliable_images:=true"
    if "cyclone" in middleware:
        return "Raise net.core.rmem_max and Cyclone's SocketReceiveBufferSize, or set reliable_images:=true"
    return "Use the driver's compressed topic, or set reliable_images:=true"


def calibrated_as(rig: Mapping[str, Camera], camera: str) -> Camera:
    """The file's camera whose name is a part of the topic's."""
    parts = camera.casefold().strip("/").split("/")
    matches = [
        found
        for name, found in rig.items()
        if {topic_name(name).casefold(), name.casefold().strip("/")} & {*parts, "/".join(parts)}
    ]
    if len(matches) != 1:
        raise HmrError(
            f"The calibration's cameras are {', '.join(rig)}. Exactly one of those must be a part of {camera}."
        )
    return matches[0]


class CameraInput:
    def __init__(
        self, node: HmrNode, name: str, settings: FusionSettings, known: Camera | None,
        deliver: Callable[["CameraInput", WireImage], None],
    ) -> None:  # fmt: skip
        """`known` is the camera as a calibration file has it."""
        self.name, self.topic, self.frame = name, "", ""
        self._node, self._settings, self._known, self._deliver = node, settings, known, deliver
        self._candidate, self._unconnected = "", "looking for its topic"
        self._info: CameraInfo | None = None
        self._info_at = -np.inf
        self._placed: tuple[object, Camera] | None = None
        self._fault, self._fault_at = "", -np.inf

    def connect(self, topics: Mapping[str, str]) -> None:
        """Given the published image topics and their types. A namespace must look the same twice running."""
        wanted = self._node.resolve_topic_name(self.name.rstrip("/")) if self.name.strip("/") else ""
        try:
            before, self._candidate = self._candidate, image_topic(wanted, topics)
        except HmrError as error:
            self._candidate, self._unconnected = "", str(error)
            return
        if self._candidate not in (wanted, before):
            return
        self.topic, kind = self._candidate, IMAGE_TYPES[topics[self._candidate]]
        reliability = ReliabilityPolicy.RELIABLE if self._settings.reliable_images else ReliabilityPolicy.BEST_EFFORT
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
        image = WireImage.read(serialised, compressed)
        self.frame = image.frame or (self._info.header.frame_id if self._info else "")
        if image.nanoseconds > 0:
            self._deliver(self, image)
        else:
            self.reject("an image has a stamp of zero. Have the driver stamp its images")

    def reject(self, reason: str) -> None:
        self._fault, self._fault_at = f"{self.topic}: {reason}.", time.monotonic()
        self._node.complain(f"{self.name} {self._fault[:12]}", self._fault)

    def fault(self, silent: bool) -> str:
        if not self.topic:
            return f"{self._unconnected}."
        if time.monotonic() - self._fault_at < REMEMBERED_S:
            return self._fault
        if silent and time.monotonic() - self._info_at < REMEMBERED_S:
            return f"silent: CameraInfo arrives, but no image on {self.topic}. {_remedy()}."
        return f"silent: waiting for images on {self.topic}." if silent else ""

    def camera(self, image: Pixels, optional: bool) -> Camera:
        """In the world if a file calibrates it, and else in its own `frame`. The lens may be `optional`."""
        info = self._info
        if self._known or (optional and not (info and info.k[0])):
            key: object = image.size
        elif info is None:
            raise HmrError(f"waiting for CameraInfo on {info_topic(self.topic)}")
        else:
            numbers: Array = np.concatenate([info.k, info.d, info.r, info.p])
            key = (
                image.size,
                numbers.tobytes(),
                info.width,
                info.height,
                info.roi,
                info.binning_x,
                info.binning_y,
                info.distortion_model,
            )
        if self._placed is None or self._placed[0] != key:
            self._placed = key, fitted(self._unfitted(info if key != image.size else None, image), image.size)
        return self._placed[1]

    def _unfitted(self, info: CameraInfo | None, image: Pixels) -> Camera:
        if self._known:
            return Camera(self.name, self._known.lens, self._known.T_camera_world)
        if info is None:
            return Camera(self.name, Lens.assumed(image.size), np.eye(4))
        try:
            return Camera(
                self.name,
                *lens_of(info, {"all": True, "none": False}.get(self._settings.rectified, "rect" in self.topic)),
            )
        except HmrError as error:
            raise HmrError(f"cannot use {info_topic(self.topic)}: {error}") from error
