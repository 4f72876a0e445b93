"""Which feet are planted, so that `full` smoothing can hold them still."""

import numpy as np

from hmr_ros.body.skeleton import FEET, JOINTS
from hmr_ros.geometry import Array, Float
from hmr_ros.temporal.thmmr import Tokens

SPAN_S = 0.11  # A joint's speed is taken from this long before to this long after.
PLANTED_M_S = 0.2  # A joint that seems to move at this speed is as likely planted as not.


def planted(window: Tokens, at: int) -> Float[Array, " 24"]:
    """From 0 to 1 for each joint, in one frame of a person's window. The world's floor need not be known."""
    near = np.flatnonzero(
        (np.abs(window.stamp - window.stamp[at]) < SPAN_S) & (window.views > 0) & (window.shot == window.shot[at])
    )
    weights = np.zeros(JOINTS)
    if len(near) > 2:
        times = window.stamp[near] - window.stamp[near].mean()
        speeds = np.linalg.norm(np.tensordot(times, window.joints[near][:, FEET], 1), axis=-1) / (times @ times)
        weights[FEET] = 1 / (1 + (speeds / PLANTED_M_S) ** 8)
    return weights
