"""Cuts patches out of an image as its decoder or driver left it. Only the patches are ever converted to RGB."""

import cv2
import numpy as np

from hmr_ros.data.views import Image
from hmr_ros.geometry import Array, Float

PixelMap = tuple[Array, Array]  # Where each pixel lies in the image, in the fixed point that `cv2.remap` works in.


def _pixel_map(knots: Array, spacing: int) -> PixelMap:
    dense = cv2.resize(knots.astype(np.float32), None, fx=spacing, fy=spacing)
    return cv2.convertMaps(dense[:, spacing:-spacing], np.empty(0), cv2.CV_16SC2)


def resample(image: Image, knots: Float[Array, "patches rows columns 2"], spacing: int) -> Array:
    """RGB bytes (patches, height, width, 3), which are black outside the image.

    The knots are grids of the image's pixels, which reach one knot past each edge of their patch.
    The patches are cut as one tall strip, so their number does not add to the number of calls.
    """
    strip = knots.reshape(-1, *knots.shape[2:])
    maps, black = {image.size[::-1]: _pixel_map(strip, spacing)}, image.black
    planes: list[Array] = []
    for plane in image.planes:
        count = plane.shape[2] if plane.ndim == 3 else 1
        border, black = black[:count], black[count:]
        if (shape := (plane.shape[0], plane.shape[1])) not in maps:  # Coarse colour stays coarse.
            maps[shape] = _pixel_map((strip + 0.5) * shape[::-1] / image.size - 0.5, spacing // 2)
        own = cv2.remap(plane, *maps[shape], cv2.INTER_LINEAR, borderValue=border)
        planes.append(cv2.resize(own, planes[0].shape[1::-1]) if planes else own)
    rgb = cv2.transform(cv2.merge(planes), image.colours)
    return rgb.reshape(len(knots), -1, *rgb.shape[1:])[:, spacing:-spacing]
