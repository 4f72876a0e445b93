"""One person's keypoints in several cameras over time, and how well a rig makes their rays meet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hmr_ros.body.landmarks import HIPS, MIRRORED, SHOULDERS
from hmr_ros.body.sides import favours_swap
from hmr_ros.geometry import Array, transforms
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.geometry.rays import intersect
from hmr_ros.geometry.rotations import exp, unit

TORSO_M, SHOULDERS_M = 0.52, 0.36
USUAL_MISS_M = 0.02
KERNEL = 0.6  # In samples. A narrower one would favour the offsets that fall between two of them.
# A step of one camera: a turn and a shift along its own axes, a delay, and the log of a factor on its focal length.
TURN, MOVE, DELAY, ZOOM = slice(0, 3), slice(3, 6), 6, 7
FREEDOMS = 8
ITERATIONS = 7


@dataclass(frozen=True, eq=False)
class RigEstimate:
    """The parameters of a rig that can be adjusted."""

    T_camera_world: Array  # (V, 4, 4)
    offsets: Array  # (V,): by how many seconds each camera's stamps are late.
    zooms: Array  # (V,): factors on the focal lengths.

    @classmethod
    def of(cls, cameras: Sequence[Camera]) -> "RigEstimate":
        return cls(np.array([c.T_camera_world for c in cameras]), np.zeros(len(cameras)), np.ones(len(cameras)))

    def plus(self, steps: Array) -> "RigEstimate":
        moved = transforms.rigid(exp(steps[:, TURN]), steps[:, MOVE]) @ self.T_camera_world
        return RigEstimate(moved, self.offsets + steps[:, DELAY], self.zooms * np.exp(steps[:, ZOOM]))

    def with_pose(self, camera: int, T_camera_world: Array) -> "RigEstimate":
        poses = self.T_camera_world.copy()
        poses[camera] = T_camera_world
        return replace(self, T_camera_world=poses)


@dataclass(frozen=True, eq=False)
class Sightlines:
    """Of the first P of `body.landmarks.SAMPLED`, in V cameras and N samples."""

    stamps: Array  # (V, N)
    plane: Array  # (V, N, P, 2): x / z and y / z.
    weights: Array  # (V, N, P), from 0 for a point that was not seen to 1.
    continuous: bool = True  # Whether the samples lie close enough in time to interpolate.

    @cached_property
    def ranges(self) -> Array:
        """(V,): each camera's usual distance to the person in metres, from their size alone."""
        shoulders, hips = self.plane[:, :, SHOULDERS], self.plane[:, :, HIPS]
        torso = np.linalg.norm((shoulders - hips).mean(2), axis=-1) * (self.weights[:, :, HIPS].min(2) > 0) / TORSO_M
        across = np.linalg.norm(shoulders[:, :, 0] - shoulders[:, :, 1], axis=-1) / SHOULDERS_M
        sizes, seen = np.maximum(torso, across), self.weights[:, :, SHOULDERS].min(2) > 0
        return np.array(
            [1 / max(np.median(own[ok]), 0.02) if ok.any() else 3 for own, ok in zip(sizes, seen, strict=True)]
        )

    @cached_property
    def moments(self) -> Array:
        return np.median(self.stamps, 0)

    @cached_property
    def period(self) -> float:
        return float(np.median(np.diff(self.moments))) if len(self.moments) > 1 else 1.0

    def at(self, guess: RigEstimate, moments: Array | None = None) -> tuple[Array, Array]:
        """`plane` and `weights` as they were at the same moments in all the cameras."""
        plane, weights = self.plane, self.weights
        if self.continuous:
            moments = self.moments if moments is None else moments
            gaps = (self.stamps[:, None] - guess.offsets[:, None, None] - moments[:, None]) / (KERNEL * self.period)
            kernel = np.exp(-np.minimum(gaps * gaps, 80) / 2) / (KERNEL * np.sqrt(2 * np.pi))
            seen = (weights > 0).astype(float)
            support = kernel @ seen + 1e-12
            sums = kernel @ (plane * seen[..., None]).reshape(*seen.shape[:2], -1)
            plane = sums.reshape(*support.shape, 2) / support[..., None]
            weights = kernel @ weights * np.clip(10 * support - 8.5, 0, 1) / support
        return plane / guess.zooms[:, None, None, None], weights

    def swapped(self, where: Array) -> "Sightlines":
        """With left and right exchanged in some cameras' samples (V, N)."""
        order = MIRRORED[: self.plane.shape[2]]
        plane = np.where(where[..., None, None], self.plane[:, :, order], self.plane)
        return replace(self, plane=plane, weights=np.where(where[..., None], self.weights[:, :, order], self.weights))

    def nearest(self, guess: RigEstimate, moments: Array) -> Array:
        """(V, N): which of the moments each sample is nearest to."""
        return np.abs(self.stamps[..., None] - guess.offsets[:, None, None] - moments).argmin(-1)


