"""Judges the rig as a whole. When overlapping cameras each have a person and share nobody, the calibration is wrong."""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from hmr_ros.body.landmarks import COCO, MIRRORED
from hmr_ros.data.views import elapsed_s
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rays import distance_to_rays, intersect
from hmr_ros.geometry.rotations import nearest_rotation, unit
from hmr_ros.geometry.transforms import origin
from hmr_ros.rig.conventions import MISTAKES
from hmr_ros.vision.colours import Colours
from hmr_ros.vision.observations import CropObservation, Observation

SAMPLE_S = 0.09
# Each camera has a balance: the seconds in which it failed to share a person, less those in which it did not fail.
# It stays within these limits, and above `WRONG_S` the rig is wrong.
BALANCE_S, WRONG_S = (-5.0, 1.0), 0.35
CLEAR_SCORE = 8  # Only a person whose keypoints' scores add up to this counts.
ALIKE = 0.12  # The gap between one person's colours in two cameras is under this.
AXIS_M = np.arange(1.0, 9)  # Two cameras overlap if each sees some of these points on the other's optical axis.
MEETING = 0.04  # Two cameras' rays meet if they miss by under this share of the person's size.


class Shared(NamedTuple):
    """A person on whom several cameras agree."""

    cameras: Collection[str]
    points: Float[Array, "points 3"]
    colours: Colours | None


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


def _differ(a: Observation, colours: Colours | None) -> bool:
    return isinstance(a, CropObservation) and colours is not None and a.colours.gap(colours) > ALIKE


def _should_be_shared(a: Observation, b: Observation) -> bool:
    """Cameras in two rooms may each have their own person, and the calibration knows nothing of the wall."""
    if a.camera.name == b.camera.name or _differ(a, getattr(b, "colours", None)):
        return False
    return _overlap(a.camera, b.camera) or _rays_can_meet(a, b)


def _is_turned(own: Observation, person: Shared) -> bool:
    """Whether the camera shows this very body, at its size and in its posture, somewhere else in its image."""
    expected = unit(person.points[: len(COCO)] - own.camera.centre)
    if _differ(own, person.colours) or own.camera.sees(person.points).mean() < 0.5:
        return False
    for order in (np.arange(len(COCO)), MIRRORED[: len(COCO)]):
        seen = own.scores[order] > 0.3
        rays = own.rays[order][seen]
        misses = np.linalg.norm(rays @ nearest_rotation(rays.T @ expected[seen]) - expected[seen], axis=1)
        if misses.mean() < MEETING * np.ptp(expected[seen], axis=0).max():
            return True
    return False


class RigWatch:
    def __init__(self) -> None:
        self._balances: dict[str, float] = {}
        self._stamp = -np.inf

    @property
    def wrong(self) -> list[str]:
        """The cameras that fail to share people."""
        return sorted(name for name, balance in self._balances.items() if balance > WRONG_S)

    @property
    def fault(self) -> str:
        if not self.wrong:
            return ""
        names = ", ".join(self.wrong)
        return f"The calibration is wrong: no other camera agrees with {names} on where anyone is. Run `hmr-ros check`."

    def due(self, stamp: float) -> bool:
        return elapsed_s(self._stamp, stamp) >= SAMPLE_S

    def forget(self, names: Collection[str]) -> None:
        """These cameras are set aside, so the rest of the rig can be believed."""
        self._balances = {name: balance for name, balance in self._balances.items() if name not in names}

    def add(self, lone: Sequence[Observation], shared: Sequence[Shared], stamp: float) -> None:
        """Takes the people whom only one camera has, and those on whom several agree."""
        # The first frame is searched from edge to edge, so it settles as much as a run of later ones does.
        elapsed = min(stamp - self._stamp, 2 * SAMPLE_S) if np.isfinite(self._stamp) else WRONG_S + SAMPLE_S
        self._stamp = stamp
        sharing = {name for person in shared for name in person.cameras}
        lone = [own for own in lone if own.scores.sum() >= CLEAR_SCORE and own.camera.name not in sharing]
        failing = {own.camera.name for own in lone if any(_is_turned(own, person) for person in shared)}
        for a, b in combinations(lone, 2):
            if not {a.camera.name, b.camera.name} <= failing and _should_be_shared(a, b):
                failing |= {a.camera.name, b.camera.name}
        # Nothing is learnt of a camera unless both it and another have somebody.
        names = sharing | {own.camera.name for own in lone}
        for name in names if len(names) > 1 else ():
            before = self._balances.get(name, 0)
            least = BALANCE_S[0] if name in sharing else min(before, 0)
            self._balances[name] = min(max(before + (elapsed if name in failing else -elapsed), least), BALANCE_S[1])
