"""Depth images of rendered people, with a stereo camera's flaws."""

import cv2
import numpy as np

from hmr_ros import Depth, Image, View
from hmr_ros.geometry.transforms import apply
from support import scenes

WALL_M = 7.0


def depth_of(camera, people, rng, table=None):
    """Millimetres. The floor is at z = 0. A `table` is a distance, and the row below which it hides everything."""
    width, height = camera.lens.size
    rays = np.dstack([*np.meshgrid(np.arange(width), np.arange(height)), np.ones((height, width))])
    rising = rays @ np.linalg.inv(camera.lens.matrix).T @ camera.T_camera_world[:3, 2]
    metres = np.minimum(camera.centre[2] / np.maximum(-rising, 1e-3), WALL_M).astype(np.float32)
    triangles = [scenes.dressed(outfit, pose)[0] for outfit, pose in people.items()]
    triangles = [own.posed(pose)[own.faces] for own, pose in zip(triangles, people.values(), strict=True)]
    corners = apply(camera.T_camera_world, np.concatenate([np.zeros((0, 3, 3)), *triangles]))
    corners = corners[
        (np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) * corners[:, 0]).sum(1) < 0
    ]
    corners = corners[corners[..., 2].min(1) > 0.2]
    corners = corners[np.argsort(-corners[:, 0, 2])]
    for pixels, z in zip(
        np.rint(camera.lens.project(corners)).astype(np.int32), corners[..., 2].mean(1).tolist(), strict=True
    ):
        cv2.fillConvexPoly(metres, pixels, z)
    if table:
        metres[table[1] :] = np.minimum(metres[table[1] :], table[0])
    return flawed(metres, rng)


def flawed(metres, rng):
    """Flying pixels at the edges, a shadow beside each, blotches of noise that grows with the distance, and holes."""

    def blotches():
        return cv2.resize(rng.normal(0, 1, (60, 80)).astype(np.float32), metres.shape[::-1])

    shadow = np.roll(metres, -8, 1) < metres - 0.3
    metres = cv2.blur(metres, (5, 5))
    metres += 0.003 * metres**2 * blotches()
    return np.where(shadow | (blotches() > 1.0), 0, 1000 * metres).astype(np.uint16)


def view(camera, people, stamp, table=None):
    picture = scenes.photograph(camera, people)
    if table:
        picture[table[1] :] = 120, 80, 50
    depth = depth_of(camera, people, np.random.default_rng(round(1000 * stamp)), table)
    return View(camera, Image.packed(picture), stamp, depth=Depth(depth))
