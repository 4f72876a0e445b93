"""Boxes in an image, each as its left, top, right and bottom in pixels."""

from dataclasses import dataclass

import numpy as np

from hmr_ros.data.views import Depth
from hmr_ros.geometry import Array, Bool, Float
from hmr_ros.geometry.cameras import Camera

Box = Float[Array, " 4"]

WIDE = 1.3  # Someone who lies down has a box whose width is more than this many times its height.
SAME_OVERLAP = 0.4  # Two boxes with this intersection over union are of one person,
PART_OVERLAP = 0.75  # and a box that lies this far inside another may be a part of that person.


@dataclass(frozen=True, eq=False)
class Detection:
    """The verifier's verdict on a box. It says that someone is there, and nothing of their pose."""

    camera: Camera
    stamp: float  # Of the image in which the box was last detected, or of a later one with depth that looks the same.
    box: Box
    logit: float  # The log of the odds of a person.
    novel: bool  # The pixels differ from those that the camera first had there, so this is no picture on a wall.
    key: int = 0  # That of the prediction whose mesh the box was drawn round, if any.
    distance: float | None = None  # Along the optical axis to the person's front, if the camera has depth.
    depth: Depth | None = None  # That of the same image.

    @property
    def lying(self) -> bool:
        return is_wide(self.box) and not self.cut_sides[1]  # Legs that come in from above can be as wide.

    @property
    def low(self) -> bool:
        """Whether it has the shape of someone on the floor, seen from any side."""
        return not is_tall(self.box)

    @property
    def cut_sides(self) -> Bool[Array, " 4"]:
        return cut_sides(self.box, self.camera.lens.size)


def area(box: Box) -> float:
    return float(max(box[2] - box[0], 0) * max(box[3] - box[1], 0))


def centre(box: Box) -> Float[Array, " 2"]:
    return (box[:2] + box[2:]) / 2


def sides(box: Box) -> Float[Array, " 2"]:
    return box[2:] - box[:2]


def is_tall(box: Box) -> bool:
    width, height = sides(box)
    return bool(height > width)


def is_wide(box: Box) -> bool:
    """Whether it has the shape of someone who lies down."""
    width, height = sides(box)
    return bool(width > WIDE * height)


def share_inside(box: Box, other: Box) -> float:
    return area(np.concatenate([np.maximum(box[:2], other[:2]), np.minimum(box[2:], other[2:])])) / (area(box) + 1e-9)


def union(a: Box, b: Box) -> Box:
    return np.concatenate([np.minimum(a[:2], b[:2]), np.maximum(a[2:], b[2:])])


def overlap(a: Box, b: Box) -> float:
    """Intersection over union."""
    shared = share_inside(a, b) * area(a)
    return shared / (area(a) + area(b) - shared + 1e-9)


def cut_sides(box: Box, size: tuple[int, int]) -> Bool[Array, " 4"]:
    """Which of the box's edges lie on the image's border, so that the person may go on past them."""
    return np.concatenate([box[:2], size - box[2:]]) < 0.02 * max(size)


def box_of(camera: Camera, points: Float[Array, "points 3"]) -> Box:
    """The box that a detector would give for the body with these points."""
    return np.array(camera.box(points, 0.04), float)
