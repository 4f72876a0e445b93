"""The printed marker: one ArUco square. Its origin is its middle, x points right, y up the page and z out of it."""

from functools import cache
from typing import Any

import cv2
import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array, Float

SIZE_M = 0.16  # Of the black square. It leaves a white margin of about one cell on A4.
CELLS = 6
NUMBER = 33  # In DICT_4X4_50, whose large cells can be read from farthest away.
CORNERS = np.array([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]]) / 2  # In sides, in the detector's order.


def _aruco() -> tuple[Any, Any]:
    """OpenCV's module, whose interface changed in 4.7, and the dictionary."""
    aruco = getattr(cv2, "aruco", None)
    if aruco is None:
        raise HmrError(
            f"OpenCV {cv2.__version__} was built without the marker detector. Install apt's python3-opencv, or "
            "opencv-python-headless 4.7 or later."
        )
    return aruco, aruco.getPredefinedDictionary(aruco.DICT_4X4_50)


@cache
def black_cells() -> Float[Array, "6 6"]:
    """1 where a cell is black, by rows from the top."""
    aruco, dictionary = _aruco()
    draw = aruco.generateImageMarker if hasattr(aruco, "ArucoDetector") else aruco.drawMarker
    return np.asarray(draw(dictionary, NUMBER, CELLS) == 0, float)


def detected(grey: Array) -> list[Float[Array, "4 2"]]:
    """The corners of each copy of the marker, to a pixel or two."""
    aruco, dictionary = _aruco()
    modern = hasattr(aruco, "ArucoDetector")
    parameters = aruco.DetectorParameters() if modern else aruco.DetectorParameters_create()
    parameters.minMarkerPerimeterRate = 8 * CELLS / max(grey.shape)  # Two pixels to a cell.
    parameters.polygonalApproxAccuracyRate = 0.05
    parameters.perspectiveRemovePixelPerCell = 8
    parameters.perspectiveRemoveIgnoredMarginPerCell = 0.3
    parameters.minMarkerDistanceRate = 0.02  # Or the sheet's outline is taken in place of the square's.
    if modern:
        corners, numbers, _ = aruco.ArucoDetector(dictionary, parameters).detectMarkers(grey)
    else:
        corners, numbers, _ = aruco.detectMarkers(grey, dictionary, parameters=parameters)
    return [own[0].astype(float) for index, own in enumerate(corners) if numbers[index] == NUMBER]
