"""Which one change to a rig best explains why its rays miss each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hmr_ros.geometry.rotations import angle_between
from hmr_ros.rig.sightlines import TURN, RigEstimate, Sightlines, Triangulation, bundle_adjusted, freeing

LEAST_TURN = np.radians(1.6)
LEAST_GAIN = 0.3  # Of the cost, counted as if it all fell on one camera.
AS_GOOD = 0.04  # Two explanations whose costs are this near cannot be told apart.


@dataclass(frozen=True, eq=False)
class Explanation:
    cameras: tuple[int, ...]
    words: str
    guess: RigEstimate  # The rig with the fault mended.
    cost: float
    grave: bool = True  # False for an error too small to matter.


def turned(lines: Sightlines, guess: RigEstimate, camera: int, least: float = LEAST_TURN) -> Explanation:
    better = bundle_adjusted(lines, guess, freeing(len(guess.offsets), camera, TURN))
    angle = float(angle_between(better.T_camera_world[camera, :3, :3], guess.T_camera_world[camera, :3, :3]))
    words = (
        f"turned by about {np.degrees(angle):.1f} degrees, or moved sideways by {angle * lines.ranges[camera]:.2f} m"
    )
    return Explanation((camera,), words, better, Triangulation.of(lines, better).cost, angle > least)


def likeliest(explanations: Sequence[Explanation], cost: float) -> list[Explanation]:
    """The best of them if it gains enough on `cost`, then those of other cameras that do as well.

    The earlier of two that blame the same camera is taken to be the simpler.
    """
    least, count = min(own.cost for own in explanations), len(explanations[0].guess.offsets)
    if (cost - least) * count < LEAST_GAIN:
        return []
    kept: dict[tuple[int, ...], Explanation] = {}
    for own in explanations:
        if (own.cost - least) * count < AS_GOOD + 0.15 * (cost - least) * (own.cameras == _best(explanations).cameras):
            kept.setdefault(own.cameras, own)
    return sorted(kept.values(), key=lambda own: own.cost)


def _best(explanations: Sequence[Explanation]) -> Explanation:
    return min(explanations, key=lambda own: own.cost)
