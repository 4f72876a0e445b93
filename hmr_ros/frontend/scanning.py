"""Chooses the tiles of one camera that the proposer scans."""

from collections.abc import Iterable, Iterator
from itertools import cycle

import cv2
import numpy as np

from hmr_ros.data.views import CHANGE, View
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rotations import angle_between
from hmr_ros.tracking.prediction import Prediction
from hmr_ros.vision import boxes
from hmr_ros.vision.boxes import Box
from hmr_ros.vision.detector import Tile
from hmr_ros.vision.pretrained import PROPOSER_PX

FINE_TILE = 0.6  # Of the image's shorter side. The proposer finds a person who fills a sixth of a tile.
CONTEXT = 2.5  # A tile is this many times as large as what it is meant to show.
MARGIN = 0.08  # Of a followed person's height. Changes this near to them are their own.
LEAST_CELLS = 7  # Of the thumbnail. A smaller change is no person.
REST_S = (0.09, 3.0)  # Cells that were scanned rest for a time, which doubles while they keep changing to no purpose.
WELL_SHOWN = 0.7  # Of a tile's side. The cells in this part of it count as scanned,
GROWTH = 2  # and rest unless a patch comes that is so many times as large as the last.
LEAST_TURN, NEAR_M = 0.005, 2.0  # A camera has moved if what is this near has moved by so many radians.
DEPTHS = (1, 0.8, 1.25, 0.6)  # Where a person whom one camera sees may be, as factors on their estimated distance.


def sweep(size: tuple[int, int]) -> list[Tile]:
    """The whole image, and finer tiles that cover it."""
    tiles = [Tile(size[0] / 2, size[1] / 2, max(size))]
    side = max(FINE_TILE * min(size), PROPOSER_PX)
    if side < 0.75 * max(size):
        counts = np.ceil((np.array(size) - side) / (0.8 * side)).astype(int).clip(0) + 1
        xs, ys = (np.linspace(side / 2, length - side / 2, count) for length, count in zip(size, counts, strict=True))
        tiles += [Tile(x, y, side).within(size) for x in xs for y in ys]
    return tiles


def tile_round(box: Box, size: tuple[int, int], least: float = 0, context: float = CONTEXT) -> Tile:
    x, y = boxes.centre(box)
    return Tile(x, y, max(context * boxes.sides(box).max(), least)).within(size)


def tiles_for(view: View, prediction: Prediction) -> Iterator[Tile]:
    """Where this camera should find someone whom it does not see. If one other camera does, that is along its ray."""
    last = None
    for depth in DEPTHS if prediction.origin is not None else DEPTHS[:1]:
        origin = 0 if prediction.origin is None else prediction.origin
        box = boxes.box_of(view.camera, origin + depth * (prediction.points - origin))
        if boxes.area(box) and (last is None or np.abs(boxes.centre(box) - (last.x, last.y)).max() > last.side / 3):
            last = tile_round(box, view.image.size)
            yield last


class Scanner:
    """Finds what has changed in the image since it was last scanned, apart from the people whom we follow."""

    def __init__(self, view: View) -> None:
        self.size = view.image.size
        self.first = view.image.thumbnail  # The room as it was when the camera began.
        self.sweep = cycle(sweep(self.size))
        whole, *fine = sweep(self.size)
        self._moving_sweep = cycle([tile for own in fine or [whole] for tile in (whole, own)])
        self._camera = view.camera
        self._scale = len(self.first) / self.size[1]
        self._scanned = self.first.copy()
        self._rest_s = np.zeros(self.first.shape)
        self._rested_at = np.zeros(self.first.shape)
        self._rest_cells = np.zeros(self.first.shape)
        self._followed: list[tuple[slice, slice]] = []

    def _has_moved(self, camera: Camera) -> bool:
        """Since we last compared its images. Every pixel then changes, which says nothing of where to look."""
        turn = angle_between(camera.T_camera_world[:3, :3], self._camera.T_camera_world[:3, :3])
        moved = turn + np.linalg.norm(camera.centre - self._camera.centre) / NEAR_M > LEAST_TURN
        self._camera = camera if moved else self._camera
        return bool(moved)

    def cells(self, box: Box) -> tuple[slice, slice]:
        left, top, right, bottom = (box.clip(0) * self._scale).astype(int).tolist()
        return slice(top, bottom + 1), slice(left, right + 1)

    def changed(self, view: View, followed: Iterable[Box], clock: float) -> Tile | None:
        """The tile for the largest patch that is due to be scanned, which then counts as scanned."""
        now = view.image.thumbnail
        if self._has_moved(view.camera):
            self._scanned[:] = now
            return next(self._moving_sweep)
        before = self._followed
        self._followed = [
            self.cells(box + MARGIN * boxes.sides(box).max() * np.array([-1, -1, 1, 1])) for box in followed
        ]
        for cells in before + self._followed:
            self._scanned[cells] = now[cells]
        due = cv2.absdiff(now, self._scanned) > CHANGE
        if np.count_nonzero(due) < LEAST_CELLS:
            return None
        # Sharp edges flicker in single cells, and a person's patch has holes where they match the room.
        grown = cv2.dilate(due.view(np.uint8), np.ones((3, 3), np.uint8))
        count, labels, stats, _ = cv2.connectedComponentsWithStats(grown)
        # A patch that is much larger than the one that put its cells to rest is something new.
        patch_cells = np.bincount(labels[due], minlength=count).take(np.asarray(labels, int))
        resting = (self._rested_at > clock) & (patch_cells < self._rest_cells)
        sizes = np.bincount(labels[due & ~resting], minlength=count)
        if sizes.max() < LEAST_CELLS:
            return None
        left, top, width, height = stats[sizes.argmax(), :4]
        box = np.array([left, top, left + width, top + height]) / self._scale
        tile = tile_round(box, self.size, FINE_TILE * min(self.size))
        middle = np.array([tile.x, tile.y] * 2) + tile.side * WELL_SHOWN / 2 * np.array([-1, -1, 1, 1])
        cells = self.cells(boxes.union(box, middle))
        self._scanned[cells] = now[cells]
        restless = clock - self._rested_at[cells] < REST_S[1]
        self._rest_s[cells] = np.clip(2 * self._rest_s[cells] * restless, *REST_S)
        self._rested_at[cells] = clock + self._rest_s[cells]
        self._rest_cells[cells] = np.maximum(self._rest_cells[cells] * restless, GROWTH * sizes.max())
        return tile

    def wake(self, box: Box) -> None:
        """There is a person here, so changes are worth scanning at once."""
        self._rest_s[self.cells(box)] = 0
