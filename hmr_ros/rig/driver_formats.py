"""What drivers publish: CameraInfo's fields, and images as they come off the wire."""

import struct
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.data.limits import LONGEST_SIDE_PX
from hmr_ros.data.views import Image
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Lens
from hmr_ros.geometry.transforms import rigid
from hmr_ros.rig.calibration import checked_lens

ORDERS = {"rgb8": "rgb", "bgr8": "bgr", "rgba8": "rgba", "bgra8": "bgra", "8uc3": "bgr"}
GREY = {"mono8": 1, "8uc1": 1, "mono16": 2}  # Bytes in a pixel.
YUV422 = {"yuv422": "uyvy", "uyvy": "uyvy", "yuv422_yuy2": "yuyv", "yuyv": "yuyv"}
# OpenCV names a pattern by its second row's second and third pixels.
BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
MOSAICS = {f"bayer_{pattern}{bits}": bits // 8 for pattern in BAYER for bits in (8, 16)}
PIXEL_BYTES = {name: len(order) for name, order in ORDERS.items()} | GREY | dict.fromkeys(YUV422, 2) | MOSAICS
JPEG_START, JPEG_END = b"\xff\xd8", b"\xff\xd9"


def lens_of(info: Any, rectified: bool) -> tuple[Lens, Array]:
    """From a CameraInfo: the lens of the published image, and T_camera_frame for the header's frame."""
    T_camera_frame = np.eye(4)
    try:
        if not info.k[0]:
            raise ValueError("it is all zero, as for a camera that is not calibrated")
        size = info.width, info.height
        if rectified:
            projection, turn = np.reshape(info.p, (3, 4)), np.reshape(info.r, (3, 3))
            lens = checked_lens(size, projection[:, :3], np.zeros(0), "plumb_bob")
            # A stereo pair's second camera gives its baseline in P, unless it has a frame of its own.
            baseline = np.linalg.solve(lens.matrix, projection[:, 3]) * ("right" not in info.header.frame_id)
            T_camera_frame = rigid(turn if turn.any() else np.eye(3), baseline)
            if not np.isfinite(T_camera_frame).all():
                raise ValueError("its R or P holds NaN")
        else:
            lens = checked_lens(
                size, np.reshape(info.k, (3, 3)), np.array(info.d), info.distortion_model or "plumb_bob"
            )
    except ValueError as error:
        raise HmrError(f"{error}. Calibrate the camera, or give a calibration file") from error
    if info.roi.width and info.roi.height:
        lens = lens.cropped((info.roi.width, info.roi.height), info.roi.x_offset, info.roi.y_offset)
    across, down = max(info.binning_x, 1), max(info.binning_y, 1)
    size = max(lens.size[0] // across, 1), max(lens.size[1] // down, 1)
    return lens.cropped((size[0] * across, size[1] * down)).scaled(size), T_camera_frame


def lens_key(info: Any) -> object:
    """Equal for two CameraInfos that give the same lens."""
    numbers = np.concatenate([info.k, info.d, info.r, info.p]).tobytes()
    return numbers, info.width, info.height, info.roi, info.binning_x, info.binning_y, info.distortion_model


class _Cdr:
    """Reads a serialised message in place. Deserialising would copy every pixel, twice.

    ROS 1 pads nothing, and has a sequence number where ROS 2 says its byte order.
    """

    def __init__(self, data: bytes, ros1: bool) -> None:
        self._data, self._order, self._at = memoryview(data)[4:], "<" if ros1 or data[1] & 1 else ">", 0
        self._padded = not ros1

    def number(self, kind: str = "I") -> int:
        size = struct.calcsize(kind)
        self._at += -self._at % size * self._padded + size
        return int(struct.unpack_from(self._order + kind, self._data, self._at - size)[0])

    def block(self) -> memoryview:
        size = self.number()
        self._at += size
        return self._data[self._at - size : self._at]

    def text(self) -> str:
        return bytes(self.block()).rstrip(b"\0").decode(errors="replace")


@dataclass(frozen=True, eq=False)
class WireImage:
    """A sensor_msgs Image, or a CompressedImage, which has no `size`."""

    nanoseconds: int
    frame: str
    encoding: str
    data: memoryview
    size: tuple[int, int] | None = None
    step: int = 0
    big_endian: bool = False

    @classmethod
    def read(cls, serialised: bytes, compressed: bool, ros1: bool = False) -> "WireImage":
        try:
            return cls._read(_Cdr(serialised, ros1), compressed)
        except (struct.error, IndexError) as error:
            raise HmrError("a message is too short to be an image. Check the driver") from error

    @classmethod
    def _read(cls, cdr: _Cdr, compressed: bool) -> "WireImage":
        nanoseconds, frame = cdr.number("i") * 10**9 + cdr.number(), cdr.text()
        if compressed:
            return cls(nanoseconds, frame, cdr.text(), cdr.block())
        height, width, encoding, big_endian, step = (
            cdr.number(),
            cdr.number(),
            cdr.text(),
            cdr.number("B"),
            cdr.number(),
        )
        return cls(nanoseconds, frame, encoding, cdr.block(), (width, height), step, bool(big_endian))

    def decoded(self) -> Image:
        if self.size is None:
            return self._decompressed()
        (width, height), encoding = self.size, self.encoding.lower()
        if encoding not in PIXEL_BYTES:
            raise HmrError(f"its encoding is `{self.encoding}`. Have the driver send one of {', '.join(PIXEL_BYTES)}")
        if not 1 < min(self.size) <= max(self.size) <= LONGEST_SIDE_PX:
            raise HmrError(f"an image is {width} x {height}. A side may be 2 to {LONGEST_SIDE_PX} pixels")
        depth = PIXEL_BYTES[encoding]
        if self.step < width * depth or len(self.data) < self.step * height or (encoding in YUV422 and width % 2):
            raise HmrError(
                f"an image is truncated: {len(self.data)} bytes for {width} x {height} {encoding}. Check the driver"
            )
        pixels: Array = np.ndarray((height, width, depth), np.uint8, self.data, 0, (self.step, depth, 1))
        if encoding in ORDERS:
            return Image.packed(pixels, ORDERS[encoding])
        if encoding in YUV422:
            return Image.yuv422(pixels, YUV422[encoding])
        grey = pixels[..., 0]
        if depth == 2:  # Sensors fill 10 to 16 of the bits.
            wide = np.ndarray((height, width), ">u2" if self.big_endian else "<u2", self.data, 0, (self.step, 2))
            grey = (wide >> max(int(wide.max()).bit_length() + 1 & ~1, 10) - 8).astype(np.uint8)
        return Image.packed(grey if encoding in GREY else cv2.cvtColor(grey, BAYER[encoding[6:10]]))

    def _decompressed(self) -> Image:
        cut_short = self.data[:2] == JPEG_START and JPEG_END not in bytes(self.data).rstrip(b"\0")[-64:]
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
        try:
            pixels = None if cut_short else cv2.imdecode(np.frombuffer(self.data, np.uint8), flags)
        except cv2.error:  # Empty, or past OpenCV's limit on size.
            pixels = None
        if pixels is None:
            raise HmrError(
                f"a compressed image (`{self.encoding}`) is truncated, or is no JPEG or PNG. Check the driver"
            )
        return Image.packed(pixels, "bgr")
