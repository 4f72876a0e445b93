"""Encoded crops of one person, and how well a body agrees with them."""

import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from hmr_ros.body.landmarks import COCO
from hmr_ros.data.views import View
from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import unit
from hmr_ros.inference.threads import background
from hmr_ros.paff.feedback import Round, unswapped
from hmr_ros.tracking.matching import WEIGHTS, Sighted
from hmr_ros.vision.crops import Crops, cut
from hmr_ros.vision.encoder import PEAK, PEAK_SCORE, Encoded, Encoder, sigmoid

KEYPOINTS = slice(len(COCO))
FEWEST_INSIDE = 5  # A face and shoulders alone count as a person who is partly shown.
MOST_WORKERS = 8
NEAR_M = 0.12  # A peak this far from its keypoint counts as half agreeing.


@cache
def workers() -> ThreadPoolExecutor:
    return background(min(os.cpu_count() or 1, MOST_WORKERS))


@dataclass(frozen=True, eq=False)
class Look:
    """At one person in one view."""

    view: View
    crop: Crops  # (1,)
    pixels: Array
    encoded: Encoded  # (1, ...)

    @classmethod
    def start(cls, encoder: Encoder, view: View, crop: Crops) -> "Future[Look]":
        def take() -> Look:
            pixels = cut(view.image, view.camera, crop[0])
            return cls(view, crop, pixels, encoder(pixels[None]))

        return workers().submit(take)

    @property
    def presence(self) -> float:
        return float(self.encoded.presence[0])

    @cached_property
    def rays(self) -> Array:
        """(17, 3): to the keypoints' peaks."""
        return unit(self.crop.rays(self.encoded.landmarks[:, KEYPOINTS, PEAK])[0])

    @cached_property
    def scores(self) -> Array:
        inside = self.view.camera.sees(self.view.camera.centre + self.rays)
        return sigmoid(2 * self.encoded.landmarks[0, KEYPOINTS, PEAK_SCORE]) * inside


def sighted(looks: Sequence[Look]) -> Sighted:
    views = np.unique([look.view.camera.name for look in looks], return_inverse=True)[1]
    parts = ([look.view.camera.centre, look.rays, look.scores] for look in looks)
    return Sighted(views, *map(np.array, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Agreement:
    """Each (V,)."""

    support: Array  # How many sure peaks lie on the body's keypoints.
    share: Array  # The same, over the number of sure peaks.
    shown: Array  # The same, over the number of keypoints in the image.
    swapped: Array
    error: Array  # The median distance, as a tangent.

    @classmethod
    def between(cls, looks: Sequence[Look], now: Round) -> "Agreement":
        landmarks = np.concatenate([look.encoded.landmarks for look in looks])
        landmarks[:, KEYPOINTS, -1] = [look.scores for look in looks]  # So that they are swapped along.
        landmarks, swapped = unswapped(landmarks, now.pixels)
        errors = (
            np.linalg.norm(landmarks[:, KEYPOINTS, PEAK] - now.pixels[:, KEYPOINTS], axis=-1) / now.crops.focal[:, None]
        )
        weights = landmarks[:, KEYPOINTS, -1] * WEIGHTS
        support = (weights / (1 + (errors * now.depth[:, 0] / NEAR_M) ** 4)).sum(1)
        order = np.argsort(errors, 1)
        halfway = (np.take_along_axis(weights, order, 1).cumsum(1) >= weights.sum(1, keepdims=True) / 2).argmax(1)
        inside = np.array([look.view.camera.sees(now.body.points[KEYPOINTS]) for look in looks]) @ WEIGHTS
        shown = support / np.maximum(inside if now.given.calibrated else weights.astype(bool) @ WEIGHTS, FEWEST_INSIDE)
        return cls(
            support,
            support / (weights.sum(1) + 1e-9),
            shown,
            swapped,
            np.sort(errors, 1)[np.arange(len(looks)), halfway],
        )
