"""Coarser meshes of a body."""

from functools import lru_cache

import numpy as np

from hmr_ros.body.model import BodyModel
from hmr_ros.body.points import Points
from hmr_ros.geometry import Array, Float, Int
from hmr_ros.geometry.rotations import unit

SURFACE_CELL_M = 0.15


def _thinned(model: BodyModel, cell_m: float) -> tuple[Int[Array, " kept"], Int[Array, " vertices"]]:
    """The vertex that is kept for each cell of space and part, and the cell of every vertex."""
    vertices = model.template
    keys = np.c_[np.floor(vertices / cell_m), model.weights.argmax(1)].astype(int)
    keys -= keys.min(0)
    cells = np.unique(np.ravel_multi_index(keys.T, keys.max(0) + 1), return_inverse=True)[1]
    middles = np.stack([np.bincount(cells, axis) for axis in vertices.T], 1) / np.bincount(cells)[:, None]
    order = np.argsort(np.linalg.norm(vertices - middles[cells], axis=1))
    return order[np.unique(cells[order], return_index=True)[1]], cells


@lru_cache(maxsize=4)
def coarse(model: BodyModel, cell_m: float) -> BodyModel:
    """The body with one vertex kept for each cell of space and part."""
    kept, cells = _thinned(model, cell_m)
    faces = cells[model.faces]
    faces = faces[(faces != np.roll(faces, 1, 1)).all(1)]
    faces = faces[np.unique(np.sort(faces, 1), axis=0, return_index=True)[1]]
    return model.subset(kept, faces)


def vertex_normals(vertices: Array, faces: Array) -> Array:
    a, b, c = vertices[faces.T]
    across = np.cross(b - a, c - a)
    return unit(np.stack([np.bincount(faces.T.ravel(), np.tile(axis, 3), len(vertices)) for axis in across.T], -1))


@lru_cache(maxsize=2)
def surface(model: BodyModel) -> tuple[Points, Float[Array, "points 3"]]:
    """A few hundred points all over the skin, and their normals at rest."""
    chosen = _thinned(model, SURFACE_CELL_M)[0]
    regressor = np.equal.outer(chosen, np.arange(len(model.template)))
    return Points.blending(model, regressor), vertex_normals(model.template, model.faces)[chosen]
