"""One camera of a node: its topics, its lens, and what is wrong with it."""

import os
import time
from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from hmr_ros.cameras.movement import Changes
from hmr_ros.cameras.resolver import CameraResolver, Mount
from hmr_ros.data.errors import HmrError
from hmr_ros.data.views import Depth, View
from hmr_ros.data.views import Image as Pixels
from hmr_ros.geometry.cameras import Camera
from hmr_ros.nodes.base import HmrNode
from hmr_ros.nodes.dds import profile_variable
from hmr_ros.nodes.depth_input import DepthInput
from hmr_ros.nodes.following import Follower
from hmr_ros.nodes.inputs import REMEMBERED_S, Source
from hmr_ros.nodes.placing import Placer
from hmr_ros.nodes.settings import FusionSettings, config_file
from hmr_ros.rig.calibration import fitted, load_rig
from hmr_ros.rig.camera_info import first_of_pair, has_baseline
from hmr_ros.rig.driver_formats import WireImage
from hmr_ros.rig.encodings import Sensor
from hmr_ros.rig.topics import calibrated_as, image_topic, info_topic, may_be_an_eye

IMAGE_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
SEEK_S = 1.0  # Between searches for a depth topic.
COUNTED_IMAGES, TOLERATED_LOSSES = 100, 2


def _remedy(reliable: bool) -> str:
    middleware = get_rmw_implementation_identifier()
    publishing = "" if reliable else ", or make the driver publish reliably"
    if "fastrtps" in middleware:
        profile = f"{profile_variable(os.environ)}={config_file('fastdds.xml')}"
        return f"Raise net.core.rmem_max to 67108864, or start both this node and the driver with {profile}{publishing}"
    if "cyclone" in middleware:
        return f"Raise net.core.rmem_max and Cyclone's SocketReceiveBufferSize for the driver{publishing}"
    return f"Use the driver's compressed topic{publishing}"


