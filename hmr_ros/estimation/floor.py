"""Where the floor is: as the user gave it, or as the feet of people whose distance was measured have shown it."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from hmr_ros.body.landmarks import ANKLES, HIPS, POINT, SHOULDERS
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.rotations import unit

SOLES = [POINT[f"{side}_{part}"] for side in ("left", "right") for part in ("heel", "big_toe")]
SOLE_M = 0.03  # From the lowest of those points to the floor, in shoes.
STRAIGHT = 0.97  # The cosine between the legs and the trunk of someone who stands or walks.
STEPS, STEP_S = 400, 0.3  # So many footfalls are kept, at least this far apart.
FEWEST_STEPS, REACH_M = 6, 2.0  # The floor is known at a place with so many this near,
EVEN_M = 0.05  # if four in five of them lie this near to one plane.
UPRIGHT = np.cos(np.radians(10))  # A world whose z is this near to people's own is taken for upright.
LEAN = 0.07  # Radians by which people's mean lean may be off the floor's normal.


@dataclass(frozen=True, eq=False)
class Plane:
    up: Float[Array, " 3"]
    offset: float

    def heights(self, points: Float[Array, "*batch 3"]) -> Float[Array, "*batch"]:
        return np.asarray(points @ self.up - self.offset)


class Floor:
    def __init__(self, z: float | None) -> None:
        self.given = None if z is None else Plane(np.array([0.0, 0, 1]), z)
        self._steps = deque[Array](maxlen=STEPS)  # Each a place and the person's way up.
        self._stamp = -np.inf

    def add(self, points: Float[Array, "points 3"], stamp: float) -> None:
        """Takes a body whose distance is measured and whose feet are seen."""
        if self.given or 0 <= stamp - self._stamp < STEP_S:
            return
        ankles, hips, shoulders = (points[pair].mean(0) for pair in (ANKLES, HIPS, SHOULDERS))
        if unit(hips - ankles) @ unit(shoulders - hips) > STRAIGHT:
            self._stamp = stamp
            up = unit(shoulders - ankles)
            self._steps.append(np.array([points[SOLES][(points[SOLES] @ up).argmin()] - SOLE_M * up, up]))

    def near(self, position: Float[Array, " 3"]) -> Plane | None:
        """A learned floor holds only near the footfalls, since a room may have a step or a platform."""
        if self.given or len(self._steps) < FEWEST_STEPS:
            return self.given
        places, ups = np.swapaxes(self._steps, 0, 1)
        up = unit(ups.mean(0))
        places = places[np.linalg.norm(np.cross(places - position, up), axis=1) < REACH_M]
        if len(places) < FEWEST_STEPS:
            return None
        if up[2] > UPRIGHT:
            up = np.array([0.0, 0, 1])
        else:  # The normal that the footfalls spread least along, with people's own as its prior.
            scatter = np.cov(places.T) / EVEN_M**2 * FEWEST_STEPS + (np.eye(3) - np.outer(up, up)) / LEAN**2
            normal = np.linalg.eigh(scatter)[1][:, 0]
            up = normal * np.sign(normal @ up)
        plane = Plane(up, float(np.median(places @ up)))
        return plane if np.quantile(np.abs(plane.heights(places)), 0.8) < EVEN_M else None
