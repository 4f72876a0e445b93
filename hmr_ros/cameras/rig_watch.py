"""Judges the rig as a whole. When overlapping cameras each have a person and share nobody, the calibration is wrong."""

from collections.abc import Collection, Sequence
from itertools import combinations

import numpy as np

from hmr_ros.body.landmarks import COCO, MIRRORED
from hmr_ros.data.views import elapsed_s
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rays import distance_to_rays, intersect
from hmr_ros.geometry.transforms import origin
from hmr_ros.rig.conventions import MISTAKES
from hmr_ros.vision.observations import CropObservation, Observation

SAMPLE_S = 0.09
# Each pair of cameras has a balance: the seconds in which they failed to share a person, less those in which they
# did not fail. It stays within these limits, and above `WRONG_S` the rig is wrong.
BALANCE_S, WRONG_S = (-5.0, 1.0), 0.35
CLEAR_SCORE = 8  # Only a person whose keypoints' scores add up to this counts.
ALIKE = 0.12  # The gap between one person's colours in two cameras is under this.
AXIS_M = np.arange(1.0, 9)  # Two cameras overlap if each sees some of these points on the other's optical axis.
MEETING = 0.04  # Two cameras' rays meet if they miss by under this share of the person's size.


def _overlap(a: Camera, b: Camera) -> bool:
    return all(x.sees(y.centre + AXIS_M[:, None] * y.T_camera_world[2, :3]).any() for x, y in ((a, b), (b, a)))


def _rays_can_meet(a: Observation, b: Observation) -> bool:
    """Whether the rays meet, at any scale, under the poses as given or mended from some wrong convention."""
    given = np.array([a.camera.T_camera_world, b.camera.T_camera_world])
    for order in (np.arange(len(COCO)), MIRRORED[: len(COCO)]):
        seen = np.minimum(a.scores[: len(COCO)], b.scores[order]) > 0.3
        local = np.array([a.rays[: len(COCO)], b.rays[order]])[:, seen] @ given[:, :3, :3].swapaxes(1, 2)
        for poses in (given, *(mend(given) for mend in MISTAKES.values())) if seen.sum() >= CLEAR_SCORE else ():
            centres, rays = origin(poses), (local @ poses[:, :3, :3]).swapaxes(0, 1)
            points = intersect(centres, rays, np.ones(rays.shape[:2]))[:, None]
            miss = np.median(distance_to_rays(points, centres, rays).sum(1))
            if (((points - centres) * rays).sum(-1) > 0).all() and miss < MEETING * np.ptp(points, axis=0).max():
                return True
    return False


def _should_be_shared(a: Observation, b: Observation) -> bool:
    """Cameras in two rooms may each have their own person, and the calibration knows nothing of the wall."""
    if isinstance(a, CropObservation) and isinstance(b, CropObservation) and a.colours.gap(b.colours) > ALIKE:
        return False
    return _overlap(a.camera, b.camera) or _rays_can_meet(a, b)


class RigWatch:
    def __init__(self) -> None:
        self._balances: dict[tuple[str, str], float] = {}
        self._stamp = -np.inf

    @property
    def wrong(self) -> list[str]:
        """The cameras that fail to share people."""
        return sorted({name for pair, balance in self._balances.items() if balance > WRONG_S for name in pair})

    @property
    def fault(self) -> str:
        if not (names := self.wrong):
            return ""
        return (
            f"The calibration is wrong: {', '.join(names[:-1])} and {names[-1]} each see a person, and never the same "
            "one. Run `hmr-ros check` on a recording."
        )

    def due(self, stamp: float) -> bool:
        return elapsed_s(self._stamp, stamp) >= SAMPLE_S

    def add(self, lone: Sequence[Observation], shared: Sequence[Collection[str]], stamp: float) -> None:
        """Takes the people whom only one camera has, and for each of the others the names of their cameras."""
        # The first frame is searched from edge to edge, so it settles as much as a run of later ones does.
        elapsed = min(stamp - self._stamp, 2 * SAMPLE_S) if np.isfinite(self._stamp) else WRONG_S + SAMPLE_S
        self._stamp = stamp
        lone = sorted((own for own in lone if own.scores.sum() >= CLEAR_SCORE), key=lambda own: own.camera.name)
        sharing = {pair for names in shared for pair in combinations(sorted(names), 2)}
        failing: set[tuple[str, str]] = set()
        for a, b in combinations(lone, 2):
            pair = a.camera.name, b.camera.name
            if pair[0] != pair[1] and pair not in sharing and pair not in failing and _should_be_shared(a, b):
                failing.add(pair)
        # Nothing is learnt of two cameras unless both have somebody.
        for pair in combinations(sorted({own.camera.name for own in lone}.union(*shared)), 2):
            balance = self._balances.get(pair, 0) + (elapsed if pair in failing else -elapsed)
            least = BALANCE_S[0] if pair in sharing else min(self._balances.get(pair, 0), 0)
            self._balances[pair] = min(max(balance, least), BALANCE_S[1])
