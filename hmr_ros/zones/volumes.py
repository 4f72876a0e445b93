"""A zone's shape: an outline on the floor of its own frame, between two heights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hmr_ros.geometry import Array, Bool, Float

PLACES_ACROSS = 16  # A zone's floor is sampled so many times along each axis.
TALLEST_M = 1.8  # A camera need not see what is higher than this above the zone's bottom.


def in_polygon(corners: Float[Array, "corners 2"], points: Float[Array, "*batch 2"]) -> Bool[Array, "*batch"]:
    """By the even-odd rule. A point that is NaN lies outside."""
    starts, ends = corners, np.roll(corners, 1, 0)
    x, y = points[..., :1], points[..., 1:]
    spanning = (starts[:, 1] > y) != (ends[:, 1] > y)
    side = (ends[:, 0] - starts[:, 0]) * (y - starts[:, 1]) - (ends[:, 1] - starts[:, 1]) * (x - starts[:, 0])
    return np.asarray((spanning & ((side > 0) == (ends[:, 1] > starts[:, 1]))).sum(-1) % 2 == 1)


@dataclass(frozen=True, eq=False)
class Volume:
    name: str
    frame: str  # Empty for the bodies' own.
    outline: Float[Array, "corners 2"]
    bottom: float
    top: float

    def holds(self, points: Float[Array, "points 3"]) -> Bool[Array, " points"]:
        low, high = np.r_[self.outline.min(0), self.bottom], np.r_[self.outline.max(0), self.top]
        inside = ((points >= low) & (points <= high)).all(1)
        inside[inside] = in_polygon(self.outline, points[inside, :2])
        return np.asarray(inside)

    @cached_property
    def columns(self) -> Float[Array, "places heights 3"]:
        """Where a person might stand, with the corners among them, each at a few heights."""
        grid = np.dstack(np.meshgrid(*np.linspace(self.outline.min(0), self.outline.max(0), PLACES_ACROSS).T))
        places = np.concatenate([grid[in_polygon(self.outline, grid)], self.outline])
        heights = self.bottom + np.array([0.1, 0.3, 0.5, 0.7, 0.9]) * min(self.top - self.bottom, TALLEST_M)
        return np.stack(np.broadcast_arrays(places[:, :1], places[:, 1:], heights), -1)

    @property
    def edges(self) -> Float[Array, "edges 2 3"]:
        below, above = (np.c_[self.outline, np.full(len(self.outline), z)] for z in (self.bottom, self.top))
        pairs = (below, np.roll(below, 1, 0)), (above, np.roll(above, 1, 0)), (below, above)
        return np.concatenate([np.stack(pair, 1) for pair in pairs])
