"""Ties a point in space to the skin round it, so that it follows shape and pose."""

import numpy as np

from hmr_ros.geometry import Array, Float, Int

NEAREST_SPREAD_M = 0.012
NEIGHBOURHOOD = 2.5  # In spreads.
MOST_LEVERAGE = 1.6  # Past this the skin is all to one side, and the neighbourhood must grow.


def vertex_areas(vertices: Float[Array, "vertices 3"], faces: Int[Array, "faces 3"]) -> Float[Array, " vertices"]:
    a, b, c = vertices[faces.T]
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=-1) / 6
    return np.bincount(faces.ravel(), np.repeat(areas, 3), len(vertices))


def attach(
    point: Float[Array, " 3"], vertices: Float[Array, "vertices 3"], areas: Float[Array, " vertices"]
) -> Float[Array, " vertices"]:
    """Weights that sum to 1 and blend the vertices near `point` into it.

    This is moving least squares. Vertices count by their area, so the result does not depend on
    how the skin is meshed; one of area 0 is left out.
    """
    offsets = vertices - point
    distances = np.sqrt(np.einsum("vi,vi->v", offsets, offsets))
    spread = max(1.2 * distances[areas > 0].min(), NEAREST_SPREAD_M)
    for wider in spread * 1.3 ** np.arange(5):
        near = np.flatnonzero(distances < NEIGHBOURHOOD * wider)
        kernel = areas[near] * np.exp(-0.5 * (distances[near] / wider) ** 2)
        kernel /= kernel.sum()
        basis = np.c_[np.ones(len(near)), offsets[near] / wider]
        # Flat skin fixes nothing along its normal: the ridge leaves such a point on the skin.
        moments = (basis.T * kernel) @ basis + np.diag([0, 1e-3, 1e-3, 1e-3])
        blend = kernel * (basis @ np.linalg.inv(moments)[0])
        if np.abs(blend).sum() < MOST_LEVERAGE:
            break
    weights = np.zeros(len(vertices))
    weights[near] = blend
    return weights
