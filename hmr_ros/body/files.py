"""Reads body models: the open body, or SMPL's official `.pkl` and `.npz` files."""

import copyreg
import hashlib
import io
import pickle
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from hmr_ros.body.model import BodyModel
from hmr_ros.body.skeleton import BETAS, JOINTS, PARENTS
from hmr_ros.data.assets import OPEN_BODY
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array

LARGEST_FILE_BYTES = 1 << 30
FIELDS = ("v_template", "shapedirs", "posedirs", "J_regressor", "weights", "kintree_table", "f")
EXPECTED = (
    f"Expected an SMPL model (.pkl or .npz) with {JOINTS} joints and the arrays {', '.join(FIELDS)}, such as "
    "SMPL_NEUTRAL.pkl from smpl.is.tue.mpg.de. Leave the option out to use the open body."
)


class _Inert:
    """Stands in for chumpy's arrays and SciPy's sparse matrices, and only holds their fields."""

    x: Array
    data: Array
    indices: Array
    indptr: Array

    def dense(self) -> Array:
        return self.x


class _SparseColumns(_Inert):
    def dense(self) -> Array:
        columns = len(self.indptr) - 1
        matrix = np.zeros((JOINTS, columns))
        matrix[self.indices, np.repeat(np.arange(columns), np.diff(self.indptr))] = self.data
        return matrix


class _ArraysOnly(pickle.Unpickler):
    """Admits what SMPL's Python 2 pickles, and their common conversions, are made of."""

    def find_class(self, module: str, name: str) -> Any:
        admitted = {
            ("chumpy", "Ch"): _Inert,
            ("scipy", "csc_matrix"): _SparseColumns,
            ("numpy", "ndarray"): np.ndarray,
            ("numpy", "dtype"): np.dtype,
            ("numpy", "_reconstruct"): np.empty(0).__reduce__()[0],
            ("numpy", "_frombuffer"): np.empty(1).__reduce_ex__(5)[0],
            ("_codecs", "encode"): str.encode,
            ("copy_reg", "_reconstructor"): vars(copyreg)["_reconstructor"],
            ("__builtin__", "object"): object,
            ("__builtin__", "set"): set,
        }
        key = module.partition(".")[0], name
        if key not in admitted:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return admitted[key]


def _model(stored: Mapping[str, Any], name: str) -> BodyModel:
    if missing := [field for field in FIELDS if field not in stored]:
        raise ValueError(f"it lacks {', '.join(missing)}")
    template, shapes, bends, regressor, weights, tree, faces = (
        value.dense() if isinstance(value, _Inert) else np.asarray(value) for value in map(stored.get, FIELDS)
    )
    if tree.shape != (2, JOINTS) or (tree[0, 1:] != PARENTS[1:]).any():
        raise ValueError(f"its skeleton of {tree.shape[-1]} joints is not SMPL's")
    count = len(template)
    found = [template.shape, shapes[..., :BETAS].shape, bends.shape, regressor.shape, weights.shape, faces.shape[1:]]
    wanted = [(count, 3), (count, 3, BETAS), (count, 3, 9 * (JOINTS - 1)), (JOINTS, count), (count, JOINTS), (3,)]
    if found != wanted or not 0 <= faces.min() <= faces.max() < count:
        raise ValueError("its arrays' shapes do not fit together")
    shapes = np.dstack([template, shapes[..., :BETAS]]).astype(np.float32)
    bend_shapes = bends.astype(np.float32) if bends.any() else None
    if not all(np.isfinite(part).all() for part in (shapes, bend_shapes, regressor, weights) if part is not None):
        raise ValueError("it holds NaN")
    joint_shapes = np.tensordot(regressor.astype(float), shapes, 1)
    return BodyModel(name, shapes, bend_shapes, weights.astype(np.float32), faces.astype(np.int32), joint_shapes)


@lru_cache(maxsize=2)
def load_body(path: Path | None = None) -> BodyModel:
    """The open body by default. A model's name ends in the start of its file's SHA-256."""
    path = path or OPEN_BODY
    try:
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise ValueError("it is larger than 1 GiB")
        content = path.read_bytes()
        name = f"{path.stem}@{hashlib.sha256(content).hexdigest()[:12]}"
        if path.suffix.lower() == ".npz":
            return _model(np.load(io.BytesIO(content)), name)
        return _model(_ArraysOnly(io.BytesIO(content), encoding="latin1").load(), name)
    except Exception as error:  # A damaged pickle or archive can raise almost anything.
        raise HmrError(f"Cannot use {path} as a body model: {error}. {EXPECTED}") from error