@dataclass(frozen=True, eq=False)
class Triangulation:
    """Where the rays meet."""

    points: Array  # (N, P, 3)
    residuals: Array  # (V, N, P, 3): across each ray, in metres at the person's usual distance.
    weights: Array  # (V, N, P): zero where no other camera saw the point.

    @classmethod
    def of(cls, lines: Sightlines, guess: RigEstimate, sampled: tuple[Array, Array] | None = None) -> "Triangulation":
        plane, weights = sampled or lines.at(guess)
        rays = unit(plane @ guess.T_camera_world[:, None, :2, :3] + guess.T_camera_world[:, None, 2:3, :3])
        centres, weights = transforms.origin(guess.T_camera_world), weights * ((weights > 0).sum(0) > 1)
        points = intersect(centres, rays.transpose(1, 2, 0, 3), weights.transpose(1, 2, 0) + 1e-6)
        ranges = lines.ranges * guess.zooms  # Or else a longer lens would shrink every residual.
        return cls(points, (unit(points - centres[:, None, None]) - rays) * ranges[:, None, None, None], weights)

    def centred(self) -> "Triangulation":
        """Without what each camera misses the whole person by, so that a turned camera matters little."""
        shared = (self.residuals * self.weights[..., None]).sum(2) / (self.weights.sum(2)[..., None] + 1e-9)
        return replace(self, residuals=self.residuals - shared[:, :, None])

    @cached_property
    def squares(self) -> Array:
        return (self.residuals * self.residuals).sum(-1) / USUAL_MISS_M**2

    @cached_property
    def costs(self) -> Array:
        return self.weights * np.log1p(self.squares)

    @property
    def cost(self) -> float:
        return float(self.costs.sum() / self.weights.sum()) if self.weights.any() else np.inf

    def median_residual(self, camera: int) -> float:
        """In metres; NaN if the camera shares no sighting."""
        seen = self.weights[camera] > 0.2
        return float(np.sqrt(np.median(self.squares[camera][seen])) * USUAL_MISS_M) if seen.any() else np.nan


def unswapped(lines: Sightlines, guess: RigEstimate) -> Sightlines:
    """Left and right as most of the cameras have them. One camera alone often takes a back for a front."""
    raw, cameras = replace(lines, continuous=False), np.arange(len(lines.stamps))[:, None]
    nearest = lines.nearest(guess, lines.moments) if lines.continuous else np.indices(lines.stamps.shape)[1]
    source = np.abs(nearest[:, None] - np.arange(nearest.shape[1])[:, None]).argmin(-1)  # Each moment's sample.

    def costs(candidate: Sightlines) -> Array:
        plane, weights = candidate.at(guess)
        return (
            Triangulation.of(lines, guess, (plane[cameras, source], weights[cameras, source]))
            .centred()
            .costs.sum((0, 2))
        )

    for _ in range(2):
        gains = np.array([costs(raw.swapped(cameras == camera)) for camera in cameras]) / (costs(raw) + 1e-9)
        wanted = favours_swap(1, gains) & (gains == gains.min(0)) & (np.cumsum(gains == gains.min(0), 0) == 1)
        raw = raw.swapped(np.take_along_axis(wanted, nearest, 1))
    return replace(raw, continuous=lines.continuous)


def bundle_adjusted(
    lines: Sightlines, guess: RigEstimate, free: Array, judged: Callable[[Triangulation], Triangulation] = lambda m: m
) -> RigEstimate:
    """With the `free` parts (V, 8) of a step at their best, by Gauss-Newton on differences."""
    nudges, timeless = 1e-4 * np.eye(free.size)[free.ravel()].reshape(-1, *free.shape), not free[:, DELAY].any()
    plane, weights = lines.at(replace(guess, zooms=np.ones(len(free))))

    def meet(rig: RigEstimate) -> Triangulation:
        return judged(
            Triangulation.of(lines, rig, (plane / rig.zooms[:, None, None, None], weights) if timeless else None)
        )

    now = meet(guess)
    for _ in range(ITERATIONS):
        inverse_sigma = np.sqrt(now.weights / (1 + now.squares))[..., None]
        columns = [((meet(guess.plus(nudge)).residuals - now.residuals) * inverse_sigma).ravel() for nudge in nudges]
        problem = Quadratic.of((now.residuals * inverse_sigma).ravel(), np.array(columns).T)
        damping = np.diag(1e-5 * problem.hessian.diagonal() + 1e-14)
        step = np.tensordot(Quadratic(problem.hessian + damping, problem.gradient).minimum(), nudges, 1)
        after = meet(better := guess.plus(step))
        if not after.cost < now.cost:
            break
        guess, now, gain = better, after, now.cost - after.cost
        if gain < 1e-3:
            break
    return guess


def freeing(count: int, camera: int | slice, *parts: slice | int) -> Array:
    free = np.zeros((count, FREEDOMS), bool)
    for part in parts:
        free[camera, part] = True
    return free
