"""Starts the body from each view's own estimate: cold from the grid, or warm from a prediction."""

from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.body.landmarks import POINT
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import ANGLES, ROOT, SHIFT, TURN, Pose
from hmr_ros.body.size import shape_of_stature
from hmr_ros.body.skeleton import JOINT, MOVES, MOVING
from hmr_ros.geometry import Array, Bool, Float, transforms
from hmr_ros.geometry.least_squares import Quadratic, geman_mcclure
from hmr_ros.geometry.rotations import angle_between, log, transposed
from hmr_ros.geometry.transforms import invert, rigid
from hmr_ros.paff.aligner import align
from hmr_ros.paff.solver import solve_translation
from hmr_ros.vision.crops import Crops

STATURE_M = 1.72  # Of the body that a view's scale is given for.
SCALES = (0.5, 1.25)
PREDICTION_PRECISION = np.diag([0.05**-2] * 3 + [0.12**-2] * 3)  # Metres, then radians.
FLIPPED = 0.8  # Radians past which an orientation is more likely flipped than noisy.
# A warm start moves this share of the way to the start network's pose, divided by the number of views. Angles that few
# views hardly constrain would otherwise drift.
FRESH = 0.6
ROOT_PRIOR_WEIGHT = 0.2  # Under 1, because the rounds use the same images again.
LOWER_LEGS = np.array([[POINT[f"{side}_knee"], POINT[f"{side}_ankle"]] for side in ("left", "right")])
LEG_ANGLES = np.repeat(MOVES[[JOINT["left_hip"], JOINT["right_hip"]], 1 : MOVING + 1], 3, 1) > 0


@dataclass(frozen=True, eq=False)
class Estimates:
    """The start network's outputs. A view whose sigmas are infinite is padding."""

    R_crop_body: Float[Array, "*batch views 3 3"]
    pelvis: Float[Array, "*batch views 2"]  # Pixels.
    pixels_per_m: Float[Array, "*batch views"]  # The weak-perspective scale.
    sigmas: Float[
        Array, "*batch views 3"
    ]  # Of the orientation in radians, the pelvis in pixels, and the log of the scale.
    angles: Float[Array, "*batch 63"]

    def offsets(self, crops: Crops) -> Float[Array, "*batch views 3"]:
        """From each camera to the pelvis of a body of `STATURE_M` (Equation 4)."""
        return crops.rays(self.pelvis[..., None, :])[..., 0, :] * (crops.focal / self.pixels_per_m)[..., None]


@dataclass(frozen=True, eq=False)
class Start:
    pose: Pose
    crops: Crops
    root_prior: Quadratic | None  # About `pose`.


def least_turn(pose: Pose, crops: Crops, estimates: Estimates) -> Float[Array, "*batch"]:
    """The smallest angle between the body's orientation and any view's estimate of it."""
    seen = transposed(crops.T_crop_world[..., :3, :3]) @ estimates.R_crop_body
    angles = angle_between(seen, pose.rotation[..., None, :, :])
    return np.where(np.isfinite(estimates.sigmas[..., 0]), angles, np.inf).min(-1)


def unseen_legs(visible: Bool[Array, "*batch views 17"]) -> Bool[Array, "*batch 2"]:
    """Whether no view shows the knee or the ankle, on the left and on the right."""
    return np.asarray(~visible[..., LOWER_LEGS].any((-3, -1)))


def without_unseen_legs(prediction: Pose, estimates: Estimates, visible: Bool[Array, "*batch views 17"]) -> Pose:
    """A leg that no view shows starts from the start network's pose. Fed back on itself, it would drift anywhere."""
    return replace(prediction, angles=np.where(unseen_legs(visible) @ LEG_ANGLES, estimates.angles, prediction.angles))


def _root(
    crops: Crops, estimates: Estimates, views: slice
) -> tuple[Float[Array, "*batch 3"], Float[Array, "*batch 3 3"], Float[Array, "*batch 6 6"], Float[Array, "*batch"]]:
    """The aligner's and the solver's results: position, rotation, their precision, and scale."""
    offsets, T_crop_world = estimates.offsets(crops)[..., views, :], crops.T_crop_world[..., views, :, :]
    turn, pixels, scale = np.moveaxis(estimates.sigmas[..., views, :], -1, 0)
    rotation = align(estimates.R_crop_body[..., views, :, :], T_crop_world[..., :3, :3], turn**-2)
    across, along = pixels / estimates.pixels_per_m[..., views], scale * np.linalg.norm(offsets, axis=-1)
    position, certainty, size = solve_translation(transforms.origin(T_crop_world), offsets, across, along)
    precision = np.zeros((*size.shape, 6, 6))
    precision[..., SHIFT, SHIFT] = certainty
    precision[..., TURN, TURN] = (turn**-2).sum(-1)[..., None, None] * np.eye(3)
    return position, rotation, precision, size.clip(*SCALES)


def _relocated(pose: Pose, crops: Crops, estimates: Estimates) -> Crops:
    """Without a calibration, each view is placed where its own estimate of the body puts it."""
    local = transforms.matvec(crops.T_crop_world[..., :3, :3], estimates.offsets(crops))
    T_body_world = invert(rigid(pose.rotation, pose.position))[..., None, :, :]
    return replace(crops, T_crop_world=rigid(estimates.R_crop_body, local) @ T_body_world)


def cold_start(model: BodyModel, crops: Crops, estimates: Estimates, calibrated: bool) -> Start:
    position, rotation, precision, size = _root(crops, estimates, slice(None if calibrated else 1))
    betas = shape_of_stature(model, size * STATURE_M)  # SMPL has no scale.
    pose = Pose(position, rotation, estimates.angles, betas)
    prior = Quadratic(precision * ROOT_PRIOR_WEIGHT, np.zeros(precision.shape[:-1]))
    return Start(pose, crops if calibrated else _relocated(pose, crops, estimates), prior)


def warm_start(prediction: Pose, crops: Crops, estimates: Estimates, calibrated: bool) -> Start:
    position, rotation, precision, _ = _root(crops, estimates, slice(None if calibrated else 1))
    turn = log(prediction.rotation @ transposed(rotation))
    agreeing = geman_mcclure((turn * turn).sum(-1), FLIPPED)[..., None]
    precision[..., TURN, TURN] *= agreeing[..., None] ** 4
    measured = Quadratic.pull(np.concatenate([prediction.position - position, turn], -1), precision)
    views = np.isfinite(estimates.sigmas[..., 0]).sum(-1, keepdims=True)
    step = np.zeros_like(prediction.minus(prediction))
    step[..., ANGLES] = (estimates.angles - prediction.angles) * agreeing * FRESH / views
    step[..., ROOT] = (measured + Quadratic(PREDICTION_PRECISION, np.zeros(6))).minimum()
    return Start(prediction.plus(step), crops, measured.after(step[..., ROOT]) * ROOT_PRIOR_WEIGHT)
