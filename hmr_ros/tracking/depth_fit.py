"""Fits an upright body to a patch of depth alone, by iterated closest points. Legs are enough for that."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from hmr_ros.body.fitting import Linearised
from hmr_ros.body.meshes import coarse, vertex_normals
from hmr_ros.body.model import BodyModel
from hmr_ros.body.points import Points
from hmr_ros.body.pose import ANGLES, SHAPE, STEP, Pose
from hmr_ros.body.prior import ShapePrior, pose_mixture
from hmr_ros.body.skeleton import FEET, JOINT
from hmr_ros.geometry import Array, Float, transforms
from hmr_ros.geometry.least_squares import Quadratic, geman_mcclure
from hmr_ros.geometry.rotations import unit
from hmr_ros.tracking.postures import upright
from hmr_ros.vision.patches import Patch, squared_distances
from hmr_ros.vision.relief import CLOTHES_M, noise_m

CELL_M = 0.1  # Between the points of the skin.
SURFACE_M, ON_SURFACE_M = 0.02, 0.12  # One sigma of the skin, and the most that still counts as on it.
INDEPENDENT = 50  # The samples' errors go together, so all of them count as so many.
SLIDING = 0.12  # The weight of a miss along the skin, against one across it.
SEEN_THROUGH = 0.5  # The weight with which skin that has depth behind it is drawn to the patch.
BEHIND_M = 0.3  # Depth that is further behind is of the background, so the skin is drawn only sideways.
UPRIGHT_M, BALANCE_M, RESTING_M = 0.07, 0.08, 0.015  # Sigmas: neck over pelvis, pelvis over feet, and feet on floor.
DAMPING = Quadratic(4 * np.eye(STEP), np.zeros(STEP))
LEAST_EXPLAINED = 0.7  # Of the patch. A body that covers less of it is in another posture.
STARTS = [(quarter * np.pi / 2, seated) for seated in (False, True) for quarter in range(4)]  # Turns and postures.
# Each stage takes so many steps from every start that is left, and then keeps so many starts.
COLD, WARM = [(2, 4), (3, 2), (5, 1), (6, 1)], [(3, 1), (2, 1)]


@dataclass(frozen=True, eq=False)
class _Trial:
    pose: Pose
    seated: bool
    cost: float = np.inf
    explained: float = 0


@dataclass(frozen=True, eq=False)
class _Term:
    """Whitened residuals, each with its factor from the robust cost."""

    residuals: Float[Array, "rows size"]
    jacobian: Float[Array, "rows size 79"]
    weights: Float[Array, " rows"]

    @property
    def cost(self) -> float:
        return float(self.weights @ (self.residuals**2).sum(1))

    @property
    def problem(self) -> Quadratic:
        weights = self.weights[:, None]
        return Quadratic.of((self.residuals * weights).ravel(), (self.jacobian * weights[..., None]).reshape(-1, STEP))


@lru_cache(maxsize=2)
def _skin(model: BodyModel) -> tuple[Points, Float[Array, "points 3"], Points]:
    """Points all over the skin, their normals at rest, and the joints."""
    chosen = squared_distances(coarse(model, CELL_M).template, model.template).argmin(1)
    regressor = np.equal.outer(chosen, np.arange(len(model.template))).astype(float)
    return Points.blending(model, regressor), vertex_normals(model.template, model.faces)[chosen], Points.joints(model)


def _on_skin(patch: Patch, places: Array, normals: Array, jacobian: Array, sigma: float) -> _Term:
    """Each sample lies on the nearest skin that faces the camera."""
    facing = np.flatnonzero((normals * unit(patch.camera.centre - places)).sum(1) > -0.1)
    nearest = facing[squared_distances(patch.points, places[facing]).argmin(1)]
    metric = SLIDING * np.eye(3) + (1 - SLIDING) * normals[nearest, :, None] * normals[nearest, None]
    misses = transforms.matvec(metric, places[nearest] - patch.points)
    scale = np.sqrt(INDEPENDENT / len(misses)) / sigma
    return _Term(misses * scale, metric * scale @ jacobian[nearest], geman_mcclure((misses**2).sum(1), ON_SURFACE_M))


def _not_seen_through(patch: Patch, places: Array, jacobian: Array, sigma: float) -> _Term:
    """No skin lies in front of what the camera sees."""
    camera = patch.camera
    measured = patch.depth.at(camera.project(places), camera.lens.size)
    gaps = measured - transforms.apply(camera.T_camera_world, places)[:, 2]
    rows = np.flatnonzero(gaps > 2 * sigma)
    rays = unit(places[rows] - camera.centre)
    offsets = places[rows] - patch.points[(rays @ unit(patch.points - camera.centre).T).argmax(1)]
    offsets -= rays * (offsets * rays).sum(1, keepdims=True) * (gaps[rows, None] > BEHIND_M)
    misses = (np.linalg.norm(offsets, axis=1) - SURFACE_M).clip(0)
    weights = geman_mcclure(misses**2, ON_SURFACE_M) * (misses > 0)
    scale = SEEN_THROUGH / sigma
    return _Term(misses[:, None] * scale, unit(offsets)[:, None] * scale @ jacobian[rows], weights)


def _above(joints: Linearised, upper: str, lower: list[int], up: Array, sigma: float) -> _Term:
    level = (np.eye(3) - np.outer(up, up)) / sigma
    offset, jacobian = (own[JOINT[upper]] - own[lower].mean(0) for own in (joints.points, joints.jacobian))
    return _Term((level @ offset)[None], (level @ jacobian)[None], np.ones(1))


def _resting(places: Array, jacobian: Array, up: Array, floor: float) -> _Term:
    lowest = [(places @ up).argmin()]
    return _Term((places[lowest, None] @ up - floor) / RESTING_M, up[None] @ jacobian[lowest] / RESTING_M, np.ones(1))


class DepthFit:
    """Follows one person. Their pose goes on from patch to patch, and each time one new start competes with it."""

    def __init__(self, model: BodyModel, shape: ShapePrior) -> None:
        self._model = model
        self._shape = shape
        self._last: tuple[_Trial, Array] | None = None  # With the middle of its patch.
        self._fits = 0

    def __call__(self, patch: Patch) -> Pose | None:
        """None if nobody who stands or sits would look so."""
        middle = np.median(patch.points, 0)
        self._fits += 1
        if self._last:
            last, before = self._last
            moved = np.cross(patch.up, np.cross(middle - before, patch.up))
            trials = [replace(last, pose=replace(last.pose, position=last.pose.position + moved))]
            trials.append(self._start(patch, middle, *STARTS[self._fits % len(STARTS)]))
        else:
            trials = [self._start(patch, middle, *start) for start in STARTS]
        for steps, kept in WARM if self._last else COLD:
            for _ in range(steps):
                trials = [self._step(trial, patch) for trial in trials]
            trials = sorted(trials, key=lambda trial: trial.cost)[:kept]
        self._last = trials[0], middle
        return trials[0].pose if trials[0].explained > LEAST_EXPLAINED else None

    def _start(self, patch: Patch, middle: Array, turn: float, seated: bool) -> _Trial:
        """Stands on the floor if that is known, with its front as far away as the patch."""
        towards, up = unit(middle - patch.camera.centre), patch.up
        pose = upright(towards, up, self._shape.mean, turn, seated)
        places = _skin(self._model)[0].positions(self._model.posed(pose))
        lift = middle @ up if patch.floor is None else patch.floor - (places @ up).min()
        heights = patch.points @ up - lift
        shown = np.abs(places @ up - heights.mean()) < np.ptp(heights) / 2 + CELL_M
        position = middle + CELL_M / 2 * towards - (places[shown].mean(0) if shown.any() else 0)
        return _Trial(replace(pose, position=position + up * (lift - position @ up)), seated)

    def _step(self, trial: _Trial, patch: Patch) -> _Trial:
        """One step of Gauss-Newton. The cost is that from before it."""
        pose, (skin, normals, joint_points) = trial.pose, _skin(self._model)
        body = Linearised.at(skin, pose)
        joints = Linearised(body.posed, joint_points, joint_points.by_part(body.posed))
        normals = transforms.matvec(body.posed.rotations[skin.parts], normals)
        places = body.points + CLOTHES_M * normals
        sigma = float(
            np.hypot(SURFACE_M, noise_m(np.linalg.norm(patch.points - patch.camera.centre, axis=1)).mean() / 2)
        )
        terms = [
            _on_skin(patch, places, normals, body.jacobian, sigma),
            _not_seen_through(patch, places, body.jacobian, sigma),
            _above(joints, "neck", [JOINT["pelvis"]], patch.up, UPRIGHT_M),
        ]
        if not trial.seated:
            terms.append(_above(joints, "pelvis", FEET, patch.up, BALANCE_M))
        if patch.floor is not None:
            terms.append(_resting(places, body.jacobian, patch.up, patch.floor))
        shape = self._shape.cost(pose.betas)
        problem = sum((term.problem for term in terms), DAMPING)
        problem = problem.with_cost(ANGLES, pose_mixture().cost(pose.angles)).with_cost(SHAPE, shape)
        cost = sum(term.cost for term in terms) + shape.gradient @ (pose.betas - self._shape.mean)
        cost -= 2 * pose_mixture().pulls(pose.angles)[1].max()
        return _Trial(pose.plus(problem.minimum()), trial.seated, cost, float((terms[0].weights > 0.8).mean()))
