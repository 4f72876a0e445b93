"""Starts the body from each view's own estimate: cold from the grid, or warm from a prediction."""

from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.body.landmarks import POINT
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import ANGLES, ROOT, SHIFT, TURN, Pose
from hmr_ros.body.skeleton import JOINT, MOVES, MOVING
from hmr_ros.geometry import Array, Float, transforms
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
FRESH = 0.6  # Of the way to one view's own pose. What few views hardly fix would drift, fed back on itself.
ROOT_PRIOR_WEIGHT = 0.2  # The rounds look at the same images again.


@dataclass(frozen=True, eq=False)
class Estimates:
    """The start network's outputs."""

    R_crop_body: Float[Array, "*batch views 3 3"]
    pelvis: Float[Array, "*batch views 2"]  # Pixels.
    pixels_per_m: Float[Array, "*batch views"]  # The weak-perspective scale.
    sigmas: Float[
        Array, "*batch views 3"
    ]  # Of the orientation in radians, the pelvis in pixels, and the log of the scale.
    angles: Float[Array, "*batch 63"]

    def reaches(self, crops: Crops) -> Float[Array, "*batch views 3"]:
        """From each camera to the pelvis of a body of `STATURE_M` (Equation 4)."""
        return crops.rays(self.pelvis[..., None, :])[..., 0, :] * (crops.focal / self.pixels_per_m)[..., None]


@dataclass(frozen=True, eq=False)
class Start:
    pose: Pose
    crops: Crops
    root_prior: Quadratic | None  # About `pose`.


def stature_shapes(model: BodyModel) -> Float[Array, " 11"]:
    """(11,): the stature as a function of the betas."""
    heights = model.shapes[:, 1]
    return (heights[heights[:, 0].argmax()] - heights[heights[:, 0].argmin()]).astype(float)


def least_turn(pose: Pose, crops: Crops, estimates: Estimates) -> Float[Array, "*batch"]:
    """The smallest angle between the body's orientation and any view's estimate of it."""
    seen = transposed(crops.T_crop_world[..., :3, :3]) @ estimates.R_crop_body
    return angle_between(seen, pose.rotation[..., None, :, :]).min(-1)


def unseen_legs(visible: Array) -> list[str]:
    """The sides whose knee and ankle no view shows. `visible` (V, 17) says which keypoints each does."""
    return [side for side in ("left", "right") if not visible[:, [POINT[f"{side}_knee"], POINT[f"{side}_ankle"]]].any()]


def without_unseen_legs(prediction: Pose, estimates: Estimates, visible: Array) -> Pose:
    """A leg that no view shows starts from the fresh guess. Fed back on itself, it would drift anywhere."""
    angles = prediction.angles
    for side in unseen_legs(visible):
        angles = np.where(np.repeat(MOVES[JOINT[f"{side}_hip"], 1 : MOVING + 1], 3), estimates.angles, angles)
    return replace(prediction, angles=angles)


def _root(
    crops: Crops, estimates: Estimates, views: slice
) -> tuple[Float[Array, "*batch 3"], Float[Array, "*batch 3 3"], Float[Array, "*batch 6 6"], Float[Array, "*batch"]]:
    """The aligner's and the solver's results: position, rotation, their precision, and scale."""
    reaches, T_crop_world = estimates.reaches(crops)[..., views, :], crops.T_crop_world[..., views, :, :]
    turn, pixels, scale = np.moveaxis(estimates.sigmas[..., views, :], -1, 0)
    rotation = align(estimates.R_crop_body[..., views, :, :], T_crop_world[..., :3, :3], turn**-2)
    across, along = pixels / estimates.pixels_per_m[..., views], scale * np.linalg.norm(reaches, axis=-1)
    position, inverse_sigma, size = solve_translation(transforms.origin(T_crop_world), reaches, across, along)
    precision = np.zeros((*size.shape, 6, 6))
    precision[..., SHIFT, SHIFT] = inverse_sigma
    precision[..., TURN, TURN] = (turn**-2).sum(-1)[..., None, None] * np.eye(3)
    return position, rotation, precision, size.clip(*SCALES)


def _relocated(pose: Pose, crops: Crops, estimates: Estimates) -> Crops:
    """Each view placed where its own estimate has it, for want of a calibration."""
    local = transforms.matvec(crops.T_crop_world[..., :3, :3], estimates.reaches(crops))
    T_body_world = invert(rigid(pose.rotation, pose.position))[..., None, :, :]
    return replace(crops, T_crop_world=rigid(estimates.R_crop_body, local) @ T_body_world)


def cold_start(model: BodyModel, crops: Crops, estimates: Estimates, calibrated: bool) -> Start:
    position, rotation, precision, size = _root(crops, estimates, slice(None if calibrated else 1))
    stature = stature_shapes(model)  # SMPL has no scale: take the likeliest shape of that stature.
    betas = (size * STATURE_M - stature[0])[..., None] * stature[1:] / (stature[1:] @ stature[1:])
    pose = Pose(position, rotation, estimates.angles, betas)
    prior = Quadratic(precision * ROOT_PRIOR_WEIGHT, np.zeros(precision.shape[:-1]))
    return Start(pose, crops if calibrated else _relocated(pose, crops, estimates), prior)


def warm_start(prediction: Pose, crops: Crops, estimates: Estimates, calibrated: bool) -> Start:
    position, rotation, precision, _ = _root(crops, estimates, slice(None if calibrated else 1))
    turn = log(prediction.rotation @ transposed(rotation))
    agreeing = geman_mcclure((turn * turn).sum(-1), FLIPPED)[..., None]
    precision[..., TURN, TURN] *= agreeing[..., None] ** 4
    measured = Quadratic.pull(np.concatenate([prediction.position - position, turn], -1), precision)
    step = np.zeros_like(prediction.minus(prediction))
    step[..., ANGLES] = (estimates.angles - prediction.angles) * agreeing * FRESH / crops.focal.shape[-1]
    step[..., ROOT] = (measured + Quadratic(PREDICTION_PRECISION, np.zeros(6))).minimum()
    return Start(prediction.plus(step), crops, measured.after(step[..., ROOT]) * ROOT_PRIOR_WEIGHT)
