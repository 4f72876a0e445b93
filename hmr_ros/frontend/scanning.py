"""Chooses the few tiles that the detector looks at in a frame: first those where something new moves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from hmr_ros.body.landmarks import HIPS, SHOULDERS
from hmr_ros.data.views import CHANGE, View, period_of
from hmr_ros.geometry import Array
from hmr_ros.vision.detector import Tile, tiles

TILES_PER_S = 30  # While something moves that no track explains,
IDLE_TILES_PER_S = 1  # and while nothing does.
MOST_TILES = 6  # In a frame. While nobody is tracked, any movement gets this many.
STIRRED = 0.004  # The share of an image that must change from one look to the next.
MOVED = 0.01  # The share of a tile whose change doubles its urgency.
SHORTEST_S = 0.09  # Between two looks for movement.
MEMORY_S = 0.41
MARGIN = 0.12  # Round a tracked body, as a share of its height.


def _tiles(view: View, bodies: Sequence[Array]) -> list[Tile]:
    """Upright; whole in each quarter turn; and turned as the people in view are, for a camera on its side."""
    turns = {0}
    for points in bodies:
        shoulders, hips = view.camera.project(np.array([points[SHOULDERS].mean(0), points[HIPS].mean(0)]))
        if view.camera.lens.holds(shoulders) and np.isfinite(hips).all():
            x, y = shoulders - hips
            turns.add(round(np.arctan2(x, -y) / (np.pi / 2)) % 4)
    return [tile for turn in range(4) for tile in tiles(view.image.size, turn)[: None if turn in turns else 1]]


@dataclass
class _Watch:
    thumbnail: Array
    moved_at: Array  # When each cell last changed with no track on it.
    boxes: list[Array] = field(default_factory=list)  # Round the tracked people, in the thumbnail.
    scanned_at: dict[Tile, float] = field(default_factory=dict)


class Scanner:
    def __init__(self) -> None:
        self._watches: dict[str, _Watch] = {}
        self._clock = 0.0  # It advances by one period in each frame, so a dropped frame earns no extra work.
        self._credit = 0.0
        self._watched_at = -np.inf
        self._stirred_at = -np.inf

    def choose(self, bodies: Mapping[View, Sequence[Array]]) -> list[tuple[View, Tile]]:
        """`bodies` has the tracked people's points for each view. A new camera is scanned whole."""
        period = min(period_of(list(bodies)), 1)
        self._clock += period
        due = self._clock - self._watched_at >= SHORTEST_S or any(v.camera.name not in self._watches for v in bodies)
        if due:
            self._watched_at = self._clock
            if whole := self._watch(bodies):
                return whole
        stirred = self._clock - self._stirred_at < MEMORY_S
        self._credit += (TILES_PER_S if stirred else IDLE_TILES_PER_S) * period + 1e-3
        count = min(int(self._credit), MOST_TILES)
        self._credit %= 1
        if not any(bodies.values()):
            count = (MOST_TILES if stirred else 1) if due else 0
        ranked = sorted(self._urgencies(bodies), key=lambda entry: -entry[0])[:count] if count else []
        for _, view, tile in ranked:
            self._watches[view.camera.name].scanned_at[tile] = self._clock
        return [(view, tile) for _, view, tile in ranked]

    def _watch(self, bodies: Mapping[View, Sequence[Array]]) -> list[tuple[View, Tile]]:
        """Notes what has moved, and gives all the tiles of the cameras that are new."""
        chosen = []
        for view, own in bodies.items():
            watch, now = self._watches.get(view.camera.name), view.image.thumbnail
            boxes = [np.array(view.camera.box(points, MARGIN)) * len(now) // view.image.size[1] for points in own]
            if watch is None or watch.thumbnail.shape != now.shape:
                every = dict.fromkeys(_tiles(view, own), self._clock)
                self._watches[view.camera.name] = _Watch(now, np.full(now.shape, -np.inf), boxes, every)
                chosen += [(view, tile) for tile in every]
                continue
            moved = np.abs(now - watch.thumbnail) > CHANGE
            for left, top, right, bottom in boxes + watch.boxes:
                moved[top : bottom + 1, left : right + 1] = False
            watch.thumbnail = now
            watch.boxes = boxes
            watch.moved_at[moved] = self._clock
            if np.count_nonzero(moved) > STIRRED * moved.size:
                self._stirred_at = self._clock
        return chosen

    def _urgencies(self, bodies: Mapping[View, Sequence[Array]]) -> list[tuple[float, View, Tile]]:
        urgencies = []
        for view, own in bodies.items():
            watch = self._watches[view.camera.name]
            recent = watch.moved_at > self._clock - MEMORY_S
            scale = len(recent) / view.image.size[1]
            for tile in _tiles(view, own):
                waited = self._clock - watch.scanned_at.setdefault(tile, self._clock - 1)
                x, y, half = tile.x * scale, tile.y * scale, tile.side * scale / 2
                part = recent[max(int(y - half), 0) : int(y + half), max(int(x - half), 0) : int(x + half)]
                share = np.count_nonzero(part) / (2 * half) ** 2
                urgencies.append((round(waited, 4) * (1 + min(share / MOVED, 10) ** 2), view, tile))
        return urgencies
