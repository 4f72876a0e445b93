"""Measures a result against a reference, both laid out as `bodies.npz`."""

from collections.abc import Mapping

import numpy as np

from hmr_ros.body.landmarks import HIPS
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.recordings.results import SHAPES
from hmr_ros.training import metrics

SAME_PERSON_M = 0.5
PARAMETERS = ("global_orient", "body_pose", "betas", "transl")


def checked(arrays: Mapping[str, Array], names: tuple[str, ...], whose: str) -> list[Array]:
    rows = len(arrays.get("frame", ()))
    for name in ("frame", *names):
        wanted = (rows, *SHAPES.get(name, ()))
        if name not in arrays or arrays[name].shape != wanted or arrays[name].dtype.kind not in "iuf":
            raise HmrError(
                f"{whose} needs `{name}`, as numbers of the shape {('N', *wanted[1:])}. See docs/recordings.md."
            )
        if not np.isfinite(arrays[name]).all():
            raise HmrError(f"{whose} has NaN in `{name}`. Leave those rows out.")
    return [arrays[name] for name in names]


def poses_of(model: BodyModel, arrays: Mapping[str, Array], whose: str) -> Pose:
    if "body_model" in arrays and str(arrays["body_model"]) != model.name:
        raise HmrError(
            f"{whose} is of the body {arrays['body_model']}, not {model.name}. Name its file with --body-model."
        )
    return model.from_smpl(*checked(arrays, PARAMETERS, whose))


def _matched(frames: Array, roots: Array, true_frames: Array, true_roots: Array) -> Array:
    """Rows (2, N) of the result and the reference, nearest first within each frame."""
    pairs, order = [], np.argsort(frames, kind="stable")
    for row, (first, last) in enumerate(np.searchsorted(frames[order], [true_frames, true_frames + 1]).T):
        pairs += [(np.linalg.norm(roots[own] - true_roots[row]), own, row) for own in order[first:last]]
    taken: dict[int, int] = {}
    used = set()
    for distance, own, row in sorted(pairs):
        if distance < SAME_PERSON_M and own not in used and taken.setdefault(row, own) == own:
            used.add(own)
    return np.array([list(taken.values()), list(taken)], int)


def compare(model: BodyModel, result: Mapping[str, Array], reference: Mapping[str, Array]) -> dict[str, float]:
    """Over the meshes if the reference has SMPL's parameters, else over its `joints`, else its `keypoints`."""
    whole = all(name in reference for name in PARAMETERS)
    kind = "joints" if whole or "joints" in reference else "keypoints"
    if whole:
        poses = poses_of(model, result, "The result"), poses_of(model, reference, "The reference")
        found, truth = (model.posed(pose).joints for pose in poses)
    else:
        (found,), (truth,) = checked(result, (kind,), "The result"), checked(reference, (kind,), "The reference")
    roots, true_roots = (points[:, 0] if kind == "joints" else points[:, HIPS].mean(1) for points in (found, truth))
    own, true = _matched(result["frame"], roots, reference["frame"], true_roots)
    if not len(own):
        raise HmrError(
            "No body lies within half a metre of the reference's. Check that both are in metres, in one frame."
        )
    counts = {"recall": 100 * len(own) / len(truth)}
    if whole:
        return metrics.body_metrics(model, poses[0][own], poses[1][true]) | counts
    return metrics.point_metrics(found[own], truth[true], roots[own], true_roots[true]) | counts
