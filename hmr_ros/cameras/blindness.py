"""Tells from one image whether its camera is dark, covered or fogged. Anything that is in view has edges."""

import cv2
import numpy as np

from hmr_ros.data.views import Image
from hmr_ros.geometry import Array

GRAIN = 3  # Grey levels. A sensor's grain stays below this in the mean of 16 samples.
UNLIT = 24  # Grey levels above black. An image that is darker on average may show nothing but its lamps.
LAMPS_SHARE = 0.05  # The edges of a sign or a few lamps fill less of an image than this.
SHARP = 0.07  # A sharp edge stands out from its neighbours by this share of the image's brightness.
STRAY_SAMPLES = 4  # A few hot pixels make this many samples look like edges.


def _halved(samples: Array) -> Array:
    """The mean of each two by two, which has half the grain."""
    height, width = (max(side // 2, 1) for side in samples.shape)
    return cv2.resize(samples[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)


def _edges(samples: Array, levels: float) -> Array:
    """Marks the samples that differ by more than `levels` from the mean around them. Smooth shading has none."""
    relief = cv2.absdiff(samples, cv2.blur(samples, (3, 3)))
    return cv2.threshold(relief, levels, 1, cv2.THRESH_BINARY)[1]


def _none(edges: Array) -> bool:
    return cv2.countNonZero(edges) <= STRAY_SAMPLES


def _only_lamps(samples: Array, edges: Array) -> bool:
    """Whether the edges are few, and all lie beside something that is much brighter than the rest."""
    beside_lamp = cv2.dilate(samples, np.ones((5, 5), np.uint8)) > cv2.mean(samples)[0] + UNLIT
    return cv2.countNonZero(edges) < LAMPS_SHARE * edges.size and _none(edges * ~beside_lamp)


def blindness(image: Image, still: bool = False) -> str:
    """Gives "black" if it shows nothing but grain, shading and lamps, "fogged" if nothing is sharp, or no word.

    A `still` was chosen by a photographer and may be dark or soft on purpose, so it fails only if it is blank.
    """
    fine = _halved(cv2.convertScaleAbs(image.thumbnail))
    broad = _halved(fine)
    edges = _edges(broad, GRAIN)
    if _none(edges):
        return "black"
    if still:
        return ""
    brightness = cv2.mean(broad)[0] - image.black[image.colours[1, :-1].argmax()]
    if brightness < UNLIT:
        return "black" if _only_lamps(broad, edges) else ""
    return "fogged" if _none(_edges(fine, SHARP * brightness)) else ""
