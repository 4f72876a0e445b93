"""Tells a camera that repeats one image from a camera that watches a still scene."""

from collections import deque
from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from hmr_ros.data.views import CHANGE
from hmr_ros.geometry import Array

NOISY_SHARE = 0.25  # A sensor's noise changes at least this share of the samples in every image.
LIVELY_IMAGES = 5  # Noise or motion counts once it has lasted for this many images in a row.
REPEATS = 3  # A driver may repeat an image fewer times than this to keep up its rate.
STEADY = 2  # Steady motion changes no more than this many times as many samples in one image as in another.


def _moved(before: Array, after: Array) -> int:
    return int(np.count_nonzero(cv2.absdiff(before, after) > CHANGE))


class FreezeDetector:
    """Repeated images alone are no fault, since a codec gives them for any still scene.

    But a scene comes to rest gradually, and a codec's noise fades out. So a camera is frozen if its noise stops dead,
    or if steady motion stops dead in it and goes on in most of the other cameras that showed motion.
    """

    def __init__(self) -> None:
        self._recent: deque[Array] = deque(maxlen=LIVELY_IMAGES + 1)  # The last thumbnails in a row that all differ.
        self._repeats = 0
        self._noisy_images = 0
        self._has_noise = False
        self._frozen = False

    def add(self, thumbnail: Array) -> None:
        if not self._recent or self._recent[-1].shape != thumbnail.shape:
            self._recent.clear()
            self._recent.append(thumbnail)
            self._repeats = 0
            self._frozen = False
            return
        last = self._recent[-1]
        differing = np.count_nonzero(last != thumbnail)
        if not differing:
            self._repeats += 1
            self._noisy_images = 0
            return
        noisy = bool(differing > NOISY_SHARE * thumbnail.size)
        self._noisy_images = self._noisy_images + 1 if noisy else 0
        self._has_noise = noisy and (self._has_noise or self._noisy_images >= LIVELY_IMAGES)
        if self._frozen and (noisy or _moved(last, thumbnail)):
            self._frozen = False
        if self._repeats:
            self._recent.clear()
        self._recent.append(thumbnail)
        self._repeats = 0

    def frozen(self, others: Sequence["FreezeDetector"]) -> bool:
        """`others` are the other cameras of the frame, whose images have been added too."""
        if self._repeats == REPEATS and not self._frozen:
            self._frozen = self._has_noise or self._stopped_alone(others)
        return self._frozen

    def _motion(self) -> list[int]:
        """How many samples moved in each of its last images that differed, or nothing unless some did in all."""
        counts = [_moved(before, after) for before, after in pairwise(self._recent)]
        return counts if len(counts) == LIVELY_IMAGES and all(counts) else []

    def _stopped_alone(self, others: Sequence["FreezeDetector"]) -> bool:
        own = self._motion()
        if not own or max(own) > STEADY * min(own):
            return False
        moving = [other for other in others if other._repeats <= REPEATS and other._motion()]
        return sum(not other._repeats for other in moving) > len(moving) / 2  # Cameras on one hub fail together.