class CameraInput(Source):
    def __init__(
        self,
        node: HmrNode,
        name: str,
        settings: FusionSettings,
        known: Camera | None,
        placer: Placer | None,
        depth: bool | None,
    ) -> None:
        """`known` is the camera as a calibration file has it. With no `placer`, the lens is optional too."""
        super().__init__(node, name)
        self._settings, self._known, self._placer = settings, known, placer
        self._candidate, self._unconnected = "", "looking for its topic"
        self._followers: dict[str, Follower] = {}
        self._info: CameraInfo | None = None
        self._info_at = self._image_at = -np.inf
        self._other_infos: dict[str, CameraInfo] = {}
        self._sensor = Sensor()
        self._changes = Changes()
        self._depth = None if depth is False else DepthInput(node, required=bool(depth))
        self._depth_sought_at = -np.inf
        self.size: tuple[int, int] | None = None  # Of its last image.
        self._losses = deque[bool](maxlen=COUNTED_IMAGES)  # For each of the driver's last images.

    @property
    def mount(self) -> Mount:
        return self.frame, has_baseline(self._info)

    def connect(self) -> None:
        if not self.topic:
            self._find_topic()
        if self.topic and self._depth and (self._depth.was_used or time.monotonic() - self._depth_sought_at > SEEK_S):
            self._depth_sought_at = time.monotonic()
            self._depth.connect(self.topic, {} if self._depth.was_used else self._published())
        if has_baseline(self._info) and not self._known:
            self._listen_for_its_pair()
        for follower in self._followers.values():
            follower.update()

    def disconnect(self) -> None:
        for follower in self._followers.values():
            follower.close()
        if self._depth:
            self._depth.disconnect()

    def _published(self) -> dict[str, type]:
        kinds = {name: k for name, kinds in self._node.get_topic_names_and_types() for k in kinds if k in IMAGE_TYPES}
        return {name: IMAGE_TYPES[kind] for name, kind in kinds.items() if self._node.count_publishers(name)}

    def _find_topic(self) -> None:
        """A namespace must look the same twice running."""
        topics = self._published()
        wanted = self._node.resolve_topic_name(self.name.rstrip("/")) if self.name.strip("/") else ""
        try:
            before, self._candidate = self._candidate, image_topic(wanted, topics)
        except HmrError as error:
            self._candidate, self._unconnected = "", str(error)
            return
        if self._candidate not in (wanted, before):
            return
        self.topic, kind = self._candidate, topics[self._candidate]
        self.recalibrate(self._known)
        self._followers[info_topic(self.topic)] = Follower(
            self._node, CameraInfo, info_topic(self.topic), self._on_info
        )
        receive = partial(self._on_image, kind is CompressedImage)
        self._followers[self.topic] = Follower(self._node, kind, self.topic, receive, self._on_loss)

    def recalibrate(self, known: Camera | None) -> None:
        self._known = known
        self._resolver = CameraResolver(self.name, known, bool(self._placer), self.topic, self._settings.rectified)

    def _listen_for_its_pair(self) -> None:
        """The pair's first camera need not be one of ours."""
        for topic, kinds in self._node.get_topic_names_and_types():
            if "sensor_msgs/msg/CameraInfo" in kinds and may_be_an_eye(topic) and topic not in self._followers:
                keep = partial(self._other_infos.__setitem__, topic)
                self._followers[topic] = Follower(self._node, CameraInfo, topic, keep)

    def _on_loss(self, count: int) -> None:
        self._losses.extend([True] * min(count, COUNTED_IMAGES))

    def losing(self) -> str:
        lost, counted = sum(self._losses), len(self._losses)
        if lost <= TOLERATED_LOSSES:
            return self._depth.lack() if self._depth else ""
        remedy = _remedy(self._followers[self.topic].reliable)
        return f"losing images: {lost} of the last {counted} on {self.topic} did not reach us. {remedy}."

    def _on_info(self, info: CameraInfo) -> None:
        self._info, self._info_at = info, time.monotonic()

    def _on_image(self, compressed: bool, serialised: bytes) -> None:
        self._losses.append(False)
        self._image_at = time.monotonic()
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
        if time.monotonic() - self._info_at < REMEMBERED_S and self._info_at - self._image_at > REMEMBERED_S / 2:
            remedy = _remedy(self._followers[self.topic].reliable)
            return f"silent: CameraInfo arrives, but no image on {self.topic}. {remedy}."
        return f"silent: waiting for images on {self.topic}."

    def decoded(self, item: WireImage) -> tuple[Pixels, Depth | None]:
        image = item.decoded(self._sensor)
        return image, self._depth.depth_of(item, image.size) if self._depth else None

    def changed(self, item: WireImage) -> float:
        return self._changes.share(item.decoded().thumbnail)

    def view(self, decoded: tuple[Pixels, Depth | None], stamp: float, period: float, deadline: float) -> View:
        image, depth = decoded
        lookup = partial(self._placer.lookup, self, stamp, deadline) if self._placer else None
        self.size = image.size
        first = first_of_pair(self._info, self.frame, list(self._other_infos.values()))
        camera = self._resolver(image.size, self._info, lookup, first)
        if self._placer and self._known:
            self._placer.publish(self, camera, stamp, deadline)
        return View(camera, image, stamp, period, depth)


def _known_cameras(settings: FusionSettings, calibrated: bool) -> dict[str, Camera | None]:
    rig = load_rig(settings.calibration, calibrated, settings.calibration_unit or None) if settings.calibration else {}
    return {name: calibrated_as(rig, name) if rig else None for name in settings.cameras}


class CameraInputs(dict[str, CameraInput]):
    def __init__(self, node: HmrNode, settings: FusionSettings, calibrated: bool, depth: bool | None = False) -> None:
        self._placer = Placer(node, settings) if calibrated else None
        known = _known_cameras(settings, calibrated)
        super().__init__(
            {name: CameraInput(node, name, settings, own, self._placer, depth) for name, own in known.items()}
        )
        if self._placer:
            self._placer.sources.update(self)

    def recalibration(self, settings: FusionSettings) -> Callable[[], None]:
        """Reads and checks the calibration that these settings name. Call the result between two frames."""
        known = _known_cameras(settings, bool(self._placer))
        for name, camera in known.items():
            if camera and (size := self[name].size):
                fitted(camera, size)
        if self._placer:
            self._placer.listen_if_needed(settings)

        def take_up() -> None:
            for name, camera in known.items():
                self[name].recalibrate(camera)

        return take_up
