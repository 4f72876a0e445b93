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
PYTHON_2_MODULES = {"copy_reg": "copyreg", "__builtin__": "builtins"}
FIELDS = ("v_template", "shapedirs", "posedirs", "J_regressor", "weights", "kintree_table", "f")
EXPECTED = (
    f"Expected an SMPL model (.pkl or .npz) with {JOINTS} joints and the arrays {', '.join(FIELDS)}, such as "
    "SMPL_NEUTRAL.pkl from smpl.is.tue.mpg.de. Leave the option out to use the open body."
)


class _Inert:
    """Stands in for chumpy's arrays and SciPy's sparse matrices, and only holds their fields."""

    x: Any

    def dense(self) -> Array:
        return _dense(self.x)


def _dense(value: Any) -> Array:
    return value.dense() if isinstance(value, _Inert) else np.asarray(value)


class _Selection(_Inert):
    """What indexing a chumpy array gives, as when a model is cut to ten betas."""

    a: Any
    idxs: Array
    preferred_shape = -1

    def dense(self) -> Array:
        return _dense(self.a).ravel()[self.idxs].reshape(self.preferred_shape)


class _Sparse(_Inert):
    """SciPy's coordinate format, whose fields have changed names between releases."""

    data: Array

    def places(self) -> tuple[Array, Array]:
        fields = vars(self)
        return fields["coords"] if "coords" in fields else (fields["row"], fields["col"])

    def dense(self) -> Array:
        rows, columns = map(int, vars(self).get("_shape") or vars(self)["shape"])
        if 8 * rows * columns > LARGEST_FILE_BYTES:
            raise ValueError(f"it has a sparse matrix of {rows} x {columns}")
        matrix = np.zeros((rows, columns))
        np.add.at(matrix, tuple(self.places()), self.data)
        return matrix


class _SparseRows(_Sparse):
    indices: Array
    indptr: Array

    def places(self) -> tuple[Array, Array]:
        return np.searchsorted(self.indptr, np.arange(len(self.indices)), "right") - 1, self.indices


class _SparseColumns(_SparseRows):
    def places(self) -> tuple[Array, Array]:
        return super().places()[::-1]


def _scalar(dtype: "np.dtype[Any]", content: str | bytes) -> Any:
    return np.frombuffer(content.encode("latin1") if isinstance(content, str) else content, dtype)[0]


class _ArraysOnly(pickle.Unpickler):
    """Admits what SMPL's Python 2 pickles, and their common conversions, are made of."""

    def find_class(self, module: str, name: str) -> Any:
        admitted = {
            ("chumpy", "Ch"): _Inert,
            ("chumpy", "Select"): _Selection,
            ("scipy", "coo_matrix"): _Sparse,
            ("scipy", "coo_array"): _Sparse,
            ("scipy", "csr_matrix"): _SparseRows,
            ("scipy", "csr_array"): _SparseRows,
            ("scipy", "csc_matrix"): _SparseColumns,
            ("scipy", "csc_array"): _SparseColumns,
            ("numpy", "scalar"): _scalar,
            ("numpy", "ndarray"): np.ndarray,
            ("numpy", "dtype"): np.dtype,
            ("numpy", "_reconstruct"): np.empty(0).__reduce__()[0],
            ("numpy", "_frombuffer"): np.empty(1).__reduce_ex__(5)[0],
            ("_codecs", "encode"): str.encode,
            ("copyreg", "_reconstructor"): vars(copyreg)["_reconstructor"],
            ("builtins", "object"): object,
            ("builtins", "set"): set,
            ("builtins", "bytes"): lambda: b"",  # The content of an empty array.
        }
        key = PYTHON_2_MODULES.get(module, module.partition(".")[0]), name
        if key not in admitted:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return admitted[key]


def _model(stored: Mapping[str, Any], name: str) -> BodyModel:
    if missing := [field for field in FIELDS if field not in stored]:
        raise ValueError(f"it lacks {', '.join(missing)}")
    template, shapes, bends, regressor, weights, tree, faces = (_dense(stored[field]) for field in FIELDS)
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
