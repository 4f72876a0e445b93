"""Finds people's boxes in square tiles of an image. A small SSD proposes them, and DETR verifies them.

Where DETR is unsure, the probe gives a second opinion.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from hmr_ros.data.views import Image
from hmr_ros.geometry import Array, Float
from hmr_ros.vision import boxes
from hmr_ros.vision.boxes import Box
from hmr_ros.vision.encoder import sigmoid
from hmr_ros.vision.pretrained import VERIFIER_PX, dino_session, pretrained_sessions, verifier_session
from hmr_ros.vision.probe import shipped_probe
from hmr_ros.vision.resampling import resample

LEAST_PROPOSED = 0.3
LEAST_LYING = 0.2  # The proposer is less sure of people who lie, and seldom gives a thing a wide box.
SMALLEST = 0.07  # Of the image's height or width, whichever is less. A box with no side so long is not taken.
LEAST_VERIFIED = 0.7  # DETR's score at which a person is as likely as not.
SUREST_LOGIT = 4.0
FIRMEST_REFUSAL = 2.0  # Each verifier is blind to some people, DETR to those who lie and the probe to close faces.
UNDISPUTED = SUREST_LOGIT + FIRMEST_REFUSAL  # Such a verdict of DETR's needs no second opinion.
GRAIN = 5  # Grey levels.


def _anchors() -> Float[Array, "1917 4"]:
    """The SSD's default boxes (Liu et al., ECCV 2016), as x, y, width and height from 0 to 1."""
    scales, anchors = [*np.linspace(0.2, 0.95, 6), 1], []
    for level, cells in enumerate((19, 10, 5, 3, 2, 1)):
        scale = scales[level]
        shapes = [(scale, aspect) for aspect in (1, 2, 1 / 2, 3, 1 / 3)] + [(np.sqrt(scale * scales[level + 1]), 1)]
        shapes = shapes if level else [(0.1, 1), *shapes[1:3]]
        for row, column in np.ndindex(cells, cells):
            middle = (column + 0.5) / cells, (row + 0.5) / cells
            anchors += [(*middle, size * aspect**0.5, size / aspect**0.5) for size, aspect in shapes]
    return np.array(anchors)


ANCHORS = _anchors()


