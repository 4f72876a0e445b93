"""Cuts the person in a box out of a depth image, and finds the floor beside them."""

from dataclasses import dataclass

import numpy as np

from hmr_ros.data.views import Depth
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.cameras import Camera
from hmr_ros.vision.boxes import Box, cut_sides
from hmr_ros.vision.relief import grid, noise_m

SAMPLES = 32  # Along each side of a box.
EDGE_PX, EDGE_M = 2, 0.05  # Depth that changes by this much within so many pixels is of a flying pixel.
LEVEL = 0.25  # The sine of the steepest slope that counts as level.
FLOOR_M = 0.04  # Whatever is less high than this belongs to the floor.
FLOOR_REACH_M = 1.5  # Further from the person, the floor may have a step.
THICK_M = 0.2  # Most of a person lies this near to one distance,
REACH_M = 0.6  # and all of someone who is upright this near.
LEAST_SHARE = 0.4  # Of the samples at the commonest distance. A nearer thing with fewer is not the person.
LOOSE_M = 0.1  # A box may reach this far past its person.
LYING_M = 0.7  # Someone on the floor is less high than this.
FEWEST, MOST = 12, 200  # Samples.


@dataclass(frozen=True, eq=False)
class Patch:
    camera: Camera
    depth: Depth
    points: Float[Array, "samples 3"]  # On the person, in the world.
    up: Float[Array, " 3"]
    floor: float | None  # Its height along `up`, if it or the feet are seen.

    @property
    def low(self) -> bool:
        """Whether it is too flat for someone who stands or sits."""
        return bool(np.ptp(self.points @ self.up) < LYING_M)


def squared_distances(
    a: Float[Array, "*batch rows 3"], b: Float[Array, "columns 3"]
) -> Float[Array, "*batch rows columns"]:
    a, b = a - b[0], b - b[0]  # A world's origin may be kilometres away.
    return np.maximum((a * a).sum(-1, keepdims=True) + (b * b).sum(-1) - 2 * a @ b.T, 0)


def _points(camera: Camera, depth: Depth, pixels: Float[Array, "rows columns 2"]) -> Float[Array, "rows columns 3"]:
    """NaN in the holes."""
    rays = camera.lens.rays(pixels.reshape(-1, 2)).reshape(*pixels.shape[:-1], 3)
    local = rays / rays[..., 2:] * depth.at(pixels, camera.lens.size)[..., None]
    return camera.centre + local @ camera.T_camera_world[:3, :3]


def _level_points(camera: Camera, depth: Depth, box: Box, up: Array) -> Float[Array, "samples 3"]:
    points = _points(camera, depth, grid(camera.lens.size, box, 0.5, SAMPLES))
    steps = points[2:] - points[:-2]
    return points[1:-1][np.abs(steps @ up) < LEVEL * np.linalg.norm(steps, axis=-1)]


def _height(level: Float[Array, "samples 3"], up: Array) -> float | None:
    """Of the lowest level surface among these points."""
    heights = level @ up
    shared = (np.abs(heights - heights[:, None]) < FLOOR_M / 2).sum(1) >= FEWEST
    return float(np.median(heights[heights < heights[shared].min() + 2 * FLOOR_M])) if shared.any() else None


def cut_out(camera: Camera, depth: Depth, box: Box, up: Float[Array, " 3"]) -> Patch | None:
    """The person is the nearest large thing in the box that stands off the floor."""
    size = camera.lens.size
    pixels = grid(size, box, 0, SAMPLES)
    everything, metres = _points(camera, depth, pixels), depth.at(pixels, size)
    across = depth.at(pixels + np.array([EDGE_PX, 0]), size) - depth.at(pixels - np.array([EDGE_PX, 0]), size)
    kept = np.isfinite(metres) & (np.abs(across) < 2 * (EDGE_M + noise_m(metres)))
    level = _level_points(camera, depth, box, up)
    if (lowest := _height(level, up)) is not None:
        kept &= everything @ up > lowest + FLOOR_M
    points = everything[kept]
    if len(points) < FEWEST:
        return None

    def ranges(places: Array) -> Array:
        return np.asarray(np.linalg.norm(np.cross(places - camera.centre, up), axis=-1))

    distances = ranges(points)
    ordered = np.sort(distances)
    counts = np.searchsorted(ordered, ordered + 2 * THICK_M) - np.arange(len(ordered))
    start = ordered[np.argmax(counts > LEAST_SHARE * counts.max())]
    distance = np.median(distances[(distances >= start) & (distances < start + 2 * THICK_M)])
    points = points[np.abs(distances - distance) < REACH_M]
    # A table top ends in front of the person, and the floor goes on behind them.
    behind = ranges(level) - distance
    floor = _height(level[(behind > 0) & (behind < FLOOR_REACH_M)], up)
    if floor is None and not cut_sides(box, size)[3]:
        # A dark floor gives no depth. Unless something hides the feet, they are where the patch or the box ends.
        edge = _points(camera, depth, pixels[-1] + [[[0, 0]], [[0, 2 * (pixels[1, 0, 1] - pixels[0, 0, 1])]]])
        hidden = (ranges(edge) < distance - THICK_M).any(0)  # The box may end just above what hides them.
        ray = camera.rays(pixels[-1, SAMPLES // 2])
        bottom = camera.centre + ray * distance / ranges(camera.centre + ray)
        floor = None if hidden.mean() > 0.5 else float(min((points @ up).min(), bottom @ up + LOOSE_M))
    return Patch(camera, depth, points[np.linspace(0, len(points) - 1, min(len(points), MOST)).astype(int)], up, floor)
