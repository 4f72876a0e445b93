"""One person through time: what was last measured, and where they will be next."""

from dataclasses import dataclass, field, replace

import numpy as np

from hmr_ros.body.pose import ANGLES, SHAPE, SHIFT, STEP, TURN, Pose
from hmr_ros.body.prior import ANYBODY, ShapeBelief
from hmr_ros.body.skeleton import BETAS
from hmr_ros.data.bodies import Evidence
from hmr_ros.geometry import Array
from hmr_ros.geometry.least_squares import Quadratic

VELOCITY_MEMORY_S = 0.08
# How long each part of a movement is expected to last, in seconds.
PERSISTENCE_S = np.full(STEP, 1e-9)
PERSISTENCE_S[SHIFT], PERSISTENCE_S[TURN], PERSISTENCE_S[ANGLES] = 0.6, 0.1, 0.05
SHAPE_MEMORY = 300  # Frames.
SHAPE_FIRMNESS = 30  # Frames' worth of evidence, at most, that hold the shape still.
COLOUR_MEMORY = 30


@dataclass(frozen=True, eq=False)
class Measurement:
    pose: Pose
    points: Array  # (P, 3)
    problem: Quadratic  # About `pose`, with `shape` as its prior.
    shape: ShapeBelief
    evidence: Evidence
    reprojection_px: dict[str, float]  # For each camera that saw the person, in the evidence's order.
    confidence: float
    overconfidence: float = 1  # The factor by which `problem` overstates what the views say of the shape.
    colours: Array | None = None
    placements: dict[str, Array] = field(default_factory=dict)  # T_camera_world, where there is no calibration.


class Track:
    def __init__(self, id: str, first: Measurement, stamp: float) -> None:
        self.id, self.born, self.seen = id, stamp, stamp
        self.last, self.colours = first, first.colours
        self.velocity = np.zeros(STEP)
        self._frames = 0
        self._shape_cost = Quadratic(np.zeros((BETAS, BETAS)), np.zeros(BETAS))  # A frame's mean, about zero.
        self.update(first, stamp)

    def predict(self, stamp: float) -> Pose:
        lasted = PERSISTENCE_S * -np.expm1(-max(stamp - self.seen, 0) / PERSISTENCE_S)
        return replace(self.last.pose.plus(self.velocity * lasted), betas=self.shape.mean)

    def update(self, measured: Measurement, stamp: float) -> None:
        if (elapsed := stamp - self.seen) > 0:
            velocity = measured.pose.minus(self.last.pose) / elapsed
            self.velocity = self.velocity + (velocity - self.velocity) * -np.expm1(-elapsed / VELOCITY_MEMORY_S)
        fresh = measured.problem is not self.last.problem or not self._frames
        self.last, self.seen = measured, stamp
        if fresh:
            self._frames += 1
            self._learn_shape(measured)
            if measured.colours is not None and self.colours is not None:
                self.colours = self.colours + (measured.colours - self.colours) / min(self._frames, COLOUR_MEMORY)

    def _learn_shape(self, measured: Measurement) -> None:
        """Errors last from frame to frame, so more frames steady the shape but do not outweigh its prior."""
        betas, belief = measured.pose.betas, measured.shape
        seen = measured.problem.marginal(SHAPE) + Quadratic.pull(betas - belief.mean, belief.precision) * -1
        share = 1 / min(self._frames, SHAPE_MEMORY)
        self._shape_cost = self._shape_cost * (1 - share) + seen.after(-betas) * share
        mean = (self._shape_cost + Quadratic.pull(-ANYBODY.mean, ANYBODY.precision) * measured.overconfidence).minimum()
        precision = (self._shape_cost.hessian + ANYBODY.precision) * min(self._frames, SHAPE_FIRMNESS)
        self.shape = ShapeBelief(mean, precision)