@dataclass(frozen=True)
class Tile:
    x: float  # Of its centre, in pixels.
    y: float
    side: float

    @property
    def box(self) -> Box:
        return np.array([self.x, self.y] * 2) + np.array([-0.5, -0.5, 0.5, 0.5]) * self.side

    def to_image(self, shares: Array) -> Array:
        """The pixels at positions (..., 2) that run from 0 to 1 across the tile."""
        return (shares - 0.5) * self.side + (self.x - 0.5, self.y - 0.5)

    def within(self, size: tuple[int, int]) -> "Tile":
        """Shrunk and moved so that it holds as little as it can of what lies outside the image."""
        side = min(self.side, max(size))
        margins = np.minimum(side, size) / 2
        x, y = np.clip((self.x, self.y), margins, size - margins).tolist()
        return Tile(x, y, side)

    def cut(self, image: Image, side_px: int) -> Array:
        steps = (np.arange(-1, side_px // 4 + 1) + 0.5) * 4 / side_px
        knots = self.to_image(np.dstack(np.meshgrid(steps, steps)))
        return np.array(resample(image, knots[None], 4)[0])


@dataclass(frozen=True, eq=False)
class Proposal:
    box: Box
    score: float
    cut_off: bool  # It ends at the tile's edge inside the image, so it may be only a part of the person.


def _proposals(found: Float[Array, "boxes 4"], scores: Array, tile: Tile, size: tuple[int, int]) -> list[Proposal]:
    """From x, y, width and height within the tile."""
    corners = tile.to_image(found[:, None, :2] + found[:, None, 2:] * [[-0.5], [0.5]])
    inner = tile.to_image(np.array([[0.02] * 2, [0.98] * 2])).ravel()
    proposals = []
    for box, score in zip(corners.clip(0, size).reshape(-1, 4), scores.tolist(), strict=True):
        at_edge = np.concatenate([box[:2] < inner[:2], box[2:] > inner[2:]]) & ~boxes.cut_sides(box, size)
        if boxes.sides(box).min() > 2 and boxes.sides(box).max() > SMALLEST * min(size):
            proposals.append(Proposal(box, score, bool(at_edge.any())))
    return proposals


def distinct(proposals: Sequence[Proposal]) -> list[Proposal]:
    """Non-maximum suppression. Whole people go before those whom a tile has cut off."""
    kept: list[Proposal] = []
    for own in sorted(proposals, key=lambda own: (own.cut_off, -own.score)):
        same = (boxes.overlap(own.box, other.box) > boxes.SAME_OVERLAP for other in kept)
        part = (own.cut_off and boxes.share_inside(own.box, other.box) > boxes.PART_OVERLAP for other in kept)
        if not any(same) and not any(part):
            kept.append(own)
    return kept


def joint_logit(verifier: float, probe: float, box: Box) -> float:
    """The probe knows people on the floor well, so its refusal of a low box counts in full."""
    least = -FIRMEST_REFUSAL if boxes.is_tall(box) else -SUREST_LOGIT
    return min(max(verifier, -FIRMEST_REFUSAL) + max(probe, least), SUREST_LOGIT)


@cache
def _grain() -> Array:
    return np.random.default_rng(0).integers(-GRAIN, GRAIN + 1, (VERIFIER_PX, VERIFIER_PX, 3), np.int16)


def _with_grain(pixels: Array) -> Array:
    """DETR takes an area of even grey for the padding that it was trained with, and stretches its boxes into it."""
    return (pixels + _grain()).clip(0, 255).astype(np.uint8)


class Detector:
    """Tiles are cut by the caller, so that the networks can run in the background while the images are reused."""

    def __init__(self, device: str) -> None:
        self._proposer = pretrained_sessions(device)[1]

    def propose(self, pixels: Array, tiles: Sequence[Tile], sizes: Sequence[tuple[int, int]]) -> list[list[Proposal]]:
        found = []
        for codes, logits, tile, size in zip(*self._proposer(pixels), tiles, sizes, strict=True):
            hits = np.flatnonzero(sigmoid(logits) > LEAST_LYING)
            codes, anchors = codes[hits][:, [1, 0, 3, 2]] / (10, 10, 5, 5), ANCHORS[hits]
            decoded = np.c_[anchors[:, :2] + codes[:, :2] * anchors[:, 2:], np.exp(codes[:, 2:]) * anchors[:, 2:]]
            scores = sigmoid(logits[hits])
            kept = (scores > LEAST_PROPOSED) | (decoded[:, 2] > boxes.WIDE * decoded[:, 3])
            found.append(distinct(_proposals(decoded[kept], scores[kept], tile, size)))
        return found

    def verify(self, pixels: Array, tile: Tile, size: tuple[int, int]) -> list[Proposal]:
        """The people in one tile. Their scores are logits, and those under 0 are more likely not people."""
        (found,), (chances,) = verifier_session(self._proposer.device)(image=_with_grain(pixels)[None])
        chances = chances.astype(float).clip(1e-6, 1 - 1e-6)
        logits = np.log(chances / (1 - chances) * (1 - LEAST_VERIFIED) / LEAST_VERIFIED)
        hits = logits > -SUREST_LOGIT
        return distinct(_proposals(found[hits], np.minimum(logits[hits], UNDISPUTED), tile, size))

    def probe(self, pixels: Array, tile: Tile, size: tuple[int, int], taken: Sequence[Box]) -> list[Proposal]:
        """As `verify`, by the probe, and outside the boxes that other people have `taken`."""
        ((features,),) = dino_session(self._proposer.device)(image=pixels[None])
        found, logits = shipped_probe().regions(features, [(box - tile.box[[0, 1, 0, 1]]) / tile.side for box in taken])
        return _proposals(found, logits, tile, size)
