"""Coarser meshes of a body."""

from functools import lru_cache

import numpy as np

from hmr_ros.body.model import BodyModel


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
