"""Cuts patches out of an image as its decoder or driver left it. Only the patches are ever converted to RGB."""

from dataclasses import dataclass

import cv2
import numpy as np

from hmr_ros.data.views import Image
from hmr_ros.geometry import Array, Float

PixelMap = tuple[Array, Array]  # Where each pixel lies in the image, in the fixed point that `cv2.remap` works in.


@dataclass(frozen=True, eq=False)
class Patches:
    """Each is (patches, height, width, ...), and black outside the image."""

    rgb: Array
    grey: Array  # Luma or green.
    pixel_maps: PixelMap


def _pixel_map(knots: Array, spacing: int) -> PixelMap:
    dense = cv2.resize(knots.astype(np.float32), None, fx=spacing, fy=spacing)
    return cv2.convertMaps(dense[:, spacing:-spacing], np.empty(0), cv2.CV_16SC2)


def resample(image: Image, knots: Float[Array, "patches rows columns 2"], spacing: int) -> Patches:
    """From the image's pixels at grids of knots, which reach one knot past each edge of their patch.

    The patches are cut as one tall strip, so their number does not add to the number of calls.
    """
    strip = knots.reshape(-1, *knots.shape[2:])
    full = _pixel_map(strip, spacing)
    maps, black = {image.size[::-1]: full}, image.black
    planes: list[Array] = []
    for plane in image.planes:
        count = plane.shape[2] if plane.ndim == 3 else 1
        border, black = black[:count], black[count:]
        if (shape := (plane.shape[0], plane.shape[1])) not in maps:  # Coarse colour stays coarse.
            maps[shape] = _pixel_map((strip + 0.5) * shape[::-1] / image.size - 0.5, spacing // 2)
        own = cv2.remap(plane, *maps[shape], cv2.INTER_LINEAR, borderValue=border)
        planes.append(cv2.resize(own, planes[0].shape[1::-1]) if planes else own)
    rgb = cv2.transform(cv2.merge(planes), image.colours)

    def apart(values: Array) -> Array:
        return values.reshape(len(knots), -1, *values.shape[1:])[:, spacing:-spacing]

    return Patches(apart(rgb), apart(Image((planes[0],), image.colours).grey), (apart(full[0]), apart(full[1])))


def grey_at(image: Image, pixel_map: PixelMap) -> Array:
    return np.ascontiguousarray(Image((cv2.remap(image.planes[0], *pixel_map, cv2.INTER_LINEAR),), image.colours).grey)
