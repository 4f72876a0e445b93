"""Adjusts the cameras to the marker's corners and to the rig that a person gave, and says how sure the result is.

A marker that lies at a stated pose is one on a carrier that never moves, with a mount that is known.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hmr_ros.calibration.calibrating import Calibration
from hmr_ros.calibration.hand_eye import Mount
from hmr_ros.calibration.sightings import Sightings
from hmr_ros.calibration.uncertainty import size_of
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.least_squares import Quadratic, geman_mcclure
from hmr_ros.geometry.rotations import exp, log, transposed, unit
from hmr_ros.geometry.transforms import apply, invert, matvec, origin, rigid
from hmr_ros.recordings.bag_trajectory import Trajectory

CORNER_PX, PAPER_M = 0.06, 0.0002  # Errors of a corner that no number of images removes: the fit's, and the print's.
FOCAL_SPREAD, CENTRE_SPREAD = 0.003, 0.002  # Of a well calibrated lens, in focal lengths.
ARM_M = 0.001  # By which TF misplaces the flange.
MOST_INDEPENDENT = 2  # An arm's errors change slowly with its pose, so a camera's sightings count as at most so many.
LAG_SPREAD_S, SIZE_SPREAD, ANY_SPREAD = 0.5, 0.2, 10.0  # Priors about the first guess.
SHRINKAGE = 0.02  # A covariance from few draws is too sure of some directions.
LEAST_PERSON_SIGMAS = np.repeat([np.radians(0.1), 0.005], 3)
ELEVATION_SPREAD, PELVIS_M = np.radians(0.7), 0.9
LAG_REACH_S = 0.05  # Of the derivative by a lag. Over less, the jitter of TF would pass for motion that tells the lag.
MOST_STEPS, SETTLED = 30, 1e-3  # The fit ends when a step promises to gain less than this in chi squared.
NUDGE = 1e-3


def _elevation_error(T_camera_floor: Float[Array, "cameras 4 4"]) -> Float[Array, " 6*cameras"]:
    """One sigma of an error that the cameras share: the network shows a person to each as from too low or too high.

    That swings every camera about the person by one angle. Those that see the marker measure it for the others.
    """
    pelvis = matvec(T_camera_floor[:, :3], np.array([0, 0, PELVIS_M, 1]))
    turns = ELEVATION_SPREAD * unit(np.cross(T_camera_floor[:, :3, 2], pelvis))
    return np.asarray(np.c_[turns, np.cross(pelvis, turns)].ravel())


@dataclass(frozen=True, eq=False)
class PersonRig:
    """The cameras as a person alone places them, with the origin on the floor and z up."""

    T_camera_floor: Float[Array, "cameras 4 4"]
    whitening: Float[Array, "6*cameras 6*cameras"]  # Of a turn and a shift along each camera's own axes.
    scale_sigma: float
    floor_seen: bool

    @classmethod
    def of(cls, found: Calibration) -> "PersonRig":
        poses = np.array([camera.T_camera_world for camera in found.cameras])
        draws = (found.sigmas.draws * np.repeat([1, size_of(poses)], 3)).reshape(len(found.sigmas.draws), -1)
        covariance = draws.T @ draws / len(draws)
        covariance += np.diag(SHRINKAGE * covariance.diagonal() + np.tile(LEAST_PERSON_SIGMAS, len(poses)) ** 2)
        shared = _elevation_error(poses)
        covariance += np.outer(shared, shared)
        return cls(poses, np.linalg.inv(np.linalg.cholesky(covariance)), found.scale_sigma, found.floor_seen)


@dataclass(frozen=True, eq=False)
class Tie:
    """The unknowns."""

    T_camera_world: Float[Array, "cameras 4 4"]
    lags: Float[Array, " cameras"]  # Seconds by which each camera's stamps are later than TF's.
    mount: Mount
    T_world_floor: Float[Array, "4 4"]
    scale: float = 1  # Of the person's rig.

    def plus(self, steps: Float[Array, "cameras+2 7"], pivot: Float[Array, " 3"]) -> "Tie":
        """Each row is a turn, a shift and one more number: for each camera, then the mount, then the person's rig.

        Cameras turn about the pivot, since a small marker fixes its own place in the image and little else.
        """
        moves = rigid(exp(steps[:, :3]), steps[:, 3:6])
        about = moves.copy()
        about[:, :3, 3] += pivot - matvec(moves[:, :3, :3], pivot)
        return Tie(
            self.T_camera_world @ about[:-2],
            self.lags + steps[:-2, 6],
            Mount(self.mount.T_carrier_marker @ moves[-2], self.mount.size * np.exp(steps[-2, 6])),
            about[-1] @ self.T_world_floor,
            self.scale * np.exp(steps[-1, 6]),
        )


@dataclass(frozen=True, eq=False)
class Solution:
    tie: Tie
    cost: float  # Chi squared.
    strays: list[Tie]  # The tie after a NUDGE of a sigma of each independent source of error.

    def _sigma(self, changes: Array) -> Array:
        return np.asarray(np.sqrt((changes**2).sum((0, -1))) / NUDGE)

    @cached_property
    def _poses(self) -> Array:
        return np.array([stray.T_camera_world for stray in self.strays])

    @property
    def position_sigmas(self) -> Float[Array, " cameras"]:
        return self._sigma(origin(self._poses) - origin(self.tie.T_camera_world))

    @property
    def turn_sigmas(self) -> Float[Array, " cameras"]:
        return self._sigma(log(self._poses[..., :3, :3] @ transposed(self.tie.T_camera_world[:, :3, :3])))

    @property
    def lag_sigmas(self) -> Float[Array, " cameras"]:
        return self._sigma(np.array([stray.lags - self.tie.lags for stray in self.strays])[..., None])


@dataclass(frozen=True, eq=False)
class Evidence:
    sightings: Sequence[Sightings]  # Of each camera, and empty for one that never saw the marker.
    arm: Trajectory | None = None  # Without one, the carrier is the world.
    person: PersonRig | None = None

    def corners(self, tie: Tie, camera: int) -> Float[Array, "sightings 4 3"]:
        """In the world."""
        stamps = self.sightings[camera].stamps - tie.lags[camera]
        return tie.mount.corners(self.arm.at(stamps) if self.arm else np.tile(np.eye(4), (len(stamps), 1, 1)))

    def _errors_px(self, tie: Tie, camera: int) -> Float[Array, "sightings 4 3"]:
        seen = self.sightings[camera]
        return seen.focal * (unit(apply(tie.T_camera_world[camera], self.corners(tie, camera))) - seen.rays)

    def misses_px(self, tie: Tie, camera: int) -> Float[Array, " sightings"]:
        return np.sqrt((self._errors_px(tie, camera) ** 2).sum(-1).mean(-1))

    def pixels_per_metre(self, tie: Tie, camera: int) -> float:
        """At the marker."""
        seen = self.sightings[camera]
        return float(seen.focal * np.median(seen.sides) / tie.mount.size)

    def corner_sigma_px(self, tie: Tie, camera: int) -> float:
        """From how well the camera's own sightings fit, and never less than the errors that last."""
        misses = self.misses_px(tie, camera)
        scatter = np.sqrt(4 * (misses**2).sum() / (8 * len(misses) - 6))
        return float(max(scatter, np.hypot(CORNER_PX, PAPER_M * self.pixels_per_metre(tie, camera))))

    def weights(self, tie: Tie) -> dict[int, float]:
        """Of a pixel of error, for each camera that saw the marker."""
        weights = {}
        for camera, seen in enumerate(self.sightings):
            if len(seen):
                travel = np.ptp(self.corners(tie, camera), axis=0).max() / tie.mount.size
                independent = min(1 + travel, len(seen), MOST_INDEPENDENT)
                weights[camera] = np.sqrt(independent / len(seen)) / self.corner_sigma_px(tie, camera)
        return weights

    def _person_errors(self, tie: Tie) -> Array:
        if not self.person:
            return np.zeros(0)
        T_camera_floor = tie.T_camera_world @ tie.T_world_floor
        T_camera_floor[:, :3, 3] /= tie.scale
        apart = T_camera_floor @ invert(self.person.T_camera_floor)
        errors = self.person.whitening @ np.c_[log(apart[:, :3, :3]), apart[:, :3, 3]].ravel()
        return np.r_[errors, np.log(tie.scale) / self.person.scale_sigma]

    def _lens_errors(self, weights: dict[int, float]) -> Float[Array, "rows sources"]:
        """What a sigma of each lens's focal length and principal point would add to the corners' errors."""
        blocks = []
        for camera, weight in weights.items():
            seen = self.sightings[camera]
            changes = [
                FOCAL_SPREAD * seen.rays * [1, 1, 0],
                *(CENTRE_SPREAD * seen.rays[..., 2:] * np.eye(3)[:2, None, None]),
            ]
            block = weight * seen.focal * (unit(seen.rays + changes) - unit(seen.rays)).reshape(3, -1).T
            blocks.append(np.kron(np.eye(len(self.sightings))[camera], block))
        return np.concatenate(blocks)

    def solved(self, start: Tie, weights: dict[int, float], robust: float | None = None) -> Solution:
        """By Gauss-Newton on differences. Errors past `robust` sigmas count for less."""
        corners = np.concatenate([self.corners(start, camera) for camera in weights]).reshape(-1, 3)
        pivot = corners.mean(0)
        spreads = np.full((len(self.sightings) + 2, 7), ANY_SPREAD)
        spreads[:-2, 6] = LAG_SPREAD_S * bool(self.arm)
        spreads[-2] = np.r_[spreads[-2, :6], SIZE_SPREAD] * bool(self.arm)
        spreads[-1] *= bool(self.person)
        free = spreads > 0

        def stepped(values: Array) -> Tie:
            steps = np.zeros(free.shape)
            steps[free] = values
            return start.plus(steps, pivot)

        def errors(values: Array) -> Array:
            tie = stepped(values)
            rows = [weight * self._errors_px(tie, camera).ravel() for camera, weight in weights.items()]
            return np.concatenate([*rows, self._person_errors(tie), values / spreads[free]])

        reaches = np.full(free.shape, 1e-6)
        reaches[:-2, 6] = LAG_REACH_S

        def jacobian(values: Array) -> Array:
            changes = [errors(values + step) - errors(values - step) for step in np.diag(reaches[free])]
            return np.asarray(np.transpose(changes) / (2 * reaches[free]))

        values = np.zeros(free.sum())
        for _ in range(MOST_STEPS):
            residuals, rows = errors(values), jacobian(values)
            trust = np.sqrt(geman_mcclure(residuals**2, robust)) if robust else np.ones(len(residuals))
            problem = Quadratic.of(trust * residuals, trust[:, None] * rows)
            step = problem.minimum()
            values = values + step
            if -problem.gradient @ step < SETTLED:
                break
        columns, strengths, axes = np.linalg.svd(rows, full_matrices=False)
        lenses = self._lens_errors(weights)
        sources = np.r_[np.eye(len(axes)), lenses.T @ columns[: len(lenses)]]
        strays = [stepped(values + NUDGE * step) for step in sources / strengths @ axes]
        tie = stepped(values)
        if self.arm:  # The part of its error that turns the marker's whole path leaves no trace in the fit.
            for turn in np.eye(3, 7) * ARM_M / np.sqrt(corners.var(0).sum()):
                strays.append(tie.plus(np.tile(NUDGE * turn, (len(free), 1)), pivot))
        return Solution(tie, float((errors(values) ** 2).sum()), strays)

    def only(self, kept: Sequence[Array]) -> "Evidence":
        """With some of each camera's sightings."""
        return replace(self, sightings=[seen[own] for seen, own in zip(self.sightings, kept, strict=True)])
