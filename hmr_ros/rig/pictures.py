"""Compressed pictures, from files or messages. A few kilobytes can unpack to gigabytes, so the header is read first."""

import errno
import struct

import av
import cv2
import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.data.limits import LONGEST_SIDE_PX
from hmr_ros.geometry import Array

PNG_START, JPEG_START, JPEG_END = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"\xff\xd8\xff", b"\xff\xd9"
# FFmpeg's decoder for each of the other formats, by its first bytes.
DECODERS = {
    JPEG_START: "mjpeg",
    b"BM": "bmp",
    b"II": "tiff",
    b"MM": "tiff",
    b"RIFF": "webp",
    b"P5": "pgm",
    b"P6": "ppm",
}
UNREADABLE = "is truncated, or is no JPEG, PNG, BMP, TIFF, WebP, PGM or PPM"


class TooLarge(HmrError):
    """The picture is past the limit on size."""


def _longest_side(content: bytes) -> float:
    """By the header. It is 0 if that cannot be read, and infinite if FFmpeg refuses so many pixels."""
    if content.startswith(PNG_START):  # FFmpeg would unpack the pixels too.
        return int(max(struct.unpack_from(">II", content[:24].ljust(24, b"\0"), len(PNG_START))))
    name = next((name for start, name in DECODERS.items() if content.startswith(start)), None)
    if name is None:
        return 0
    decoder = av.CodecContext.create(name, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    decoder.thread_count = 1
    decoder.options = {"skip_frame": "all", "max_pixels": str(LONGEST_SIDE_PX**2)}
    try:
        decoder.decode(av.Packet(content))
    except av.FFmpegError as error:
        if error.errno == errno.EINVAL and not decoder.width:
            return np.inf
    return max(decoder.width, decoder.height)


def _unfinished(content: bytes) -> bool:
    """Some builds of OpenCV would fill in the rest of a JPEG.

    Its end need not come last, since phones append data. A thumbnail in it has a start and an end of its own.
    """
    if not content.startswith(JPEG_START) or content.endswith(JPEG_END):
        return False
    return content.count(JPEG_END) < content.count(JPEG_START)


def decode_picture(content: bytes, *, upright: bool = False, deep: bool = False) -> Array:
    """The pixels (H, W, 3) as BGR bytes. An error's words follow the picture's name, as in "a.png is truncated".

    With `upright`, they are turned as EXIF says. With `deep`, those of a 16-bit picture are uint16.
    """
    side = _longest_side(content)
    if side > LONGEST_SIDE_PX:
        raise TooLarge(f"has a side of more than {LONGEST_SIDE_PX} pixels")
    if not side or _unfinished(content):
        raise HmrError(UNREADABLE)
    flags = cv2.IMREAD_COLOR | (0 if upright else cv2.IMREAD_IGNORE_ORIENTATION) | (cv2.IMREAD_ANYDEPTH if deep else 0)
    try:
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    except cv2.error as error:
        raise HmrError(UNREADABLE) from error
    if pixels is None:
        raise HmrError(UNREADABLE)
    if pixels.dtype not in (np.uint8, np.uint16):
        raise HmrError(f"has pixels of {pixels.dtype}, and not of 8 or 16 unsigned bits")
    return pixels
