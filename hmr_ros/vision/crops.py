"""Virtual cameras that look at a person, and the one remap that makes their images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmr_ros.body.landmarks import ANKLES, HIPS, SAMPLED, SHOULDERS
from hmr_ros.data.views import Image
from hmr_ros.geometry import Array, transforms
from hmr_ros.geometry.cameras import NEAREST_DEPTH_M, Camera
from hmr_ros.geometry.rotations import look_along, unit
from hmr_ros.geometry.transforms import matvec, rigid
from hmr_ros.vision.resampling import resample

# The middle of the encoder's 256 x 256 input, at its scale, with the hips at the centre.
WIDTH, HEIGHT = 192, 224
CENTRE = np.array([WIDTH - 1, HEIGHT - 1]) / 2
BODY_RADIUS_PX = 102
SMALLEST_RADIUS_M = 0.62  # A curled-up body is not blown up further.
WIDEST_RADIUS = 1.5  # As a tangent, for a person who is almost at the lens.
LEAST_COSINE = 0.3
HEAD = np.array([anchor.bone == "head" for anchor in SAMPLED.values()])
KNOT_PX = 8  # The lens is evaluated on a grid this coarse, and interpolated.


@dataclass(frozen=True, eq=False)
class Crops:
    """Pinhole cameras of `WIDTH` x `HEIGHT` pixels, each at the centre of a real one."""

    T_crop_world: Array  # (..., 4, 4)
    focal: Array  # (...), pixels.
    principal: Array  # (..., 2), pixels.

    @classmethod
    def aimed(cls, centres: Array, points: Array, visible: Array | None = None) -> "Crops":
        """From cameras' centres (V, 3) at bodies' sampled points, (P, 3) or (V, P, 3), upright along the spine.

        Where only some points are `visible` (V, P), the axis passes through those, so that a person
        close to the lens is not stretched. The hips stay in the middle of the crop.
        """
        offsets = points - centres[:, None]
        visible = np.ones(offsets.shape[:2], bool) if visible is None else visible
        hips = offsets[:, HIPS].mean(1)
        shares = (visible + 1e-9) / (visible + 1e-9).sum(1, keepdims=True) - 1 / visible.shape[1]
        forward = unit(hips) + (shares[..., None] * unit(offsets)).sum(1)
        # The legs settle which way is up where the spine points at the camera.
        up = offsets[:, SHOULDERS].mean(1) - hips + 0.15 * (hips - offsets[:, ANKLES].mean(1))
        framed = np.where((visible | HEAD)[..., None], offsets, hips[:, None])
        least = SMALLEST_RADIUS_M / np.maximum(np.linalg.norm(hips, axis=-1), NEAREST_DEPTH_M)
        return cls.framing(centres, look_along(forward, up), hips, framed, least)

    @classmethod
    def framing(cls, centres: Array, rotation: Array, hips: Array, others: Array, least: Array | float = 0) -> "Crops":
        """With the direction `hips` (V, 3) in the middle, and wide enough for the `others` (V, P, 3)."""
        local = unit(np.concatenate([hips[:, None], others], 1)) @ rotation.swapaxes(1, 2)
        plane = local[..., :2] / np.maximum(local[..., 2:], LEAST_COSINE)
        reach = np.linalg.norm((plane - plane[:, :1]) * [HEIGHT / WIDTH, 1], axis=-1).max(1)
        focal = BODY_RADIUS_PX / np.maximum(reach, least).clip(1e-3, WIDEST_RADIUS)
        return cls(rigid(rotation, -matvec(rotation, centres)), focal, CENTRE - focal[:, None] * plane[:, 0])

    @classmethod
    def join(cls, batches: Sequence["Crops"]) -> "Crops":
        return cls(*map(np.concatenate, zip(*(vars(batch).values() for batch in batches), strict=True)))

    def __getitem__(self, index: Any) -> "Crops":
        return Crops(self.T_crop_world[index], self.focal[index], self.principal[index])

    def pixels(self, plane: Array) -> Array:
        """From x / z and y / z (..., P, 2)."""
        return plane * self.focal[..., None, None] + self.principal[..., None, :]

    def project(self, points: Array) -> Array:
        """Pixels (..., P, 2) of world points (..., P, 3)."""
        local = transforms.apply(self.T_crop_world, points)
        return self.pixels(local[..., :2] / np.maximum(local[..., 2:], NEAREST_DEPTH_M))

    def rays(self, pixels: Array) -> Array:
        """Directions (..., P, 3) in the world, of depth 1."""
        plane = (pixels - self.principal[..., None, :]) / self.focal[..., None, None]
        return plane @ self.T_crop_world[..., :2, :3] + self.T_crop_world[..., 2:3, :3]


# One knot past each edge, so that resizing interpolates everywhere.
_KNOTS = np.dstack(np.meshgrid(*((np.arange(-1, n // KNOT_PX + 1) + 0.5) * KNOT_PX - 0.5 for n in (WIDTH, HEIGHT))))


def knots_of(cameras: Sequence[Camera], crops: Crops) -> Array:
    """For each crop, the pixels of its camera's image at a coarse grid of its own."""
    rays = crops.rays(_KNOTS.reshape(-1, 2))
    knots = np.empty((*rays.shape[:2], 2), np.float32)
    for camera in set(cameras):
        rows = [own is camera for own in cameras]
        knots[rows] = camera.lens.project(rays[rows] @ camera.T_camera_world[:3, :3].T)
    knots[np.isnan(knots)] = -1e6
    return knots.clip(-1e6, 1e6).reshape(-1, *_KNOTS.shape)


def cut(image: Image, camera: Camera, crop: Crops) -> Array:
    """One crop's RGB bytes (HEIGHT, WIDTH, 3), free of distortion, roll and perspective."""
    return resample(image, knots_of([camera], crop[None]), KNOT_PX)[0]
