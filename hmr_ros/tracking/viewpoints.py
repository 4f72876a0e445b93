"""What each camera can see of a person, and which cameras are worth encoding."""

from collections.abc import Sequence

import numpy as np

from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rotations import unit

LEAST_VISIBLE = 0.2  # The share of the points that must lie in the image.
LEAST_PX_PER_M = 20
ENOUGH_PX_PER_M = 110  # A crop holds no more.
COVER_RADIUS_M = 0.1
IN_FRONT_M = 0.15
# Cameras disagree a little, so each change of views moves the body: a turn lasts some frames.
TURN_FRAMES = 12
IDLE_BONUS, MOST_IDLE = 0.03, 36  # For each frame that a camera has waited, up to this many.


def covered(centres: Array, points: Array, others: Sequence[Array]) -> Array:
    """(V, P): the points that another person's (P, 3) hide from each camera's centre."""
    offsets = points - centres[:, None]
    distances = np.linalg.norm(offsets, axis=-1, keepdims=True)
    hidden = np.zeros(offsets.shape[:2], bool)
    for other in others:
        theirs = other - centres[:, None]
        along = offsets / distances @ theirs.swapaxes(1, 2)
        beside = (theirs * theirs).sum(-1)[:, None] - along * along
        hidden |= ((beside < COVER_RADIUS_M**2) & (along > 0) & (along < distances - IN_FRONT_M)).any(-1)
    return hidden


def worth(cameras: Sequence[Camera], pelvis: Array, visible: Array, hidden: Array) -> Array:
    """(V,) from 0, for a camera that cannot see the person, to 1."""
    sharpness = np.array([c.lens.matrix[0, 0] / max(np.linalg.norm(pelvis - c.centre), 0.1) for c in cameras])
    usable = (visible.mean(1) >= LEAST_VISIBLE) & (sharpness >= LEAST_PX_PER_M)
    return usable * (visible * np.where(hidden, 0.25, 1)).mean(1) * np.minimum(sharpness / ENOUGH_PX_PER_M, 1)


def choose(centres: Array, pelvis: Array, worths: Array, idle: Array, most: int) -> list[int]:
    """Greedily, the views that add the most to what is known of a point's position, taking turns."""
    usable = np.flatnonzero(worths > 0).tolist()
    if len(usable) <= most:
        return usable
    rays = unit(pelvis - centres)
    gains = (worths * (1 + IDLE_BONUS * np.where(idle, np.minimum(idle, MOST_IDLE), TURN_FRAMES)))[:, None, None]
    gains = gains * (np.eye(3) - rays[:, :, None] * rays[:, None])
    known, chosen = 0.05 * np.eye(3), []
    for _ in range(most):
        chosen.append(usable.pop(int(np.linalg.det(known + gains[usable]).argmax())))
        known = known + gains[chosen[-1]]
    return sorted(chosen)
