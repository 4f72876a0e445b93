"""Coarser meshes of a body."""

from functools import lru_cache

import numpy as np

from hmr_ros.body.model import BodyModel
from hmr_ros.body.points import Points
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.rotations import unit

SURFACE_CELL_M = 0.15


@lru_cache(maxsize=4)
def coarse(model: BodyModel, cell_m: float) -> BodyModel:
    """The body with one vertex kept for each cell of space and part."""
    vertices = model.template
    keys = np.c_[np.floor(vertices / cell_m), model.weights.argmax(1)].astype(int)
    cells = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    middles = np.stack([np.bincount(cells, axis) for axis in vertices.T], 1) / np.bincount(cells)[:, None]
    order = np.argsort(np.linalg.norm(vertices - middles[cells], axis=1))
    faces = cells[model.faces]
    faces = faces[(faces != np.roll(faces, 1, 1)).all(1)]
    faces = faces[np.unique(np.sort(faces, 1), axis=0, return_index=True)[1]]
    return model.subset(order[np.unique(cells[order], return_index=True)[1]], faces)


def vertex_normals(vertices: Array, faces: Array) -> Array:
    a, b, c = vertices[faces.T]
    across = np.cross(b - a, c - a)
    return unit(np.stack([np.bincount(faces.T.ravel(), np.tile(axis, 3), len(vertices)) for axis in across.T], -1))


def surface(model: BodyModel) -> tuple[Points, Float[Array, "points 3"]]:
    """A few hundred points all over the skin, and their normals at rest."""
    vertices = model.template
    chosen = [int(np.abs(vertices - own).sum(1).argmin()) for own in coarse(model, SURFACE_CELL_M).template]
    regressor = np.zeros((len(chosen), len(vertices)))
    regressor[np.arange(len(chosen)), chosen] = 1
    return Points.blending(model, regressor), vertex_normals(vertices, model.faces)[chosen]
