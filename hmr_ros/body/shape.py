"""One person's shape, from many frames."""

import numpy as np

from hmr_ros.body.prior import ANYBODY, ShapePrior
from hmr_ros.body.skeleton import BETAS
from hmr_ros.data.bodies import Evidence
from hmr_ros.geometry import Array
from hmr_ros.geometry.least_squares import Quadratic

MOST_FRAMES = 30  # Frames' worth of evidence, at most, that hold the shape still.
OVERCONFIDENCE = 16  # PaFF's rounds partly echo the shape that they start from, which many frames would compound.


class ShapeEstimate:
    """Errors last from frame to frame, so more frames steady the shape but do not outweigh its prior."""

    def __init__(self, memory: float = np.inf) -> None:
        self.frames, self._memory, self._prior_weight = 0, memory, 1
        self._cost = Quadratic(np.zeros((BETAS, BETAS)), np.zeros(BETAS))  # A frame's mean, about zero.

    def add(self, seen: Quadratic, betas: Array, evidence: Evidence) -> None:
        """`seen` is what one frame's views say of the shape, about `betas`."""
        self.frames += 1
        share = 1 / min(self.frames, self._memory)
        self._cost = self._cost * (1 - share) + seen.after(-betas) * share
        self._prior_weight = OVERCONFIDENCE if len(evidence.feature) else 1

    def prior(self) -> ShapePrior:
        mean = (self._cost + Quadratic.pull(-ANYBODY.mean, ANYBODY.precision) * self._prior_weight).minimum()
        return ShapePrior(mean, (self._cost.hessian + ANYBODY.precision) * min(max(self.frames, 1), MOST_FRAMES))
