"""Lenses with ROS's three distortion models, and cameras placed in the world."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from hmr_ros.geometry import Array, Bool, Float, transforms
from hmr_ros.geometry.rotations import exp, unit

COEFFICIENTS = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}
MOST_COEFFICIENTS = 14  # OpenCV follows the rational eight with four of a thin prism and two of a tilted sensor.
NEAREST_DEPTH_M = 0.05
ASSUMED_DIAGONAL_FIELD = np.radians(65)


@dataclass(frozen=True, eq=False)
class Lens:
    """`size` is (width, height); `distortion` has OpenCV's order, and may leave out zeros."""

    size: tuple[int, int]
    matrix: Float[Array, "3 3"]
    distortion: Float[Array, " coefficients"]
    model: str = "plumb_bob"

    @classmethod
    def assumed(cls, size: tuple[int, int]) -> "Lens":
        """An ordinary lens, for an image that has no calibration."""
        focal = np.hypot(*size) / 2 / np.tan(ASSUMED_DIAGONAL_FIELD / 2)
        return cls.pinhole(size, focal)

    @classmethod
    def pinhole(cls, size: tuple[int, int], focal: float) -> "Lens":
        x, y = (np.array(size) - 1) / 2
        return cls(size, np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]]), np.zeros(0))

    @property
    def coefficients(self) -> list[float]:
        """`distortion`, filled with zeros to a length that OpenCV and ROS take for the model."""
        least = max(COEFFICIENTS[self.model], len(self.distortion))
        return self._k[: next(count for count in (4, 5, 8, 12, MOST_COEFFICIENTS) if count >= least)]

    @cached_property
    def _k(self) -> list[float]:
        return [*map(float, self.distortion), *[0.0] * (MOST_COEFFICIENTS - len(self.distortion))]

    @cached_property
    def _tilt(self) -> Float[Array, "3 3"] | None:
        """The homography onto the tilted sensor, or None for a lens with neither prism nor tilt."""
        if not any(self._k[8:]):
            return None
        turn = exp(np.array([0, -self._k[13], 0])) @ exp(np.array([-self._k[12], 0, 0]))
        x, y, z = turn[:, 2]
        return np.array([[z, 0, -x], [0, z, -y], [0, 0, 1]]) @ turn

    def _radial(self, r2: Float[Array, "*batch"]) -> Float[Array, "*batch"]:
        k = self._k
        if self.model == "equidistant":
            radius = np.maximum(np.sqrt(r2), 1e-9)
            angle = np.arctan(radius)
            a2 = angle * angle
            return angle / radius * (1 + a2 * (k[0] + a2 * (k[1] + a2 * (k[2] + a2 * k[3]))))
        radial = 1 + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))
        return radial / (1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7]))) if any(k[5:8]) else radial

    @cached_property
    def _widest_r2(self) -> float:
        """Past this squared radius the polynomial folds back, and would mirror the image."""
        radii = np.tan(np.linspace(0, np.radians(88), 400))
        folds = np.flatnonzero(np.diff(radii * self._radial(radii**2)) <= 0)
        return float(radii[folds[0] if len(folds) else -1] ** 2)

    def project(self, points: Float[Array, "*batch 3"]) -> Float[Array, "*batch 2"]:
        """The pixels of points in the optical frame; NaN where the lens cannot see them."""
        depth = np.maximum(points[..., 2], 1e-9)
        x, y = points[..., 0] / depth, points[..., 1] / depth
        r2 = x * x + y * y
        factor = self._radial(np.where((r2 <= self._widest_r2) & (points[..., 2] > 0), r2, np.nan))
        p1, p2 = (0, 0) if self.model == "equidistant" else self._k[2:4]
        if p1 or p2:
            factor += 2 * (p1 * y + p2 * x)
        x = x * factor + p2 * r2
        y = y * factor + p1 * r2
        if self._tilt is not None:
            s1, s2, s3, s4 = self._k[8:12]
            tilted = np.stack([x + r2 * (s1 + r2 * s2), y + r2 * (s3 + r2 * s4), np.ones_like(x)], -1) @ self._tilt.T
            x, y = np.moveaxis(tilted[..., :2] / np.where(tilted[..., 2:] > 0, tilted[..., 2:], np.nan), -1, 0)
        pixels = np.empty((*depth.shape, 2))
        pixels[..., 0] = x * self.matrix[0, 0] + self.matrix[0, 2]
        pixels[..., 1] = y * self.matrix[1, 1] + self.matrix[1, 2]
        return pixels

    def rays(self, pixels: Float[Array, "*batch 2"]) -> Float[Array, "*batch 3"]:
        """Unit directions in the optical frame."""
        flat = np.ascontiguousarray(pixels, float).reshape(-1, 1, 2)
        if self.model == "equidistant":
            plane = cv2.fisheye.undistortPoints(flat, self.matrix, np.array(self._k[:4]))
        else:
            until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4)
            plane = cv2.undistortPointsIter(flat, self.matrix, np.array(self._k), np.eye(3), np.eye(3), until)
        return unit(np.c_[plane[:, 0], np.ones(len(flat))]).reshape(*pixels.shape[:-1], 3)

    def holds(self, pixels: Float[Array, "*batch 2"]) -> Bool[Array, "*batch"]:
        """Which pixels lie in the image."""
        return ((pixels >= -0.5) & (pixels <= np.array(self.size) - 0.5)).all(-1)

    @cached_property
    def surely_seen(self) -> Float[Array, "2 2"]:
        """The least and the most x / z and y / z of a box that lies wholly in the image."""
        box = ((np.array([(0, 0), self.size]) - self.matrix[:2, 2]) / self.matrix.diagonal()[:2]).astype(float)
        grid = np.dstack(np.meshgrid(*np.linspace(box[0], box[1], 9).T))
        fitting = (
            s for s in (0.97, 0.9, 0.8, 0.6) if self.holds(self.project(np.dstack([s * grid, np.ones((9, 9))]))).all()
        )
        return box * next(fitting, 0)

    def scaled(self, size: tuple[int, int]) -> "Lens":
        x, y = np.divide(size, self.size)
        resize = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
        return replace(self, size=size, matrix=resize @ self.matrix)

    def cropped(self, size: tuple[int, int], left: int = 0, top: int = 0) -> "Lens":
        shift = np.array([[1, 0, -left], [0, 1, -top], [0, 0, 1]])
        return replace(self, size=size, matrix=shift @ self.matrix)


