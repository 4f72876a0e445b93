"""What goes in: one camera's image at one time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Protocol

import cv2
import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.data.limits import LONGEST_SIDE_PX, MOST_CAMERAS
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera

THUMBNAIL_PX = 160
CHANGE = 14  # Grey levels. Less than this is noise, or a codec's doing.
LONGEST_DEPTH_LAG_S = 0.04  # Depth from further off in time would pull a moving body.
FARTHEST_DEPTH_M = 20


@dataclass(frozen=True, eq=False)
class Image:
    """Bytes as a decoder or a driver left them: only the crops are ever converted.

    `planes` are (H, W) or (H, W, C), the first of the image's full size. `colours` (3, N + 1)
    takes their N channels, and a 1, to red, green and blue.
    """

    planes: tuple[Array, ...]
    colours: Array

    @property
    def size(self) -> tuple[int, int]:
        return self.planes[0].shape[1], self.planes[0].shape[0]

    @property
    def grey(self) -> Array:
        """Luma or green, without a copy."""
        first = self.planes[0]
        return first if first.ndim == 2 else first[..., self.colours[1, : first.shape[2]].argmax()]

    @property
    def black(self) -> list[float]:
        """In its own channels."""
        return _black(self.colours.tobytes())

    @cached_property
    def thumbnail(self) -> Array:
        stride = max(max(self.size) // THUMBNAIL_PX, 1)
        rows = self.planes[0][stride // 2 :: stride].copy()  # Whole rows come out of memory twice as fast as samples.
        return Image((rows,), self.colours).grey[:, stride // 2 :: stride].astype(np.int16)

    def rgb(self, size: tuple[int, int]) -> Array:
        """The whole image as RGB bytes of this size, for looking at."""
        planes = [cv2.resize(plane, size) for plane in self.planes]
        return cv2.transform(cv2.merge(planes), self.colours)

    @classmethod
    def packed(cls, pixels: Array, order: str = "rgb") -> "Image":
        """From bytes (H, W, C) in an order such as "rgb" or "bgra", or grey ones (H, W)."""
        if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((), (len(order),)) or pixels.ndim < 2:
            raise HmrError(
                f"An image of {pixels.dtype} {pixels.shape} is not {order}. Pass uint8 (height, width, {len(order)})."
            )
        order = order if pixels.ndim == 3 else "y"
        return cls((pixels,), np.array([[name in (colour, "y") for name in f"{order}1"] for colour in "rgb"], float))

    @classmethod
    def yuv(cls, y: Array, u: Array, v: Array, *, full_range: bool = False, bt709: bool = False) -> "Image":
        return cls((y, u, v), _from_yuv(full_range, bt709))

    @classmethod
    def semi_planar(cls, y: Array, pairs: Array, order: str) -> "Image":
        """From luma (H, W) and bytes (rows, columns, 2) in the order "uv" or "vu"."""
        return cls((y, pairs), _from_yuv(False, False)[:, [0, 1 + order.index("u"), 1 + order.index("v"), 3]])

    @classmethod
    def yuv422(cls, pixels: Array, order: str) -> "Image":
        """From bytes (H, W, 2) in the order "uyvy" or "yuyv", read once as luma and once as pairs."""
        colours = np.zeros((3, 7))
        colours[:, [order.index("y"), 2 + order.index("u"), 2 + order.index("v"), 6]] = _from_yuv(False, False)
        return cls((pixels, pixels.reshape(len(pixels), -1, 4)), colours)


@cache
def _black(colours: bytes) -> list[float]:
    matrix = np.frombuffer(colours).reshape(3, -1)
    return list(np.linalg.lstsq(matrix[:, :-1], -matrix[:, -1], rcond=None)[0].round().tolist())


@cache
def _from_yuv(full_range: bool, bt709: bool) -> Array:
    red, blue = (0.2126, 0.0722) if bt709 else (0.299, 0.114)
    luma = np.array([red, 1 - red - blue, blue])
    encode = np.array([luma, (np.eye(3)[2] - luma) / (2 - 2 * blue), (np.eye(3)[0] - luma) / (2 - 2 * red)])
    decode = np.linalg.inv(encode) * (1 if full_range else 255 / np.array([219, 224, 224]))
    return np.c_[decode, -decode @ [0 if full_range else 16, 128, 128]]


@dataclass(frozen=True, eq=False)
class Depth:
    """Along the optical axis, and aligned with an image: uint16 millimetres, or metres. Zero and NaN are holes."""

    pixels: Array  # (H, W). It may be coarser than the image.
    lag: float = 0  # Seconds by which it was taken after the image.

    def checked(self, size: tuple[int, int]) -> "Depth":
        if self.pixels.ndim != 2 or not (self.pixels.dtype.kind == "f" or self.pixels.dtype.str[1:] == "u2"):
            raise HmrError(
                f"the depth is {self.pixels.dtype} {self.pixels.shape}, and not 16-bit millimetres or floats in metres"
            )
        height, width = self.pixels.shape
        if abs(width * size[1] / (height * size[0]) - 1) > 0.02:
            raise HmrError(
                f"the depth is {width} x {height}, so it is not aligned with an image of {size[0]} x {size[1]}"
            )
        return self

    def at(self, pixels: Array, size: tuple[int, int]) -> Array:
        """Metres at these pixels (..., 2) of an image of this size, and NaN where there are none."""
        cells = (pixels + 0.5) / size * self.pixels.shape[::-1]
        inside = np.asarray(((cells >= 0) & (cells < self.pixels.shape[::-1])).all(-1))
        columns, rows = np.moveaxis(np.where(inside[..., None], cells, 0).astype(int), -1, 0)
        metres = self.pixels[rows, columns] * (1.0 if self.pixels.dtype.kind == "f" else 0.001)
        return np.where(inside & (metres > 0) & (metres < FARTHEST_DEPTH_M), metres, np.nan)


def elapsed_s(earlier: float, later: float) -> float:
    """To 10 microseconds. Stamps since 1970 round differently from those since 0, and tracking would amplify that."""
    return round(later - earlier, 5)


class BaseView(Protocol):
    """What every kind of view has."""

    @property
    def camera(self) -> Camera: ...
    @property
    def stamp(self) -> float: ...
    @property
    def period(self) -> float: ...


@dataclass(frozen=True, eq=False)
class View:
    camera: Camera
    image: Image
    stamp: float  # Seconds.
    period: float = 0  # Seconds between the camera's images, dropped ones included. By default it is inferred.
    depth: Depth | None = None


@dataclass(frozen=True, eq=False)
class KeypointView:
    """Another detector's keypoints, in place of an image."""

    camera: Camera
    people: Array  # (N, 21, 3): x, y and a score from 0 to 1, for COCO's 17, the big toes and the heels.
    stamp: float
    period: float = 0


def period_of(views: Sequence[BaseView]) -> float:
    """The time between frames when none is dropped, which is the period of the fastest camera."""
    return min(view.period for view in views)


def check_views(views: Sequence[BaseView]) -> None:
    if not 0 < len(views) <= MOST_CAMERAS:
        raise HmrError(f"A frame has {len(views)} views. Give from 1 to {MOST_CAMERAS}.")
    if len({view.camera.name for view in views}) < len(views) or len({type(view) for view in views}) > 1:
        raise HmrError("A frame's views must be of different cameras, and all images or all keypoints.")
    for view in views:
        name, size = view.camera.name, view.camera.lens.size
        if not np.isfinite(view.stamp) or not 0 <= view.period < np.inf:
            raise HmrError(f"The view of {name} has the stamp {view.stamp} and the period {view.period}. Give seconds.")
        if isinstance(view, View) and view.image.size != size:
            raise HmrError(f"The image of {name} is {view.image.size}, but its lens is for {size}. See `fitted`.")
        if isinstance(view, View) and view.depth:
            view.depth.checked(size)
        if max(size) > LONGEST_SIDE_PX:
            raise HmrError(f"The images of {name} are {size}. Scale them to at most {LONGEST_SIDE_PX} pixels a side.")
