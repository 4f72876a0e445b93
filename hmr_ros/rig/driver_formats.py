"""Images as they come off the wire."""

import struct
from dataclasses import dataclass

from hmr_ros.data.errors import HmrError
from hmr_ros.data.views import Image
from hmr_ros.rig.encodings import Sensor, unpacked
from hmr_ros.rig.pictures import decode_picture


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

    def decoded(self, sensor: Sensor | None = None) -> Image:
        """A camera's images share one `sensor`."""
        sensor = sensor or Sensor()
        if self.size:
            return unpacked(self.data, self.encoding, self.size, self.step, self.big_endian, sensor)
        try:
            pixels = decode_picture(bytes(self.data), deep=True)
        except HmrError as error:
            raise HmrError(f"a compressed image (`{self.encoding}`) {error}. Check the driver") from error
        return Image.packed(pixels if pixels.itemsize == 1 else sensor.in_bytes(pixels), "bgr")
