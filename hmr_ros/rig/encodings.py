"""The encodings of a sensor_msgs Image."""

from collections import deque

import cv2
import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.data.limits import LONGEST_SIDE_PX
from hmr_ros.data.views import Image
from hmr_ros.geometry import Array

# Each packed encoding's channels, and the bytes in one. OpenCV's own types have its order of the colours.
PACKED = {f"{order}{bits}": (order, bits // 8) for order in ("rgb", "bgr", "rgba", "bgra") for bits in (8, 16)}
PACKED |= {f"{bits}uc{len(order)}": (order, bits // 8) for order in ("bgr", "bgra") for bits in (8, 16)}
PACKED |= {"mono8": ("y", 1), "8uc1": ("y", 1), "mono16": ("y", 2)}
# OpenCV names a pattern by its second row's second and third pixels.
BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
PACKED |= {f"bayer_{pattern}{bits}": ("y", bits // 8) for pattern in BAYER for bits in (8, 16)}
YUV422 = {"yuv422": "uyvy", "uyvy": "uyvy", "yuv422_yuy2": "yuyv", "yuyv": "yuyv", "yuy2": "yuyv"}
# A plane of luma, then one of pairs: their order, and how many pixels share a pair each way.
SEMI_PLANAR = {"nv12": ("uv", 2), "nv21": ("vu", 2), "nv24": ("uv", 1)}
KNOWN = [*PACKED, *YUV422, *SEMI_PLANAR]

BRIGHTEST_SHARE = 0.005  # Of the pixels. These may be glints, or stuck, and do not set the scale.
REMEMBERED_IMAGES = 300


class Sensor:
    """Finds how many of 16 bits a camera fills. It is the most of late, so that the brightness holds steady."""

    def __init__(self) -> None:
        self._bits = deque[int](maxlen=REMEMBERED_IMAGES)

    def in_bytes(self, words: Array) -> Array:
        samples = words[::7, ::7]
        bright = int(np.quantile(samples, 1 - BRIGHTEST_SHARE))
        shifted_up = np.mean(samples & 15 == 0) > 1 - BRIGHTEST_SHARE and bright > 0  # Its low bits are padding.
        self._bits.append(16 if shifted_up else max(bright.bit_length() + 1 & ~1, 10))
        return cv2.convertScaleAbs(words.astype(np.uint16, copy=False), alpha=2.0 ** (8 - max(self._bits)))


def _is_jpeg(data: memoryview) -> bool:
    """By its first marker, and those of its tables and its scan."""
    start = bytes(data[:4096]) if data[:3] == b"\xff\xd8\xff" else b""
    return b"\xff\xdb" in start and b"\xff\xda" in start


def unpacked(data: memoryview, name: str, size: tuple[int, int], step: int, big_endian: bool, sensor: Sensor) -> Image:
    (width, height), encoding = size, name.lower()
    if _is_jpeg(data):
        raise HmrError(
            f"its images are labelled `{name}`, but hold JPEG, as usb_cam's `raw_mjpeg` makes them. Have the driver "
            "decode them, as `mjpeg2rgb` does, or send a CompressedImage"
        )
    if encoding not in KNOWN:
        raise HmrError(f"its encoding is `{name}`. Have the driver send one of {', '.join(KNOWN)}")
    if not 1 < min(size) <= max(size) <= LONGEST_SIDE_PX:
        raise HmrError(f"an image is {width} x {height}. A side may be 2 to {LONGEST_SIDE_PX} pixels")

    def plane(shape: tuple[int, int, int], row_bytes: int, start: int = 0, item_bytes: int = 1) -> Array:
        if row_bytes < shape[1] * shape[2] * item_bytes or len(data) < start + row_bytes * shape[0]:
            raise HmrError(f"an image is truncated: {len(data)} bytes for {width} x {height} {name}. Check the driver")
        kind = f"{'>' if big_endian else '<'}u{item_bytes}"
        return np.ndarray(shape, kind, data, start, (row_bytes, shape[2] * item_bytes, item_bytes))

    if encoding in YUV422:
        return Image.yuv422(plane((height, width + width % 2, 2), step), YUV422[encoding])
    if encoding in SEMI_PLANAR:
        order, shared = SEMI_PLANAR[encoding]
        step = width if len(data) == step * height else step  # Some drivers count both planes into the step.
        pairs = plane((height // shared, width // shared, 2), 2 * step // shared, step * height)
        return Image.semi_planar(plane((height, width, 1), step)[..., 0], pairs, order)
    order, item_bytes = PACKED[encoding]
    pixels = plane((height, width, len(order)), step, item_bytes=item_bytes)
    pixels = pixels[..., 0] if order == "y" else pixels
    pixels = sensor.in_bytes(pixels) if item_bytes == 2 else pixels
    if encoding.startswith("bayer"):
        return Image.packed(cv2.cvtColor(pixels, BAYER[encoding[6:10]]))
    return Image.packed(pixels, order)
