"""A stand-in for the licensed SMPL files: another mesh and skeleton, with pose blend shapes, in their layout."""

import pickle
import sys
import types
from unittest import mock

import numpy as np
from scipy import sparse

from hmr_ros.body.attachment import attach, vertex_areas
from hmr_ros.data.assets import OPEN_BODY


def official_arrays():
    stored, rng = dict(np.load(OPEN_BODY)), np.random.default_rng(0)
    order = rng.permutation(len(stored["v_template"]))
    template = stored["v_template"][order].astype(float) * 1.02
    faces, regressor = np.argsort(order)[stored["f"]], stored["J_regressor"][:, order].astype(float)
    for hip, side in ((1, 1), (2, -1)):  # SMPL's hips lie lower and closer together.
        regressor[hip] = attach(np.array([0.069 * side, -0.314, 0.022]), template, vertex_areas(template, faces))
    mixing = np.linalg.qr(rng.normal(size=(10, 10)))[0]
    return {
        "v_template": template,
        "shapedirs": np.dstack([stored["shapedirs"][order] @ mixing, np.ones((len(order), 3, 6))]),
        "posedirs": (np.sin(9 * template)[..., None] * rng.normal(0, 1e-3, 207)).astype("f4"),
        "J_regressor": regressor,
        "weights": stored["weights"][order].astype(float),
        "kintree_table": stored["kintree_table"].astype("u4"),
        "f": faces.astype("u4"),
    }


def write_pickle(path, arrays, matrix=sparse.csc_matrix, cut=False, protocol=2):
    """With chumpy's arrays and a sparse regressor, in Python 2's protocol. `cut` keeps ten betas, as chumpy indexes."""
    module = types.ModuleType("chumpy.ch")
    module.Ch, module.Select = (type(name, (), {"__module__": "chumpy.ch"}) for name in ("Ch", "Select"))
    shapes = module.Ch()
    vars(shapes).update(x=arrays["shapedirs"], _dirty_vars=set(), _itr=None)
    if cut:
        kept = np.arange(shapes.x.size).reshape(shapes.x.shape)[..., :10]
        fields = {"a": shapes, "idxs": kept.ravel(), "preferred_shape": kept.shape}
        vars(shapes := module.Select()).update(fields)
    content = arrays | {"shapedirs": shapes, "J_regressor": matrix(arrays["J_regressor"]), "bs_style": "lbs"}
    with mock.patch.dict(sys.modules, {"chumpy": module, "chumpy.ch": module}):
        path.write_bytes(pickle.dumps(content, protocol))


def smplx_output(arrays, parameters):
    import smplx
    import torch

    oracle = smplx.SMPL("", data_struct=smplx.utils.Struct(**arrays), num_betas=10)
    names = ("global_orient", "body_pose", "betas", "transl")
    with torch.no_grad():
        output = oracle(**{name: torch.tensor(parameters[name], dtype=torch.float32) for name in names})
    return output.joints[:, :24].numpy(), output.vertices.numpy()
