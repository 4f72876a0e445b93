"""Multi-shot smoothing of one person: their evidence, the priors, and smoothness over real time."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.body.describing import Describer
from hmr_ros.body.fitting import Linearised, sighting_cost
from hmr_ros.body.landmarks import sampled_points
from hmr_ros.body.pose import ANGLES, MOTION, ROOT, SHAPE, STEP, Pose
from hmr_ros.body.prior import prior_cost
from hmr_ros.data.bodies import Body
from hmr_ros.geometry import Array
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.temporal.chain import Chain

SIZE = MOTION.stop
ROBUST_SIGMAS = 4.0
# Acceleration is taken as white noise. These are the sigmas of the change of speed in one second.
JOINT_M_S = 2.2
ANGLE_RAD_S = 14.0
BRISK_M_S = 0.35  # A joint whose speed departs this much from a steady one is held half as firmly.
ANGLE_DRIFT_RAD = 2.0  # The sigma of the change of an angle in one second.
# How far a frame's own result is trusted where nothing else speaks: metres, then radians.
ANCHOR = np.diag(np.r_[np.full(3, 0.5**-2), np.full(SIZE - 3, 1.0**-2)])
SHORTEST_S = 1e-3


@dataclass(frozen=True, eq=False)
class _Moment:
    body: Body
    pose: Pose  # Fusion's result, about which this frame's costs are expanded.
    stamp: float
    shot: int


class Smoother:
    def __init__(self, describer: Describer, window: int) -> None:
        """`window` is how many frames can be read out."""
        self._describer, self._points = describer, sampled_points(describer.model)
        self._chain = Chain(SIZE, window)
        self._moments: deque[_Moment] = deque(maxlen=max(window + 1, 3))
        self._last_steps = np.zeros((0, SIZE))

    def add(self, body: Body, stamp: float, shot: int) -> None:
        pose = self._describer.pose(body)
        fitted = Linearised.at(self._points, pose)
        self._moments.append(_Moment(body, pose, stamp, shot))
        self._chain.extend(self._own_cost(body, fitted))
        if len(self._moments) > 1:
            self._tie(self._describer.joints.linearised(fitted.posed)[1][..., MOTION])
        self._last_steps = self._chain.steps(min(len(self._moments), 2))

    def _own_cost(self, body: Body, fitted: Linearised) -> Quadratic:
        cost = Quadratic(ANCHOR, np.zeros(SIZE))
        if body.evidence is None:
            return cost
        seen = sighting_cost(fitted, body.evidence.sightings, ROBUST_SIGMAS)
        if not body.evidence.sightings.calibrated:
            seen = seen.marginal(slice(STEP))
        seen = seen + prior_cost(fitted.pose)
        return cost + Quadratic(seen.hessian[MOTION, MOTION], seen.gradient[MOTION])

    def _tie(self, jacobian: Array) -> None:
        """Smoothness of the joints and of the angles. Across a cut, only in the body's canonical frame."""
        moments = list(self._moments)[-3:]
        spans = np.diff([moment.stamp for moment in moments]).clip(SHORTEST_S)
        changes = np.array([b.pose.minus(a.pose)[MOTION] for a, b in zip(moments, moments[1:], strict=False)])
        drift = np.zeros((SIZE, SIZE))
        drift[ANGLES, ANGLES] = np.eye(ANGLES.stop - ANGLES.start) / ANGLE_DRIFT_RAD**2
        self._chain.tie(np.array([-1, 1]), changes[-1], drift / spans[-1])
        if len(moments) < 3:
            return
        free = np.ones(SIZE)
        free[ROOT] = moments[0].shot == moments[-1].shot
        factors = np.array([1 / spans[0], -1 / spans[0] - 1 / spans[1], 1 / spans[1]])
        kick, jacobian = changes[1] / spans[1] - changes[0] / spans[0], jacobian * free
        # A heavy tail lets a fast reach through: the farther a joint is from where its smoothed
        # path was heading, the less it is held to that path.
        surprise = jacobian @ (kick + factors[:2] @ self._last_steps) * min(spans[1] * 30, 1)
        holds = 1 / (1 + (surprise * surprise).sum(-1) / BRISK_M_S**2)
        rows = (jacobian * np.sqrt(holds)[:, None, None]).reshape(-1, SIZE) / JOINT_M_S
        metric = rows.T @ rows + np.diag(free * holds.min() / ANGLE_RAD_S**2)
        self._chain.tie(factors, kick, metric / spans.mean())

    def bodies(self, count: int) -> list[Body]:
        """The newest frames, oldest first, all in the newest shape."""
        moments = list(self._moments)[-count - 1 :]
        steps = self._last_steps if count == 1 else self._chain.steps(len(moments))
        poses = Pose.stack([moment.pose for moment in moments]).plus(np.pad(steps, ((0, 0), (0, SHAPE.stop - SIZE))))
        poses = replace(poses, betas=np.tile(moments[-1].pose.betas, (len(moments), 1)))
        bodies = []
        for index in range(len(moments) - count, len(moments)):
            now, before = moments[index], moments[max(index - 1, 0)]
            velocity = poses[index].minus(poses[max(index - 1, 0)])[MOTION] / max(now.stamp - before.stamp, SHORTEST_S)
            velocity[ROOT] *= now.shot == before.shot
            bodies.append(self._describer.moved(now.body, poses[index], velocity))
        return bodies
