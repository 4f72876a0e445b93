"""A body's stature and volume, and the changes of shape that alter one and leave the other."""

from functools import lru_cache

import numpy as np

from hmr_ros.body.model import BodyModel, shaped
from hmr_ros.body.skeleton import BETAS
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.rotations import unit


@lru_cache(maxsize=2)
def stature_shapes(model: BodyModel) -> Float[Array, " 11"]:
    """The stature in metres, as a constant and a factor for each beta."""
    heights = model.shapes[:, 1]
    return (heights[heights[:, 0].argmax()] - heights[heights[:, 0].argmin()]).astype(float)


def stature(model: BodyModel, betas: Float[Array, " 10"]) -> float:
    return float(stature_shapes(model) @ np.r_[1, betas])


def shape_of_stature(model: BodyModel, metres: Float[Array, "*batch"]) -> Float[Array, "*batch 10"]:
    """The likeliest betas of someone so tall."""
    mean, gains = np.split(stature_shapes(model), [1])
    return (metres[..., None] - mean) * gains / (gains @ gains)


def volume(model: BodyModel, betas: Float[Array, "*batch 10"]) -> Float[Array, "*batch"]:
    """In cubic metres."""
    a, b, c = np.moveaxis(shaped(model.shapes, betas)[..., model.faces, :], -2, 0)
    return (np.cross(a, b) * c).sum((-1, -2), float) / 6


@lru_cache(maxsize=2)
def excess_volume(model: BodyModel) -> Float[Array, " 10"]:
    """The volume that each beta adds, beyond what goes with the stature that it adds."""
    gains = volume(model, np.eye(BETAS)) - volume(model, np.zeros(BETAS))
    taller = unit(stature_shapes(model)[1:])
    return gains - taller * (taller @ gains)
