"""MediaPipe's hand network, on a virtual camera that looks at a hand with its fingers up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hmr_ros.body.hands import POINTS
from hmr_ros.data.views import View
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rotations import look_along, unit
from hmr_ros.geometry.transforms import rigid
from hmr_ros.inference.sessions import ImageSession
from hmr_ros.vision.crops import KNOT_PX, Crops
from hmr_ros.vision.pretrained import HAND_PX
from hmr_ros.vision.resampling import resample

OUTSIDE_PX = -1e6
# One knot past each edge, as `resample` asks.
_KNOTS = np.dstack(np.meshgrid(*[(np.arange(-1, HAND_PX // KNOT_PX + 1) + 0.5) * KNOT_PX - 0.5] * 2))


@dataclass(frozen=True, eq=False)
class Aim:
    """Where a hand should be, in the world."""

    side: int  # 0 is left, and 1 right.
    centre: Float[Array, " 3"]
    up: Float[Array, " 3"]
    width: float  # Of the crop, in metres at the centre.


@dataclass(frozen=True, eq=False)
class HandObservation:
    """One hand as one camera shows it."""

    camera: Camera
    rays: Float[Array, "21 3"]  # Unit directions in the world.
    relief: Float[Array, " 21"]  # How far behind the hand's middle each point lies, over the hand's distance.
    distance: float  # At which a hand of the usual size would look this large.
    confidence: float  # The probability that the crop shows a hand, and one of the side that was aimed at.

    def points(self, distance: float) -> Float[Array, "21 3"]:
        """In the world, if the hand's middle is this far from the camera."""
        return self.camera.centre + distance * (1 + self.relief[:, None]) * self.rays


def _crop(camera: Camera, aim: Aim) -> Crops:
    forward = aim.centre - camera.centre
    rotation = look_along(forward, aim.up)
    focal = HAND_PX * np.linalg.norm(forward) / aim.width
    return Crops(rigid(rotation, -rotation @ camera.centre), np.array(focal), np.full(2, (HAND_PX - 1) / 2))


def _cut(view: View, crop: Crops) -> Array:
    knots = view.camera.project(view.camera.centre + crop.rays(_KNOTS.reshape(-1, 2)))
    knots[np.isnan(knots)] = OUTSIDE_PX
    return resample(view.image, knots.clip(OUTSIDE_PX, -OUTSIDE_PX).reshape(1, *_KNOTS.shape), KNOT_PX)


def observe_hands(network: ImageSession, targets: Sequence[tuple[View, Aim]]) -> list[HandObservation]:
    """An observation for each target, whether or not a hand is there."""
    if not targets:
        return []
    crops = [_crop(view.camera, aim) for view, aim in targets]
    images = np.concatenate([_cut(view, crop) for (view, _), crop in zip(targets, crops, strict=True)])
    observations = []
    for (view, aim), crop, landmarks, world, presence, rightness in zip(targets, crops, *network(images), strict=True):
        pixels = landmarks.reshape(POINTS, 3)[:, :2] - 0.5  # MediaPipe counts from a pixel's corner.
        metres = world.reshape(POINTS, 3) - world.reshape(POINTS, 3).mean(0)
        spread_px = max(np.linalg.norm(pixels - pixels.mean(0)), 1)
        distance = float(crop.focal * max(np.linalg.norm(metres[:, :2]), 1e-3) / spread_px)
        rays = unit(crop.rays(pixels))
        confidence = (presence * (rightness if aim.side else 1 - rightness)).item()
        observations.append(HandObservation(view.camera, rays, metres[:, 2] / distance, distance, confidence))
    return observations
