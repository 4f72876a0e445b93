"""Chooses the few tiles that the detector looks at in a frame: first those where something new moves."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hmr_ros.data.views import CHANGE, View
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.vision.detector import Tile, tiles

TILES_WHILE_EMPTY = 6  # In a frame, while nobody is tracked.
TILES_PER_S = 30  # While something moves that no track explains,
IDLE_TILES_PER_S = 3  # and while nothing does.
MOST_TILES = 6
MOVED = 0.01  # The share of a tile that must change.
MEMORY_S = 0.41
MARGIN = 0.12  # Round a tracked body, as a share of its height.


def box_of(camera: Camera, points: Array, margin: float) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of the points' pixels, within the image."""
    pixels = camera.project(points)
    pixels = pixels[np.isfinite(pixels[:, 0])]
    if not len(pixels):
        return 0, 0, 0, 0
    border = margin * np.ptp(pixels, axis=0).max()
    left, top, right, bottom = np.ravel(np.clip([pixels.min(0) - border, pixels.max(0) + border], 0, camera.lens.size))
    return int(left), int(top), int(right), int(bottom)


def _turns(camera: Camera) -> set[int]:
    """Upright as the image is, and as the world's z axis has it: either may be the wrong one."""
    x, y = camera.T_camera_world[:2, 2]
    return {0, round(np.arctan2(x, -y) / (np.pi / 2)) % 4 if np.hypot(x, y) > 0.5 else 0}


@dataclass
class _Watch:
    thumbnail: Array
    moved_at: Array  # When each cell last changed with no track on it.
    scanned_at: dict[Tile, float] = field(default_factory=dict)


class Scanner:
    def __init__(self) -> None:
        self._watches: dict[str, _Watch] = {}
        self._credit, self._stamp = 0.0, -np.inf

    def choose(self, views: Sequence[View], bodies: Sequence[Array], stamp: float) -> list[tuple[int, Tile]]:
        """Views' indices and tiles. `bodies` are the tracked people's points. A new camera is scanned whole."""
        elapsed, self._stamp = min(stamp - self._stamp, 1), stamp
        chosen = []
        for index, view in enumerate(views):
            watch, now = self._watches.get(view.camera.name), view.image.thumbnail
            if watch is None or watch.thumbnail.shape != now.shape:
                every = [tile for turns in _turns(view.camera) for tile in tiles(view.image.size, turns)]
                self._watches[view.camera.name] = _Watch(now, np.full(now.shape, -np.inf), dict.fromkeys(every, stamp))
                chosen += [(index, tile) for tile in every]
                continue
            moved = np.abs(now - watch.thumbnail) > CHANGE
            for points in bodies:
                left, top, right, bottom = (edge * len(now) // view.image.size[1] for edge in box_of(view.camera, points, MARGIN))
                moved[top : bottom + 1, left : right + 1] = False
            watch.thumbnail, watch.moved_at[moved] = now, stamp
        if chosen:
            return chosen

        ranked = sorted(self._urgencies(views, stamp), key=lambda entry: -entry[0])
        rate = TILES_PER_S if any(entry[1] for entry in ranked) else IDLE_TILES_PER_S
        self._credit = min(self._credit + rate * elapsed + 1e-3, MOST_TILES)
        count = int(self._credit) if bodies else TILES_WHILE_EMPTY
        self._credit %= 1
        for _, _, index, tile in ranked[:count]:
            self._watches[views[index].camera.name].scanned_at[tile] = stamp
            chosen.append((index, tile))
        return chosen

    def _urgencies(self, views: Sequence[View], stamp: float) -> list[tuple[float, bool, int, Tile]]:
        urgencies = []
        for index, view in enumerate(views):
            watch = self._watches[view.camera.name]
            recent, scale = watch.moved_at > stamp - MEMORY_S, len(watch.moved_at) / view.image.size[1]
            for tile, scanned in watch.scanned_at.items():
                x, y, half = tile.x * scale, tile.y * scale, tile.side * scale / 2
                part = recent[max(int(y - half), 0) : int(y + half), max(int(x - half), 0) : int(x + half)]
                share = np.count_nonzero(part) / (2 * half) ** 2
                urgencies.append(((stamp - scanned) * (1 + min(share / MOVED, 10) ** 2), share > MOVED, index, tile))
        return urgencies
