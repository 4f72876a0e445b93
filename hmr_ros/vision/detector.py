"""Finds people in square tiles of an image. It only starts tracks: their crops come from the 3D body."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hmr_ros.data.views import Image
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rotations import look_along
from hmr_ros.inference.sessions import ImageSession
from hmr_ros.inference.threads import parallel_map
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.encoder import sigmoid
from hmr_ros.vision.pretrained import TILE_PX
from hmr_ros.vision.resampling import resample

LEAST_SCORE = 0.45
TILE_SHARES = (1, 2 / 3)  # Of the image's shorter side. One more tile holds the whole image.
OVERLAP = 0.3
SAME_FACE = 0.14  # In body radii.
KNOT_PX = 32
ANCHORS = np.concatenate([
    np.repeat((np.mgrid[:cells, :cells][::-1].reshape(2, -1).T + 0.5) / cells, count, 0)
    for cells, count in ((28, 2), (14, 2), (7, 6))
])  # fmt: skip


@dataclass(frozen=True)
class Tile:
    x: float  # Of its centre, in pixels.
    y: float
    side: float
    turns: int = 0  # Quarter turns, for a camera on its side.

    def to_image(self, shares: Array) -> Array:
        """Pixels of places (..., 2) that run from 0 to 1 across the tile."""
        turn = np.linalg.matrix_power(np.array([[0, 1], [-1, 0]]), self.turns)
        return (shares - 0.5) @ turn * self.side + (self.x - 0.5, self.y - 0.5)


@lru_cache(maxsize=256)
def tiles(size: tuple[int, int], turns: int) -> tuple[Tile, ...]:
    found = [Tile(size[0] / 2, size[1] / 2, max(size), turns)]
    for side in (share * min(size) for share in TILE_SHARES):
        counts = [1 + int(np.ceil((length - side) / (side * (1 - OVERLAP)))) for length in size]
        xs, ys = (np.linspace(side / 2, length - side / 2, count) for length, count in zip(size, counts, strict=True))
        found += [Tile(x, y, side, turns) for x in xs for y in ys]
    return tuple(dict.fromkeys(found))


@dataclass(frozen=True, eq=False)
class Detection:
    score: float
    face: Array  # Pixels.
    hips: Array
    rim: Array  # Above the head, on the circle about the hips that holds the body.
    shoulders: Array

    @property
    def radius(self) -> float:
        return float(np.linalg.norm(self.rim - self.hips))

    def crop(self, camera: Camera) -> Crops:
        hips, rim, shoulders = camera.rays(np.array([self.hips, self.rim, self.shoulders]))
        forward = hips if camera.lens.holds(self.hips) else shoulders
        return Crops.framing(camera.centre[None], look_along(forward, rim - hips)[None], hips[None], rim[None, None])


def guesses(size: tuple[int, int]) -> list[Detection]:
    """Where an upright person might stand in a film's picture. The detector needs a face, and the encoder none."""
    found = []
    for radius in (0.45 * size[1], 0.28 * size[1]):
        for x in size[0] / 2 + 0.45 * radius * np.arange(-2, 3):
            hips, up = np.array([x, 0.52 * size[1]]), np.array([0, -radius])
            found += [Detection(0, hips + 0.7 * up, hips, hips + up, hips + 0.5 * up)] * bool(0 < x < size[0])
    return found


def merged(detections: Sequence[Detection]) -> list[Detection]:
    """One for each face, the best first."""
    left, kept = sorted(detections, key=lambda found: -found.score), []
    while left:
        best = left[0]
        same = [np.linalg.norm(other.face - best.face) <= SAME_FACE * best.radius for other in left]
        group = [other for other, near in zip(left, same, strict=True) if near]
        places = np.average([[d.face, d.hips, d.rim, d.shoulders] for d in group], 0, [d.score**4 for d in group])
        kept.append(Detection(best.score, *places))
        left = [other for other, near in zip(left, same, strict=True) if not near]
    return kept


class Detector:
    def __init__(self, session: ImageSession) -> None:
        self._session = session
        steps = (np.arange(-1, TILE_PX // KNOT_PX + 1) + 0.5) * KNOT_PX / TILE_PX
        self._knots = np.dstack(np.meshgrid(steps, steps))

    def __call__(self, scans: Sequence[tuple[Image, Tile]]) -> list[list[Detection]]:
        """The people in each of these tiles."""
        if not scans:
            return []
        boxes, logits = self._session(np.array(parallel_map(self._cut, *zip(*scans, strict=True))))
        found = []
        for (_, tile), own, scores in zip(scans, boxes, sigmoid(logits[..., 0]), strict=True):
            hits = np.flatnonzero(scores > LEAST_SCORE)
            shares = own[hits].reshape(-1, 6, 2)[:, [0, 2, 3, 4]] / TILE_PX + ANCHORS[hits, None]
            found.append(merged([Detection(s, *tile.to_image(p)) for s, p in zip(scores[hits], shares, strict=True)]))
        return found

    def _cut(self, image: Image, tile: Tile) -> Array:
        return resample(image, tile.to_image(self._knots)[None], KNOT_PX).rgb[0]
