"""Which feet are planted, so that `full` smoothing can hold them still and an export can mark them."""

import numpy as np

from hmr_ros.body.skeleton import FEET, JOINTS
from hmr_ros.geometry import Array, Float
from hmr_ros.temporal.thmmr import Tokens

SPAN_S = 0.11  # A joint's speed is taken from this long before to this long after.
PLANTED_M_S = 0.2  # A joint that seems to move at this speed is as likely planted as not.
HELD_UP_M = 0.1  # A foot that is this far above the other is in the air, however still it is.


def stillness(stamps: Float[Array, " frames"], joints: Float[Array, "frames 24 3"]) -> Float[Array, " 4"]:
    """From 0 to 1 for each of `FEET`, over these frames. It is NaN if they are too few to give a speed."""
    if len(stamps) <= 2:
        return np.full(len(FEET), np.nan)
    times = stamps - stamps.mean()
    speeds = np.linalg.norm(np.tensordot(times, joints[:, FEET], 1), axis=-1) / (times @ times)
    return np.asarray(1 / (1 + (speeds / PLANTED_M_S) ** 8))


def planted(window: Tokens, at: int) -> Float[Array, " 24"]:
    """From 0 to 1 for each joint, in one frame of a person's window. The world's floor need not be known."""
    near = np.flatnonzero(
        (np.abs(window.stamp - window.stamp[at]) < SPAN_S) & (window.views > 0) & (window.shot == window.shot[at])
    )
    weights = np.zeros(JOINTS)
    weights[FEET] = np.nan_to_num(stillness(window.stamp[near], window.joints[near]))
    return weights


def contacts(stamps: Float[Array, " frames"], joints: Float[Array, "frames 24 3"], up: Float[Array, " 3"]) -> Array:
    """For the left and the right foot in each frame: 1 on the ground, 0 off it, and NaN where the speed is unknown.

    The stamps must increase. A foot is on the ground if its ankle or its ball is still, and it is not held up.
    """
    starts = np.searchsorted(stamps, stamps - SPAN_S, "right")
    ends = np.searchsorted(stamps, stamps + SPAN_S)
    still = np.array([stillness(stamps[near], joints[near]) for near in map(slice, starts, ends)])
    still = still.reshape(-1, 2, 2).max(-1)
    heights = (joints[:, FEET] @ up).reshape(-1, 2, 2).min(-1)
    low = heights < heights.min(1, keepdims=True) + HELD_UP_M
    return np.where(np.isnan(still), np.nan, (still > 0.5) & low)
