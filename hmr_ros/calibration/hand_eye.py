"""First guesses for a marker that an arm carries: how it is mounted, and by how much each camera's stamps are late."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hmr_ros.calibration.marker import CORNERS
from hmr_ros.calibration.sightings import Sightings
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.rotations import angle_between, nearest_rotation, transposed
from hmr_ros.geometry.transforms import apply, matvec, rigid
from hmr_ros.recordings.bag_trajectory import Trajectory

LONGEST_LAG_S, LAG_STEP_S = 2.0, 0.04
DOUBT_PER_S = 0.5  # Each second of lag must fit this share better, since a program's moves repeat.
ROUGH_M = 0.01  # No first guess is expected to fit better.
LEVER_M = 0.2  # A turn counts as the shift that it makes at this distance.
SIZE_PULL_M = 0.05  # An arm that moves much farther than this gives the marker's size. Otherwise the stated one stays.
LEAST_LEAN = np.radians(3)


@dataclass(frozen=True, eq=False)
class Mount:
    T_carrier_marker: Float[Array, "4 4"]
    size: float  # The square's side, in metres.

    def corners(self, T_world_carrier: Float[Array, "*batch 4 4"]) -> Float[Array, "*batch 4 3"]:
        return apply(T_world_carrier @ self.T_carrier_marker, self.size * CORNERS)


def _lean(rotations: Float[Array, "poses 3 3"]) -> float:
    """How far the steadiest direction of the flange strays, in radians. It is zero for turns about one axis."""
    return float(np.sqrt(2 * max(1 - np.linalg.norm(rotations.mean(0), 2), 0)))


def _hand_eye(seen: Sightings, T_world_flange: Array, size: float) -> tuple[Mount, float]:
    """Solves T_camera_marker = T_camera_world T_world_flange T_flange_marker, and says how well that fits in metres.

    The rotations are found first, as in Shah's method. Unlike OpenCV's, this one chooses between the two poses of each
    sighting, and finds the size.
    """
    count, flange = len(seen), T_world_flange[:, :3, :3]
    T_camera_marker = seen.poses[:, 0]
    for _ in range(2):
        products = np.einsum("nij,nkl->ikjl", T_camera_marker[:, :3, :3], flange).reshape(9, 9)
        left, _, right = np.linalg.svd(products)
        pair = np.array([left[:, 0].reshape(3, 3), right[0].reshape(3, 3).T])
        camera, mount = nearest_rotation(pair * np.sign(np.linalg.det(pair))[:, None, None])
        angles = angle_between((camera @ flange @ mount)[:, None], seen.poses[..., :3, :3])
        T_camera_marker = seen.poses[np.arange(count), angles.argmin(1)]
    # The unknowns are the size, the marker's place on the flange, and the camera's in the world.
    columns = [(T_camera_marker[:, :3, 3] @ camera)[..., None], -flange, np.tile(np.eye(3), (count, 1, 1))]
    rows, places = np.concatenate(columns, -1).reshape(-1, 7), T_world_flange[:, :3, 3].ravel()
    pull = SIZE_PULL_M * np.sqrt(count) / size
    found = np.linalg.lstsq(np.r_[rows, pull * np.eye(1, 7)], np.r_[places, pull * size], rcond=None)[0]
    misses = np.linalg.norm((rows @ found - places).reshape(-1, 3), axis=1) + LEVER_M * angles.min(1)
    # A motion that is not the marker's can give a negative size, under which every miss would pass for small.
    return Mount(rigid(mount, found[1:4]), abs(float(found[0]))), float(misses.mean())


def _best_lag(seen: Sightings, arm: Trajectory, likeliest: float, misfit: Callable[[Sightings, Array], float]) -> float:
    """`misfit` takes some sightings and T_world_flange for each."""
    lags = likeliest + np.arange(-LONGEST_LAG_S, LONGEST_LAG_S + LAG_STEP_S / 2, LAG_STEP_S)
    costs = {}
    for lag in lags:
        if (covered := arm.covers(seen.stamps - lag)).mean() > 0.5:
            own = seen[covered]
            doubt = 1 + DOUBT_PER_S * abs(lag - likeliest)
            costs[float(lag)] = (misfit(own, arm.at(own.stamps - lag)) + ROUGH_M) * doubt
    if not costs:
        raise HmrError(
            f"TF does not say where the arm is while {seen.camera.name} sees the marker. The middle "
            f"of its stamps is {np.median(seen.stamps) - np.median(arm.stamps):+.1f} s from that of the arm's. Put the "
            "robot and the cameras on one clock, and record /tf throughout, at 10 Hz or more."
        )
    return min(costs, key=lambda lag: costs[lag])


def _rigid_misfit(seen: Sightings, T_world_flange: Array, mount: Mount) -> float:
    """How far the marker's path in the camera is from being its path in the world, in metres."""
    paths = mount.size * seen.poses[:, 0, :3, 3], (T_world_flange @ mount.T_carrier_marker)[:, :3, 3]
    in_camera, in_world = (path - path.mean(0) for path in paths)
    turn = nearest_rotation(transposed(in_camera) @ in_world)
    return float(np.linalg.norm(matvec(turn, in_world) - in_camera, axis=1).mean())


def mount_and_lags(sightings: Sequence[Sightings], arm: Trajectory, size: float) -> tuple[Mount, Array]:
    """The mount comes from the camera that saw the marker turn the most."""
    seeing = [seen for seen in sightings if len(seen)]
    lead = max(seeing, key=lambda seen: _lean(arm.at(seen.stamps)[:, :3, :3]) * np.sqrt(seen.sides.sum()))
    lag = _best_lag(lead, arm, 0, lambda seen, poses: _hand_eye(seen, poses, size)[1])
    lead = lead[arm.covers(lead.stamps - lag)]
    poses = arm.at(lead.stamps - lag)
    if _lean(poses[:, :3, :3]) < LEAST_LEAN:
        raise HmrError(
            "While the marker is in view, the flange turns about one axis at most, which cannot tell where the marker "
            "sits on it. Record again, and tilt the wrist by 30 degrees or more about two different axes. If the arm "
            "cannot, lay the marker down and give --marker-at."
        )
    mount = _hand_eye(lead, poses, size)[0]
    lags = [
        _best_lag(seen, arm, lag, lambda own, poses: _rigid_misfit(own, poses, mount)) if len(seen) else lag
        for seen in sightings
    ]
    return mount, np.array(lags)
