"""The papers' measures. Points are (N, P, 3) in metres; results are in millimetres, degrees and percent."""

import numpy as np

from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import angle_between, nearest_rotation, transposed

PCK_M = 0.15
AUC_THRESHOLDS_M = np.linspace(0, PCK_M, 31)
CHI_SQUARED_95 = 7.815  # With three degrees of freedom.
MESHES_AT_ONCE = 32


def distances(found: Array, truth: Array) -> Array:
    return np.linalg.norm(found - truth, axis=-1)


def procrustes(found: Array, truth: Array) -> Array:
    """`found` after the rotation, scale and shift that bring it nearest to `truth`."""
    middle = truth.mean(-2, keepdims=True)
    found = found - found.mean(-2, keepdims=True)
    turned = found @ nearest_rotation(transposed(found) @ (truth - middle))
    scale = (turned * (truth - middle)).sum((-1, -2), keepdims=True) / (found * found).sum((-1, -2), keepdims=True)
    return scale * turned + middle


def point_metrics(found: Array, truth: Array, found_root: Array, true_root: Array) -> dict[str, float]:
    """As in the paper, MPJPE, PCK and AUC are taken with the roots (N, 3) brought together."""
    errors = distances(found - found_root[:, None], truth - true_root[:, None])
    return {
        "mpjpe_mm": 1000 * errors.mean(),
        "pa_mpjpe_mm": 1000 * distances(procrustes(found, truth), truth).mean(),
        "world_mpjpe_mm": 1000 * distances(found, truth).mean(),
        "pck": 100 * (errors <= PCK_M).mean(),
        "auc": 100 * (errors[..., None] <= AUC_THRESHOLDS_M).mean(),
        "translation_mm": 1000 * distances(found_root, true_root).mean(),
    }


def body_metrics(model: BodyModel, found: Pose, truth: Pose) -> dict[str, float]:
    """Over SMPL's 24 joints and all the vertices."""
    metrics = point_metrics(model.posed(found).joints, model.posed(truth).joints, found.position, truth.position)
    vertex_errors = []
    for first in range(0, len(found.position), MESHES_AT_ONCE):
        poses = (pose[first : first + MESHES_AT_ONCE] for pose in (found, truth))
        vertex_errors.append(distances(*(model.vertices(pose) - pose.position[:, None] for pose in poses)).mean(1))
    return metrics | {
        "pve_mm": 1000 * float(np.concatenate(vertex_errors).mean()),
        "orientation_deg": float(np.degrees(angle_between(found.rotation, truth.rotation)).mean()),
    }


def squared_sigmas(errors: Array, covariance: Array) -> Array:
    return (errors * np.linalg.solve(covariance, errors[..., None])[..., 0]).sum(-1)


def coverage(errors: Array, covariance: Array) -> float:
    """The percentage of errors inside their 95% ellipsoid."""
    return float(100 * (squared_sigmas(errors, covariance) <= CHI_SQUARED_95).mean())
