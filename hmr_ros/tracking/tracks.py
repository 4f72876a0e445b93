"""One person through time: what was last measured, and where they will be next."""

from dataclasses import dataclass, field, replace

import numpy as np

from hmr_ros.body.pose import ANGLES, SHAPE, SHIFT, STEP, TURN, Pose
from hmr_ros.body.prior import ShapePrior
from hmr_ros.body.shape import ShapeEstimate
from hmr_ros.data.bodies import Evidence
from hmr_ros.data.views import elapsed_s
from hmr_ros.geometry import Array
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.tracking.appearance import Colours

VELOCITY_MEMORY_S = 0.08
# How long each part of a movement is expected to last, in seconds.
PERSISTENCE_S = np.full(STEP, 1e-9)
PERSISTENCE_S[SHIFT], PERSISTENCE_S[TURN], PERSISTENCE_S[ANGLES] = 0.6, 0.1, 0.05
FACING_S = 0.5
SHAPE_MEMORY = 300  # Frames.


@dataclass(frozen=True, eq=False)
class Measurement:
    pose: Pose
    points: Array  # (P, 3)
    problem: Quadratic  # About `pose`, with `shape` as its prior.
    shape: ShapePrior
    evidence: Evidence
    reprojection_px: dict[str, float]  # For each camera that saw the person, in the evidence's order.
    confidence: float
    colours: Colours | None = None
    placements: dict[str, Array] = field(default_factory=dict)  # T_camera_world, where there is no calibration.
    flipped: bool = False  # Every view would have the body face the other way.


class Track:
    def __init__(self, id: str, first: Measurement, stamp: float) -> None:
        self.id, self.born, self.seen = id, stamp, stamp
        self.last = first
        self.colours: Colours | None = None
        self.velocity = np.zeros(STEP)
        self.placed = True  # False from a cut until the person is found again.
        self.facing_s = 0.0  # For how long the views have borne out which way the body faces, less how long not.
        self._shape = ShapeEstimate(SHAPE_MEMORY)
        self.update(first, stamp)

    def predict(self, stamp: float) -> Pose:
        lasted = PERSISTENCE_S * -np.expm1(-max(elapsed_s(self.seen, stamp), 0) / PERSISTENCE_S)
        return replace(self.last.pose.plus(self.velocity * lasted), betas=self.shape.mean)

    def update(self, measured: Measurement, stamp: float) -> None:
        if (elapsed := elapsed_s(self.seen, stamp)) > 0:
            velocity = measured.pose.minus(self.last.pose) / elapsed
            self.velocity = self.velocity + (velocity - self.velocity) * -np.expm1(-elapsed / VELOCITY_MEMORY_S)
            self.facing_s = float(np.clip(self.facing_s + (-elapsed if measured.flipped else elapsed), 0, FACING_S))
        fresh = measured.problem is not self.last.problem or not self._shape.frames
        self.last, self.seen = measured, stamp
        if fresh:
            seen = measured.problem.marginal(SHAPE) + _shape_cost(measured, measured.shape) * -1
            self._shape.add(seen, measured.pose.betas, measured.evidence)
            self.shape = self._shape.belief()
            if measured.colours:
                self.colours = self.colours.with_later(measured.colours) if self.colours else measured.colours

    def resume(self, measured: Measurement, stamp: float) -> None:
        """Take a measurement that was made as of a stranger, in the shape that this person is known to have."""
        known = _shape_cost(measured, self.shape) + _shape_cost(measured, measured.shape) * -1
        problem = measured.problem.with_cost(SHAPE, known)
        step = problem.minimum()
        pose, points = measured.pose.plus(step[:STEP]), measured.points + step[SHIFT]
        self.update(replace(measured, pose=pose, points=points, problem=problem.after(step), shape=self.shape), stamp)
        self.velocity, self.placed, self.facing_s = 0 * self.velocity, True, 0


def _shape_cost(measured: Measurement, belief: ShapePrior) -> Quadratic:
    return Quadratic.pull(measured.pose.betas - belief.mean, belief.precision)
