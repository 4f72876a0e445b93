"""Encoded crops of one person, and how well a body agrees with them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from hmr_ros.body.landmarks import COCO, LANDMARKS
from hmr_ros.body.pose import Pose
from hmr_ros.body.prior import ANYBODY, ShapePrior
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rotations import unit
from hmr_ros.paff.feedback import Round, unswapped
from hmr_ros.tracking.appearance import Colours
from hmr_ros.tracking.matching import WEIGHTS, Sighted
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.encoder import PEAK, PEAK_SCORE, Encoded, sigmoid
from hmr_ros.vision.flow import Flow, Trail

KEYPOINTS = slice(len(COCO))
FEWEST_INSIDE = 5  # A face and shoulders alone count as a person who is partly shown.
NEAR_M = 0.12  # A peak this far from its keypoint counts as half agreeing.
WORN_PX, MOST_LOST = 20, 0.55


@dataclass(frozen=True, eq=False)
class Look:
    """At one person in one view: encoded now, or encoded earlier and followed into this image."""

    camera: Camera
    stamp: float
    crop: Crops  # (1,)
    encoded: Encoded  # (1, ...)
    encoded_at: float
    colours: Colours
    flow: Flow = Flow.still(len(LANDMARKS))  # Since the encoding.
    trail: Trail | None = None  # What following it further takes. It stays with the camera.

    @property
    def followed(self) -> bool:
        return self.stamp != self.encoded_at

    def at(self, stamp: float) -> "Look":
        """The same by another clock."""
        return replace(self, stamp=stamp, encoded_at=stamp - (self.stamp - self.encoded_at))

    @property
    def presence(self) -> float:
        return float(self.encoded.presence[0])

    @cached_property
    def _change(self) -> Array:
        sure = sigmoid(self.encoded.landmarks[0, :, PEAK_SCORE]) + 1e-9
        return np.array([np.hypot(*self.flow.shifts.T) / WORN_PX, 1 - self.flow.trust]) @ sure / sure.sum()

    @property
    def worn(self) -> bool:
        """The landmarks have moved so far, or so many are lost, that another encoding is due."""
        return bool(self._change.sum() > 1) or self.lost

    @property
    def lost(self) -> bool:
        """The pixels no longer bear out what was encoded."""
        return bool(self._change[1] > MOST_LOST)

    @cached_property
    def rays(self) -> Array:
        """(17, 3): to the keypoints' peaks."""
        return unit(self.crop.rays(self.encoded.landmarks[:, KEYPOINTS, PEAK] + self.flow.shifts[KEYPOINTS])[0])

    @cached_property
    def scores(self) -> Array:
        inside = self.camera.sees(self.camera.centre + self.rays)
        return sigmoid(2 * self.encoded.landmarks[0, KEYPOINTS, PEAK_SCORE]) * inside


@dataclass(frozen=True, eq=False)
class Expectation:
    """What is known of a person before looking."""

    pose: Pose | None = None
    points: Array | None = None
    velocities: Array | None = None  # Of the points.
    shape: ShapePrior = ANYBODY
    others: Sequence[Array] = ()  # The other people's points.
    idle: dict[str, int] = field(default_factory=dict)  # Frames since each camera's turn; negative while it rests.
    elapsed: float = np.inf  # Seconds since the last frame in which the person may have moved.
    may_turn: bool = True  # Whether the views may turn the body right round.
    may_restart: bool = False  # Whether it is time to try all of PaFF on a fit that is only fair.


def sighted(looks: Sequence[Look]) -> Sighted:
    names = [look.camera.name for look in looks]
    parts = ([look.camera.centre, look.rays, look.scores] for look in looks)
    return Sighted(np.array([names.index(name) for name in names]), *map(np.array, zip(*parts, strict=True)))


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
        inside = np.array([look.camera.sees(now.body.points[KEYPOINTS]) for look in looks]) @ WEIGHTS
        shown = support / np.maximum(inside if now.priors.calibrated else weights.astype(bool) @ WEIGHTS, FEWEST_INSIDE)
        return cls(
            support,
            support / (weights.sum(1) + 1e-9),
            shown,
            swapped,
            np.sort(errors, 1)[np.arange(len(looks)), halfway],
        )
