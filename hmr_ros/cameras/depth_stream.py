"""Pairs a camera's depth messages with its colour images, live and in bags."""

import struct
from collections import deque

import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.data.views import LONGEST_DEPTH_LAG_S, Depth
from hmr_ros.geometry import Array
from hmr_ros.rig.driver_formats import WireImage
from hmr_ros.rig.pictures import decode_picture

KINDS = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}
KEPT = 32  # Messages.
SAME_TIME_S = 0.017  # Half a period at 30 Hz. No later message can be nearer to the image.
HEADER = struct.Struct("<iff")  # image_transport's compressedDepth: a format, and two constants of the inverse depth.


def _decompressed(message: WireImage) -> Array:
    content, kind = bytes(message.data), message.encoding.lower()
    if "rvl" in kind:
        raise HmrError("it is compressed as RVL. Set the transport's format to png")
    try:
        pixels = decode_picture(content[HEADER.size :] if "compresseddepth" in kind else content, deep=True)[..., 0]
    except HmrError as error:
        raise HmrError(f"an image {error}") from error
    if pixels.dtype != np.uint16:
        raise HmrError("it is compressed to 8 bits, which loses the depth. Use its compressedDepth topic")
    if not kind.startswith("32fc1") or "compresseddepth" not in kind:
        return pixels
    _, factor, offset = HEADER.unpack_from(content)
    return np.where(pixels > 0, factor / (pixels - np.float32(offset)).clip(1e-6), 0)


def _pixels(message: WireImage) -> Array:
    if message.size is None:
        return _decompressed(message)
    if (kind := KINDS.get(message.encoding.lower())) is None:
        raise HmrError(f"its encoding is `{message.encoding}`, and not 16UC1 or 32FC1")
    (width, height), dtype = message.size, np.dtype((">" if message.big_endian else "<") + kind)
    if not 0 < width * dtype.itemsize <= message.step or not 0 < message.step * height <= len(message.data):
        raise HmrError("an image is truncated")
    return np.ndarray((height, width), dtype, message.data, 0, (message.step, dtype.itemsize))


class DepthStream:
    def __init__(self) -> None:
        self._messages = deque[WireImage](maxlen=KEPT)

    def add(self, message: WireImage) -> None:
        self._messages.append(message)

    def has_reached(self, image: WireImage) -> bool:
        return bool(self._messages) and self._messages[-1].nanoseconds > image.nanoseconds - SAME_TIME_S * 1e9

    def depth_of(self, image: WireImage, size: tuple[int, int]) -> Depth | None:
        """None if no message is near enough in time. It raises an HmrError for one that cannot be used."""
        nearest = min(list(self._messages), key=lambda own: abs(own.nanoseconds - image.nanoseconds), default=None)
        if nearest is None or abs(lag := (nearest.nanoseconds - image.nanoseconds) / 1e9) > LONGEST_DEPTH_LAG_S:
            return None
        if nearest.frame.lstrip("/") != image.frame.lstrip("/"):
            raise HmrError(
                f"its frame is `{nearest.frame}`, and the colour image's `{image.frame}`. Have the driver align the "
                "depth to the colour"
            )
        return Depth(_pixels(nearest), lag).checked(size)
