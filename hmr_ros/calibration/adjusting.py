"""Adjusts the cameras, their time offsets and the bodies together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.body.fitting import (
    DAMPING,
    LONGEST_TURN,
    Linearised,
    keypoint_measurements,
    normalised_coordinates,
    residuals,
)
from hmr_ros.body.points import Points
from hmr_ros.body.pose import MOTION, SHAPE, SHIFT, STEP, Pose
from hmr_ros.body.prior import prior_cost
from hmr_ros.body.sides import is_swapped
from hmr_ros.body.skeleton import BETAS
from hmr_ros.geometry import Array, transforms
from hmr_ros.geometry.least_squares import Quadratic, geman_mcclure
from hmr_ros.geometry.rotations import skew, transposed
from hmr_ros.rig.sightlines import DELAY, FREEDOMS, MOVE, TURN, ZOOM, RigEstimate, Sightlines

SIGMA_M = 0.01
ZOOM_SPREAD = 0.35  # Of the log of an unknown focal length, about an ordinary lens's.
LONGEST_STEPS = np.array([0.3, 0.3, 0.3, 1, 1, 1, 0.08, 0.2])
NUDGE_S = 0.005


@dataclass(frozen=True, eq=False)
class Rows:
    """The whitened residuals of each of M moments."""

    errors: Array  # (M, V * P * 2)
    jacobian: Array  # (M, V * P * 2, size): by the body's step, and then the cameras' free parts.
    whitening: Array  # (M, V, P, 1)
    plane: Array  # (M, V, P, 2): what was measured.


@dataclass(frozen=True, eq=False)
class Bundle:
    points: Points
    lines: Sightlines
    guess: RigEstimate
    moments: Array  # (M,)
    poses: Pose  # (M,), all of one shape.
    free: Array  # (V, 8): the parts of each camera's step that may change.
    zoom_spread: float = ZOOM_SPREAD

    @property
    def ranges(self) -> Array:
        """(V,), in metres. A miss counts by its pixels, or else a longer lens would shrink every one."""
        return self.lines.ranges * self.guess.zooms

    def _places(self) -> Array:
        points = self.points.positions(self.points.model.posed(self.poses))
        return normalised_coordinates(self.guess.T_camera_world, points, self.poses.position)[0][..., :2].swapaxes(0, 1)

    def misses(self) -> Array:
        """(V,): each camera's median, in metres."""
        plane, weights = self.lines.at(self.guess, self.moments)
        misses = np.linalg.norm(self._places() - plane, axis=-1) * self.ranges[:, None, None]
        return np.array(
            [np.median(own[w > 0.2]) if (w > 0.2).any() else np.inf for own, w in zip(misses, weights, strict=True)]
        )

    def unswapped(self) -> "Bundle":
        """Left and right in each sample as the nearest body has them."""
        nearest = self.lines.nearest(self.guess, self.moments)
        coordinates = (
            np.take_along_axis(self._places(), nearest[..., None, None], 1) * self.guess.zooms[:, None, None, None]
        )
        weights = self.lines.weights / (self.lines.weights.sum(-1, keepdims=True) + 1e-9)
        # The camera may still be turned, so only the pattern of the points counts, and not where they lie.
        shift = ((self.lines.plane - coordinates) * weights[..., None]).sum(-2, keepdims=True)
        metres = self.lines.ranges[:, None, None, None]
        swapped = is_swapped(self.lines.plane * metres, weights, (coordinates + shift) * metres)
        return replace(self, lines=self.lines.swapped(swapped))

    def linearised(self, robust: float) -> Rows:
        guess, body = self.guess, Linearised.at(self.points, self.poses)
        (plane, weights), (later, _) = (self.lines.at(guess, self.moments + lead) for lead in (0, NUDGE_S))
        inverse_sigma = (np.sqrt(weights) * self.ranges[:, None, None] / SIGMA_M).swapaxes(0, 1)
        plane, speeds = plane.swapaxes(0, 1), (later - plane).swapaxes(0, 1) / NUDGE_S
        errors, jacobian = residuals(body, keypoint_measurements(guess.T_camera_world, plane, inverse_sigma))
        errors, jacobian, turns = errors[..., :2], jacobian[..., :2, :], guess.T_camera_world[:, None, :3, :3]
        own = np.zeros((*errors.shape, FREEDOMS))
        own[..., MOVE] = jacobian[..., SHIFT] @ transposed(turns)
        own[..., TURN] = -own[..., MOVE] @ skew(transforms.apply(guess.T_camera_world, body.points[:, None]))
        own[..., DELAY] = -inverse_sigma[..., None] * speeds
        own[..., ZOOM] = inverse_sigma[..., None] * plane + errors
        camera, part = np.nonzero(self.free)
        own = own[..., part] * (camera == np.arange(len(self.free))[:, None, None, None])
        trust = np.sqrt(geman_mcclure((errors * errors).sum(-1, keepdims=True), robust))
        rows = (np.concatenate([jacobian, own], -1) * trust[..., None]).reshape(len(errors), -1, STEP + len(part))
        return Rows((errors * trust).reshape(len(errors), -1), rows, inverse_sigma[..., None] * trust, plane)

    def problems(self, rows: Rows) -> Quadratic:
        """Each moment's, over its body's step and then the cameras' free parts."""
        prior = prior_cost(self.poses)  # The shape's counts in every moment, since the errors last too.
        problem = Quadratic.of(rows.errors, rows.jacobian)
        return problem.with_cost(slice(STEP), Quadratic(prior.hessian + DAMPING, prior.gradient))

    def shared(self, problems: Quadratic, counting: float) -> Quadratic:
        """The problem of the shape and the cameras, with the moments `counting` as so many independent ones."""
        marginals = problems.marginal(slice(SHAPE.start, None))
        camera, part = np.nonzero(self.free)
        precision = np.r_[np.zeros(BETAS), np.where(part == ZOOM, self.zoom_spread**-2, 1e-2)]
        away = np.r_[np.zeros(BETAS), np.log(self.guess.zooms[camera]) * (part == ZOOM)]
        mean = Quadratic(marginals.hessian.mean(0), marginals.gradient.mean(0))
        return mean * counting + Quadratic.pull(away, np.diag(precision))

    def stepped(self, robust: float, counting: float) -> "Bundle":
        problems = self.problems(self.linearised(robust))
        shared, cameras = self.shared(problems, counting).minimum(), np.zeros(self.free.shape)
        cameras[self.free] = shared[BETAS:]
        share = 1 / max(np.abs(cameras / LONGEST_STEPS).max(), 1)
        gradient = problems.gradient[:, MOTION] + problems.hessian[:, MOTION, SHAPE.start :] @ (share * shared)
        steps = Quadratic(problems.hessian[:, MOTION, MOTION], gradient).minimum()
        steps /= np.maximum(np.abs(steps[:, 3:]).max(1, keepdims=True) / LONGEST_TURN, 1)
        poses = self.poses.plus(np.c_[steps, np.tile(share * shared[:BETAS], (len(steps), 1))])
        return replace(self, guess=self.guess.plus(share * cameras), poses=poses)

    def adjusted(self, scales: Sequence[float], counting: float) -> "Bundle":
        """A step for each robust scale, in sigmas."""
        for scale in scales:
            self = self.unswapped().stepped(scale, counting)
        return self

    def moved(self, T_new_old: Array, scale: float = 1) -> "Bundle":
        """Into another world frame, after scaling the old one. The shape is left for the next step to mend."""
        T = self.guess.T_camera_world
        T = transforms.rigid(T[:, :3, :3], scale * T[:, :3, 3]) @ transforms.invert(T_new_old)
        poses = replace(self.poses, position=scale * self.poses.position).transformed(T_new_old)
        return replace(self, guess=replace(self.guess, T_camera_world=T), poses=poses)
