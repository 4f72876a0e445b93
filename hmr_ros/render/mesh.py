"""Coarse meshes, and a painter that needs no OpenGL."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np

from hmr_ros.geometry import Array, transforms
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rotations import unit

SUBPIXEL_BITS = 3
LIGHT = unit(np.array([-0.3, -0.6, -0.75]))  # In the camera's frame.
GOLDEN = 0.381966
UNMEASURED = np.full(3, 0.45)  # Grey, for a pose that no image gave.


def colour_of(id: str) -> Array:
    """RGB from 0 to 1. Ids that follow each other differ most."""
    number = int("0" + id[len(id.rstrip("0123456789")) :])
    return np.array(colorsys.hsv_to_rgb((0.2 + GOLDEN * number) % 1, 0.5, 1))


def paint(canvas: Array, camera: Camera, meshes: Sequence[tuple[Array, Array, Array]]) -> None:
    """Draw shaded meshes, far to near. Each is vertices, faces, and a colour or one for each face."""
    triangles, shades, depths = [], [], []
    for vertices, faces, colours in meshes:
        local = transforms.apply(camera.T_camera_world, vertices)
        corners, pixels = local[faces], camera.lens.project(local)[faces]
        normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
        near = np.abs(np.nan_to_num(pixels, nan=np.inf)).max((1, 2)) < 4 * max(camera.lens.size)
        shown = near & ((normals * corners[:, 0]).sum(1) < 0)
        triangles.append(pixels[shown])
        shades.append((255 * colours * (0.35 + 0.65 * (normals @ LIGHT).clip(0))[:, None])[shown])
        depths.append(corners[shown, :, 2].sum(1))
    if not meshes:
        return
    order = np.argsort(-np.concatenate(depths))
    points = np.rint(np.concatenate(triangles)[order] * (1 << SUBPIXEL_BITS)).astype(np.int32)
    for triangle, shade in zip(points, np.concatenate(shades)[order].tolist(), strict=True):
        cv2.fillConvexPoly(canvas, triangle, shade, cv2.LINE_8, SUBPIXEL_BITS)
