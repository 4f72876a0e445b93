"""Where a recording's person puts the floor, in the calibration's world."""

from dataclasses import dataclass

import numpy as np

from hmr_ros.body.landmarks import COCO, HIPS, POINT, SEEN_THROUGH, SHOULDERS, TORSO
from hmr_ros.calibration.checking import Findings
from hmr_ros.calibration.collecting import FEWEST_SAMPLES
from hmr_ros.calibration.upright import TOES, vertical
from hmr_ros.estimation.floor import SOLE_M, SOLES
from hmr_ros.geometry.rotations import unit
from hmr_ros.rig.sightlines import Triangulation


@dataclass(frozen=True)
class SeenFloor:
    z: float  # Where the person stood.
    tilt_deg: float  # From the world's z.
    tilt_sigma_deg: float


def seen_floor(findings: Findings) -> SeenFloor | None:
    """None if two cameras seldom see the feet."""
    met = Triangulation.of(findings.lines, findings.mended)
    whole = met.weights.max(0)[:, np.r_[TORSO, SOLES]].min(1) > 0
    if whole.sum() < FEWEST_SAMPLES:
        return None
    points = met.points[whole]
    joints = SEEN_THROUGH / SEEN_THROUGH.sum(1, keepdims=True) @ points[:, : len(COCO)]
    joints[:, TOES] = points[:, [POINT["left_big_toe"], POINT["right_big_toe"]]]
    trunks = points[:, SHOULDERS].mean(1) - points[:, HIPS].mean(1)
    forward = unit(np.cross(points[:, HIPS[0]] - points[:, HIPS[1]], trunks))
    seconds = whole.sum() * findings.lines.period  # A person's sway is taken to be new each second.
    up, sigma = vertical(joints, forward, max(round(seconds), 1))
    soles = points[:, SOLES]
    prints = soles[np.arange(len(soles)), (soles @ up).argmin(1)] - SOLE_M * up
    return SeenFloor(float(np.median(prints[:, 2])), float(np.degrees(np.arccos(up[2]))), float(np.degrees(sigma)))
