"""Follows encoded crops' landmarks into later images, at a small part of the cost of encoding them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hmr_ros.data.views import Image
from hmr_ros.geometry import Array, Float
from hmr_ros.inference.threads import parallel_map
from hmr_ros.vision.resampling import PixelMap, grey_at

UNLIKE = 0.8  # A window that differs by this share of its contrast is trusted half.
SURPRISING_PX = 16  # So is a window that lies this far from where its velocity would have taken it.
LEAST_CONTRAST = 6  # Grey levels.
LONGEST_GUESS_S = 0.07  # A landmark's velocity is extrapolated for at most this long.
_WINDOW = np.arange(-4, 5, 2)


@dataclass(frozen=True, eq=False)
class Flow:
    shifts: Float[Array, "points 2"]  # Pixels of the crop.
    trust: Float[Array, " points"]  # From 0, for a point that is lost, to 1.

    @classmethod
    def still(cls, count: int) -> "Flow":
        return cls(np.zeros((count, 2)), np.ones(count))

    def __add__(self, later: "Flow") -> "Flow":
        return Flow(self.shifts + later.shifts, 1 / (1 / self.trust + 1 / later.trust - 1))


@dataclass(frozen=True, eq=False)
class Trail:
    """What is kept of a crop in order to follow it into the camera's next image."""

    pixel_map: PixelMap
    grey: Array  # The crop in the last image.
    velocities: Float[Array, "points 2"]  # Of the landmarks, in pixels a second.


def _lucas_kanade(trail: Trail, image: Image, start: Array, guess: Array) -> tuple[Array, ...]:
    grey = grey_at(image, trail.pixel_map)
    ends, found, errors = cv2.calcOpticalFlowPyrLK(
        trail.grey,
        grey,
        start,
        guess.copy(),
        winSize=(9, 9),
        maxLevel=1,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 0.05),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        minEigThreshold=1e-5,
    )
    return grey, ends, found, errors


def follow(
    trails: Sequence[Trail],
    images: Sequence[Image],
    points: Float[Array, "crops points 2"],
    elapsed: Float[Array, " crops"],
) -> list[tuple[Trail, Flow]]:
    """Follows each trail's points into its image. A point that is lost goes on at the velocity that it had."""
    start = points.astype(np.float32)
    guess = np.array([trail.velocities for trail in trails]) * np.minimum(elapsed, LONGEST_GUESS_S)[:, None, None]
    greys, *results = zip(*parallel_map(_lucas_kanade, trails, images, start, start + guess.astype("f4")), strict=True)
    ends, found, errors = map(np.array, results)

    x, y = np.moveaxis(start[..., None] + _WINDOW, -2, 0).astype(int)
    windows = y[..., None] * greys[0].shape[1] + x[..., None, :]
    samples = np.array([trail.grey.take(own, mode="clip") for trail, own in zip(trails, windows, strict=True)])
    unlike = np.where(found, errors, 255)[..., 0] / (samples.std((-1, -2), np.float32) + LEAST_CONTRAST)
    surprise = np.where(found, ends - start - guess, 0)
    doubt = (unlike / UNLIKE) ** 2 + (surprise * surprise).sum(-1) / SURPRISING_PX**2
    shifts = guess + surprise / (1 + doubt[..., None] ** 2)
    velocities = shifts / np.maximum(elapsed, 1e-3)[:, None, None]
    trust = 1 / (1 + doubt)
    return [
        (Trail(trail.pixel_map, greys[row], velocities[row]), Flow(shifts[row], trust[row]))
        for row, trail in enumerate(trails)
    ]
