"""Feeds a bag's messages to the synchroniser, reading only as far ahead as a late camera or transform needs."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

from hmr_ros.cameras.clocks import Clocks
from hmr_ros.cameras.depth_stream import DepthStream
from hmr_ros.cameras.resolver import Mount
from hmr_ros.cameras.synchroniser import ASSUMED_PERIOD_S, Frame, Stamped, Synchroniser
from hmr_ros.cameras.transform_tree import TransformTree
from hmr_ros.data.errors import HmrError
from hmr_ros.data.views import Depth
from hmr_ros.geometry import Array
from hmr_ros.recordings.bag_files import CAMERA_INFO, TF_MESSAGE, BagFiles, Message
from hmr_ros.recordings.bag_poses import TF
from hmr_ros.rig.camera_info import has_baseline, has_lens
from hmr_ros.rig.driver_formats import WireImage

PATIENCE_S = 2.0  # How late an image or a transform may be.
DEPTH_PATIENCE_S = 0.3
MOST_HELD_BYTES = 1 << 29


@dataclass(eq=False)
class BagCamera:
    name: str
    topic: str
    compressed: bool
    images: int
    info_topic: str = ""  # Empty if none is used.
    info: Any = None  # The first CameraInfo.
    first_of_pair: Any = None  # That of the camera whose frame its images borrow, if any.
    depth_topic: str = ""
    depth_compressed: bool = False
    frame: str = ""
    period: float = ASSUMED_PERIOD_S
    offset: float = 0  # Of its clock, at the start of the bag.

    @property
    def mount(self) -> Mount:
        return self.frame, has_baseline(self.info)

    def image(self, files: BagFiles, message: Message) -> tuple[float, WireImage]:
        """With its stamp, which is when it was recorded if its driver gave none."""
        try:
            image = WireImage.read(message.data, self.compressed, files.ros1)
        except HmrError as error:
            raise HmrError(f"In {files.name}, on {self.topic}, {error}.") from error
        return image.nanoseconds / 1e9 if image.nanoseconds > 0 else message.arrival, image


@dataclass(frozen=True, eq=False)
class BagImage:
    image: WireImage
    info: Any  # The last CameraInfo before it.


class BagReader:
    def __init__(
        self, files: BagFiles, messages: Iterator[Message], cameras: Mapping[str, BagCamera], tree: TransformTree
    ) -> None:
        self._files = files
        self._messages = messages
        self._cameras = {camera.topic: camera for camera in cameras.values()}
        self._tree = tree
        self._infos = {camera.info_topic: camera.info for camera in cameras.values()}
        self._depths = {c.depth_topic: (DepthStream(), c.depth_compressed) for c in cameras.values() if c.depth_topic}
        self._counts = Counter[str]()
        self._now = 0.0
        clocks = Clocks({name: camera.offset for name, camera in cameras.items()})
        periods = {name: camera.period for name, camera in cameras.items()}
        self.synchroniser = Synchroniser[BagImage](list(cameras), PATIENCE_S, clocks, periods)

    @property
    def held_bytes(self) -> int:
        return sum(len(own.item.image.data) for feed in self.synchroniser.feeds.values() for own in feed.queue)

    def frames(self) -> Iterator[Frame[BagImage]]:
        while True:
            frame = self.synchroniser.pop(self._now)
            if not frame and not self._read():
                frame = self.synchroniser.pop(inf)
                if not frame:
                    return
            if frame:
                yield frame

    def pose(self, frame: str, world: str, image: Stamped[BagImage]) -> Array:
        """T_frame_world at the image's stamp."""
        while True:
            try:
                return self._tree.lookup(frame, world, image.stamp)
            except HmrError as error:
                if self._now - image.arrival > PATIENCE_S or not self._read():
                    raise NoTransform(f"/tf has no transform to `{world}` at their stamps") from error

    def depth(self, camera: BagCamera, image: Stamped[BagImage], size: tuple[int, int]) -> Depth | None:
        if not camera.depth_topic:
            return None
        stream, wire = self._depths[camera.depth_topic][0], image.item.image
        while not stream.has_reached(wire) and self._now - image.arrival < DEPTH_PATIENCE_S and self._read():
            pass
        try:
            if not (depth := stream.depth_of(wire, size)):
                raise HmrError("it has nothing for some of the images")
        except HmrError as error:
            self._files.warn(f"Going on without depth from {camera.depth_topic} where it cannot be used: {error}.")
            return None
        return depth

    def _read(self) -> bool:
        """Reads one more message, unless the bag has ended or too many images wait."""
        message = next(self._messages, None) if self.held_bytes <= MOST_HELD_BYTES else None
        if message is None:
            return False
        self._now = message.arrival
        try:
            if message.topic in self._cameras:
                self._add(self._cameras[message.topic], message)
            elif message.topic in self._depths:
                stream, compressed = self._depths[message.topic]
                stream.add(WireImage.read(message.data, compressed, self._files.ros1))
            elif message.topic == TF:
                self._tree.add(self._files.parsed(message, TF_MESSAGE), static=False)
            elif has_lens(info := self._files.parsed(message, CAMERA_INFO), rectified=True):
                self._infos[message.topic] = info
        except HmrError as error:
            self._files.warn(f"{error} Going on without that message.")
        return True

    def _add(self, camera: BagCamera, message: Message) -> None:
        self._counts[camera.name] += 1
        stamp, image = camera.image(self._files, message)
        self.synchroniser.add(camera.name, stamp, message.arrival, BagImage(image, self._infos[camera.info_topic]))
        if self._counts[camera.name] >= camera.images:
            self.synchroniser.end(camera.name)


class NoTransform(HmrError):
    """An image is left out for want of a transform."""
