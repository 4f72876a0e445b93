"""The one test of left against right. A detector that takes a back for a front exchanges the two."""

import numpy as np

from hmr_ros.body.landmarks import MIRRORED
from hmr_ros.geometry import Array, Bool, Float, Int

SCALE_M = 0.13  # Past this distance a point's cost grows only slowly.
MARGIN = 0.85


def favours_swap(straight: Float[Array, "*batch"] | float, mirrored: Float[Array, "*batch"]) -> Bool[Array, "*batch"]:
    """Compares the costs of the two labellings. The detector's own stands unless the other is clearly better."""
    return mirrored < MARGIN * straight


def is_swapped(
    observed: Float[Array, "*batch points axes"],
    weights: Float[Array, "*batch points"],
    expected: Float[Array, "*batch points axes"],
    scale: float = SCALE_M,
    mirror: Int[Array, " points"] = MIRRORED,
) -> Bool[Array, "*batch"]:
    """Whether the observed points fit the body's with left and right exchanged. `scale` is `SCALE_M` in their unit."""

    def cost(points: Array) -> Array:
        return (weights * np.log1p(((observed - points) ** 2).sum(-1) / scale**2)).sum(-1)

    return favours_swap(cost(expected), cost(expected[..., mirror[: observed.shape[-2]], :]))


def unswapped(
    values: Float[Array, "*batch points columns"], swapped: Bool[Array, "*batch"]
) -> Float[Array, "*batch points columns"]:
    """Exchanges the rows of left and right wherever they were `swapped`."""
    if not swapped.any():
        return values
    return np.where(swapped[..., None, None], values[..., MIRRORED[: values.shape[-2]], :], values)
