"""Which way is up, from how a person stands."""

import numpy as np

from hmr_ros.body.skeleton import JOINT, JOINTS
from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import unit

TOES, ANKLES = ([JOINT[f"{side}_{part}"] for side in ("left", "right")] for part in ("foot", "ankle"))
ON_TOES = 0.6  # Where a foot bears the weight, from its ankle to its toes.
LIFTED_M = 0.15  # A foot this much higher than the other bears little.
STOOP = np.radians(5)  # How far a fitted body's balance is off, forwards or backwards, for as long as it faces one way.
LEAST_TILT = np.radians(1.5)
LEVEL_M = 0.25  # Footprints spread this far say as much about the vertical as the person's balance does.
# Rough shares of an adult's mass.
TRUNK = {"pelvis": 0.14, "spine1": 0.08, "spine2": 0.1, "spine3": 0.12, "neck": 0.04, "head": 0.06}
LIMBS = {"hip": 0.06, "knee": 0.07, "ankle": 0.035, "shoulder": 0.03, "elbow": 0.022, "wrist": 0.013}
_SHARES = TRUNK | {f"{side}_{part}": share for side in ("left", "right") for part, share in LIMBS.items()}
MASSES = np.bincount([JOINT[name] for name in _SHARES], list(_SHARES.values()), JOINTS)


def _angles(directions: Array, up: Array) -> Array:
    return np.arccos(np.clip(directions @ up, -1, 1))


def vertical(joints: Array, forward: Array, counting: int) -> tuple[Array, float]:
    """Up and its sigma, from joints (N, 24, 3) and the way they face (N, 3), which count as so many independent poses.

    On average the centre of mass is over the feet that bear it, and those lie in one plane. Where the two disagree,
    as when the person climbs, either may be wrong.
    """
    centres, feet = MASSES @ joints, ON_TOES * joints[:, TOES] + (1 - ON_TOES) * joints[:, ANKLES]
    loads = np.ones((len(joints), 2))
    for _ in range(3):
        support = (loads[..., None] * feet).sum(1) / loads.sum(1, keepdims=True)
        leans = unit(centres - support)
        up = unit(np.median(leans, 0))
        loads = np.exp(-(((feet @ up - (feet @ up).min(1, keepdims=True)) / LIFTED_M) ** 2))
    prints = joints[np.arange(len(joints)), np.array(TOES)[loads.argmax(1)]]
    prints = prints[(heights := prints @ up) <= np.quantile(heights, 0.8)]
    normal = np.linalg.eigh(np.cov(prints.T) + LEVEL_M**2 * (np.eye(3) - np.outer(up, up)))[1][:, 0]
    normal = normal * np.sign(normal @ up)
    swaying = 2 * np.median(_angles(leans, up)) / np.sqrt(counting)
    stooping = STOOP * np.linalg.norm(forward.mean(0))
    return normal, float(np.linalg.norm([LEAST_TILT, swaying, stooping, _angles(normal, up)]))