@dataclass(frozen=True, eq=False)
class Camera:
    name: str
    lens: Lens
    T_camera_world: Float[Array, "4 4"]

    @cached_property
    def centre(self) -> Float[Array, " 3"]:
        return transforms.origin(self.T_camera_world)

    @cached_property
    def at_origin(self) -> "Camera":
        return replace(self, T_camera_world=np.eye(4))

    def project(self, points: Float[Array, "*batch points 3"]) -> Float[Array, "*batch points 2"]:
        """The pixels of points in the world; NaN where the lens cannot see them."""
        return self.lens.project(transforms.apply(self.T_camera_world, points))

    def rays(self, pixels: Float[Array, "*batch 2"]) -> Float[Array, "*batch 3"]:
        """Unit directions in the world."""
        return self.lens.rays(pixels) @ self.T_camera_world[:3, :3]

    def sees(self, points: Float[Array, "*batch points 3"]) -> Bool[Array, "*batch points"]:
        local, (low, high) = transforms.apply(self.T_camera_world, points), self.lens.surely_seen
        if ((local[..., :2] > low * local[..., 2:]) & (local[..., :2] < high * local[..., 2:])).all():
            return np.ones(local.shape[:-1], bool)
        return self.lens.holds(self.lens.project(local))

    def box(self, points: Float[Array, "points 3"], margin: float = 0) -> tuple[int, int, int, int]:
        """Left, top, right and bottom of the points within the image, or zeros if none is.

        `margin` is a share of the longer side. That is capped at the image's, since beside the lens it has no bound.
        """
        pixels = self.project(points)
        if not self.lens.holds(pixels).any():
            return 0, 0, 0, 0
        pixels = pixels[np.isfinite(pixels[:, 0])]
        low, high = pixels.min(0), pixels.max(0)
        border = margin * min((high - low).max(), max(self.lens.size))
        left, top, right, bottom = np.minimum(np.maximum([low - border, high + border], 0), self.lens.size).ravel()
        return int(left), int(top), int(right), int(bottom)

    def same_as(self, other: "Camera") -> bool:
        return self is other or (self.lens is other.lens and np.array_equal(self.T_camera_world, other.T_camera_world))
