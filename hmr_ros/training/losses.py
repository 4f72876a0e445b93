"""The paper's losses (PaFF, Equation 1), and ours: the likelihood of what each view says."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from hmr_ros.body.fitting import LONGEST_TURN, normalised_coordinates, residuals
from hmr_ros.body.landmarks import COCO, SAMPLED
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import ANGLES, SHAPE, SHIFT, STEP, TURN, Pose
from hmr_ros.body.size import stature_shapes
from hmr_ros.geometry import Array
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.paff.feedback import Round, Update
from hmr_ros.paff.start import STATURE_M
from hmr_ros.vision.crops import Crops

FREEDOMS = 4  # Of the Student's t that errors are taken to follow.
# Equation 1's weights, for errors in metres, radians and betas.
KEYPOINTS_2D, POINTS_3D, POSE, SHAPE_ERROR, SHAPE_SIZE, SCALE = 10, 100, 2, 0.3, 0.01, 0.01
POINT_WEIGHTS = np.where(np.arange(len(SAMPLED)) < len(COCO), 1.3, 0.85)


def like(array: Array, other: Tensor) -> Tensor:
    return torch.as_tensor(np.asarray(array, np.float32), device=other.device)


def _surprise(whitened: Tensor, log_determinant: Tensor) -> Tensor:
    size = whitened.shape[-1]
    return ((FREEDOMS + size) / 2 * torch.log1p((whitened**2).sum(-1) / FREEDOMS) - log_determinant).mean()


def length(vectors: Tensor, softness: float) -> Tensor:
    return ((vectors**2).sum(-1) + softness**2).sqrt()


def start_loss(model: BodyModel, outputs: tuple[Tensor, ...], truth: Pose, crops: Crops) -> Tensor:
    rotation, pelvis, pixels_per_m, sigmas, angles = outputs
    _, depth = normalised_coordinates(crops.T_crop_world, truth.position[:, None], truth.position)
    stature = stature_shapes(model)
    size = (stature[0] + truth.betas @ stature[1:])[:, None] / STATURE_M
    turned = rotation - like(crops.T_crop_world[..., :3, :3] @ truth.rotation[:, None], rotation)
    errors = (
        length(turned.flatten(-2), 1e-3)[..., None].expand(-1, -1, 3) / 6**0.5,  # Radians about each axis.
        pelvis - like(crops.project(truth.position[:, None, None])[:, :, 0], pelvis),
        (pixels_per_m.log() - like(np.log(size * crops.focal / depth[..., 0, 0]), pelvis))[..., None],
    )
    likelihood = sum(
        _surprise(error / sigma[..., None], -error.shape[-1] * sigma.log())
        for error, sigma in zip(errors, sigmas.unbind(-1), strict=True)
    )
    bent = length((angles - like(truth.angles, angles)).unflatten(-1, (-1, 3)), 0.02).mean()
    vanishing = torch.exp(-2 * pixels_per_m / 100).mean()
    return likelihood + 3 * errors[0].mean() + 30 * bent + SCALE * vanishing


def offset_loss(before: Round, offsets: Tensor, whitening: Tensor, true_coordinates: Array) -> Tensor:
    errors = offsets - like((true_coordinates - before.coordinates) * before.depth, offsets)
    whitened = (whitening * errors[..., None, :]).sum(-1)
    logs = whitening.diagonal(dim1=-2, dim2=-1).log()
    return _surprise(whitened[..., :2], logs[..., :2].sum(-1)) + _surprise(whitened[..., 2:], logs[..., 2])


def _body_gradient(after: Round, truth: Pose, true_points: Array, true_coordinates: Array) -> Array:
    """Equation 1's gradient in a step of the body, with the Jacobian as a constant."""
    body, step = after.body, torch.zeros((len(true_points), STEP), requires_grad=True)
    moved = (like(body.jacobian, step).flatten(1, 2) @ step[..., None]).view(true_points.shape)
    errors = like(body.points - true_points, step) + moved
    if not after.priors.calibrated or after.coordinates.shape[1] == 1:  # Nothing fixes the distance.
        errors = errors - 0.9 * (like(body.pose.position - truth.position, step) + step[:, SHIFT])[:, None]
    keypoints = slice(len(COCO))
    sideways = moved[:, None, keypoints] @ like(after.crops.T_crop_world[..., :2, :3], step).transpose(-1, -2)
    in_views = like(((after.coordinates - true_coordinates) * after.depth)[..., keypoints, :2], step) + sideways
    away = like(body.pose.minus(truth), step) + step
    losses = (
        KEYPOINTS_2D * length(in_views, 0.005).mean(),
        POINTS_3D * (like(POINT_WEIGHTS, step) * (length(errors, 0.005) + 0.15).log() * 0.18).mean(),
        POSE * length(away[:, ANGLES].unflatten(-1, (-1, 3)), 0.02).mean(),
        SHAPE_ERROR * away[:, SHAPE].abs().mean(),
        SHAPE_SIZE * (like(body.pose.betas, step) + step[:, SHAPE]).abs().mean(),
    )
    return torch.autograd.grad(torch.stack(losses).sum(), step)[0].numpy()


def body_loss(
    before: Round,
    update: Update,
    offsets: Tensor,
    whitening: Tensor,
    truth: Pose,
    true_points: Array,
    true_coordinates: Array,
) -> Tensor:
    """A stand-in whose gradient is that of Equation 1 through the step's linear solve."""
    gradient = np.zeros_like(update.problem.gradient)
    gradient[:, :STEP] = _body_gradient(update.after, truth, true_points, true_coordinates)
    step = update.problem.minimum()
    gradient[np.abs(step[:, TURN.start : ANGLES.stop]).max(1) > LONGEST_TURN] = 0  # Such a step was cut short.
    descent = Quadratic(update.problem.hessian, gradient).minimum()
    in_metres = np.broadcast_to(before.depth[..., None] * np.eye(3), whitening.shape)
    moved, jacobian = residuals(
        update.body, replace(update.measurements, coordinates=before.coordinates, whitening=in_metres)
    )
    both = jacobian.reshape(len(step), -1, step.shape[1]) @ np.stack([descent, step], -1)
    wanted, stepped = np.moveaxis(both, -1, 0).reshape(2, *moved.shape)
    sides = like(wanted, offsets), like(moved + stepped, offsets) - offsets
    left, right = ((whitening * side[..., None, :]).sum(-1) for side in sides)
    return (left * right).sum()
