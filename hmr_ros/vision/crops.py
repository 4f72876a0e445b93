"""Virtual cameras that look at a person, and the one remap that makes their images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from hmr_ros.body.landmarks import ANKLES, HIPS, SAMPLED, SHOULDERS
from hmr_ros.data.views import Image
from hmr_ros.geometry import Array, transforms
from hmr_ros.geometry.cameras import NEAREST_DEPTH_M, Camera
from hmr_ros.geometry.rotations import look_along, unit
from hmr_ros.geometry.transforms import matvec, rigid

# The middle of the encoder's 256 x 256 input, at its scale, with the hips at the centre.
WIDTH, HEIGHT = 192, 224
CENTRE = np.array([WIDTH - 1, HEIGHT - 1]) / 2
BODY_RADIUS_PX = 102
SMALLEST_RADIUS_M = 0.62  # A curled-up body is not blown up further.
WIDEST_RADIUS = 1.5  # As a tangent, for a person who is almost at the lens.
LEAST_COSINE = 0.3
HEAD = np.array([anchor.bone == "head" for anchor in SAMPLED.values()])
KNOT_PX = 8  # The lens is evaluated on a grid this coarse, and interpolated.

Places = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Crops:
    """Pinhole cameras of `WIDTH` x `HEIGHT` pixels, each at the centre of a real one."""

    T_crop_world: Array  # (..., 4, 4)
    focal: Array  # (...), pixels.
    principal: Array  # (..., 2), pixels.

    @classmethod
    def aimed(cls, centres: Array, points: Array, visible: Array | None = None) -> "Crops":
        """From cameras' centres (V, 3) at a body's sampled points (P, 3), upright along its spine.

        Where only some points are `visible` (V, P), the axis passes through those, so that a person
        close to the lens is not stretched. The hips stay in the middle of the crop.
        """
        visible = np.ones((len(centres), len(points)), bool) if visible is None else visible
        hips, rays = points[HIPS].mean(0), unit(points - centres[:, None])
        shares = (visible + 1e-9) / (visible + 1e-9).sum(1, keepdims=True) - 1 / len(points)
        forward = unit(hips - centres) + (shares[..., None] * rays).sum(1)
        # The legs settle which way is up where the spine points at the camera.
        up = points[SHOULDERS].mean(0) - hips + 0.15 * (hips - points[ANKLES].mean(0))
        framed = np.where((visible | HEAD)[..., None], points, hips) - centres[:, None]
        least = SMALLEST_RADIUS_M / np.maximum(np.linalg.norm(hips - centres, axis=-1), NEAREST_DEPTH_M)
        return cls.framing(centres, look_along(forward, up), hips - centres, framed, least)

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


def knots_of(camera: Camera, crop: Crops) -> Array:
    """The image's pixels at a coarse grid of the crop's."""
    knots = camera.lens.project(crop.rays(_KNOTS.reshape(-1, 2)) @ camera.T_camera_world[:3, :3].T)
    knots[np.isnan(knots)] = -1e6
    return knots.clip(-1e6, 1e6).reshape(_KNOTS.shape)


def cut(image: Image, camera: Camera, crop: Crops) -> Array:
    """One crop's RGB bytes (HEIGHT, WIDTH, 3), free of distortion, roll and perspective."""
    return resample(image, knots_of(camera, crop), KNOT_PX)


def dense(knots: Array, spacing: int) -> Places:
    """Each pixel's place, in the fixed point that `cv2.remap` works in."""
    places = cv2.resize(knots.astype(np.float32), None, fx=spacing, fy=spacing)[spacing:-spacing, spacing:-spacing]
    return cv2.convertMaps(places, np.empty(0), cv2.CV_16SC2)


def grey_at(image: Image, places: Places) -> Array:
    """Luma or green."""
    return np.ascontiguousarray(Image((cv2.remap(image.planes[0], *places, cv2.INTER_LINEAR),), image.colours).grey)


def resample(image: Image, knots: Array, spacing: int, places: Places | None = None) -> Array:
    """RGB bytes from the image's pixels at a grid of knots, with black outside it. `places` are `dense` of them."""
    maps, black = {image.size[::-1]: places or dense(knots, spacing)}, image.black
    channels: list[Array] = []
    for plane in image.planes:
        count = plane.shape[2] if plane.ndim == 3 else 1
        border, black = black[:count], black[count:]
        if (shape := (plane.shape[0], plane.shape[1])) not in maps:  # Coarse colour stays coarse.
            maps[shape] = dense((knots + 0.5) * shape[::-1] / image.size - 0.5, spacing // 2)
        channel = cv2.remap(plane, *maps[shape], cv2.INTER_LINEAR, borderValue=border)
        channels.append(cv2.resize(channel, channels[0].shape[1::-1]) if channels else channel)
    return cv2.transform(cv2.merge(channels), image.colours)
