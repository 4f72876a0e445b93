"""Multi-shot smoothing of one person: their evidence, the priors, and smoothness over real time."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from hmr_ros.body.describing import Describer
from hmr_ros.body.fitting import Linearised, sighting_cost
from hmr_ros.body.landmarks import sampled_points
from hmr_ros.body.model import BodyModel, Posed
from hmr_ros.body.points import Points
from hmr_ros.body.pose import ANGLES, MOTION, ROOT, STEP, Pose
from hmr_ros.body.prior import prior_cost
from hmr_ros.data.bodies import Body, Evidence
from hmr_ros.geometry import Array
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.temporal.chain import Chain, Tie

SIZE = MOTION.stop
ROBUST_SIGMAS = 6.0
# Acceleration is taken as white noise. These are the sigmas of the change of speed in one second.
JOINT_M_S = 0.7
ANGLE_RAD_S = 5.0
SURPRISING_M = 0.08  # A joint this far from where it was heading is held half as firmly.
ANGLE_DRIFT_RAD = 2.0  # The sigma of the change of an angle in one second.
DRIFT = np.diag(np.arange(SIZE) >= ANGLES.start) / ANGLE_DRIFT_RAD**2
# How far a frame's own result is trusted where nothing else speaks: metres, then radians.
ANCHOR = np.diag(np.r_[np.full(3, 0.5**-2), np.full(SIZE - 3, 1.0**-2)])
SHORTEST_S = 1e-3


@dataclass(frozen=True, eq=False)
class _Moment:
    body: Body
    pose: Pose  # Fusion's result, about which this frame's costs are expanded.
    change: Array  # From the pose of the frame before.
    stamp: float
    shot: int


@lru_cache(maxsize=4)
def _first_points(model: BodyModel, count: int) -> Points:
    return sampled_points(model)[:count]


def _own_cost(posed: Posed, model: BodyModel, evidence: Evidence | None) -> Quadratic:
    cost = Quadratic(ANCHOR, np.zeros(SIZE))
    if evidence is None:
        return cost
    fitted = Linearised(posed, *_first_points(model, evidence.sightings.places.shape[1]).linearised(posed))
    seen = sighting_cost(fitted, evidence.sightings, ROBUST_SIGMAS)
    seen = (seen if evidence.sightings.calibrated else seen.marginal(slice(STEP))) + prior_cost(posed.pose)
    return cost + Quadratic(seen.hessian[MOTION, MOTION], seen.gradient[MOTION])


class Smoother:
    def __init__(self, describer: Describer, window: int) -> None:
        """`window` is how many frames can be read out."""
        self._describer, self._chain = describer, Chain(SIZE, window)
        self._moments: deque[_Moment] = deque(maxlen=max(window + 1, 3))
        self._last_steps = np.zeros((0, SIZE))

    def add(self, body: Body, stamp: float, shot: int) -> None:
        model = self._describer.model
        posed = model.posed(model.pose_of(body))
        change = posed.pose.minus(self._moments[-1].pose)[MOTION] if self._moments else np.zeros(SIZE)
        self._moments.append(_Moment(body, posed.pose, change, stamp, shot))
        self._chain.extend(_own_cost(posed, model, body.evidence), list(self._ties(posed)))
        self._last_steps = self._chain.steps(2)

    def _ties(self, posed: Posed) -> Iterator[Tie]:
        """Smoothness of the joints and of the angles. Across a cut, only in the body's canonical frame."""
        moments = list(self._moments)[-3:]
        spans = np.diff([moment.stamp for moment in moments]).clip(SHORTEST_S)
        if len(moments) > 1:
            yield np.array([-1, 1]), moments[-1].change, DRIFT / spans[-1]
        if len(moments) < 3:
            return
        free = np.ones(SIZE)
        free[ROOT] = moments[0].shot == moments[-1].shot
        factors = np.array([1 / spans[0], -1 / spans[0] - 1 / spans[1], 1 / spans[1]])
        kick = moments[2].change / spans[1] - moments[1].change / spans[0]
        jacobian = self._describer.joints.linearised(posed)[1][..., MOTION] * free
        # A heavy tail lets a fast reach through: the farther a joint is from where its smoothed
        # path was heading, the less it is held to that path.
        surprise = jacobian @ (kick + factors[:2] @ self._last_steps) * spans[1]
        holds = 1 / (1 + (surprise * surprise).sum(-1) / SURPRISING_M**2)
        rows = (jacobian * np.sqrt(holds)[:, None, None]).reshape(-1, SIZE) / JOINT_M_S
        yield factors, kick, (rows.T @ rows + np.diag(free * holds.min() / ANGLE_RAD_S**2)) / spans.mean()

    def bodies(self, count: int, wanted: int) -> list[Body]:
        """The first `wanted` of the newest `count` frames, all in the newest shape."""
        moments = list(self._moments)[-count - 1 :]
        steps = self._last_steps if count == 1 else self._chain.steps(len(moments))
        poses = Pose.stack([moment.pose for moment in moments]).plus(np.pad(steps, ((0, 0), (0, STEP - SIZE))))
        poses = replace(poses, betas=np.tile(moments[-1].pose.betas, (len(moments), 1)))
        now = np.arange(len(moments))[-count:][:wanted]
        before = (now - 1).clip(0)
        stamps, shots = np.array([(moment.stamp, moment.shot) for moment in moments]).T
        velocities = (
            poses[now].minus(poses[before])[:, MOTION] / (stamps[now] - stamps[before]).clip(SHORTEST_S)[:, None]
        )
        velocities[shots[now] != shots[before], ROOT] = 0
        return self._describer.moved([moments[index].body for index in now], poses[now], velocities)
