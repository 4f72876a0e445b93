"""Multi-shot smoothing of one person: each frame's own cost, and smoothness over real time."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.body.fitting import Linearised
from hmr_ros.body.points import Points
from hmr_ros.body.pose import ANGLES, MOTION, ROOT, SHAPE, Pose
from hmr_ros.body.skeleton import BETAS, JOINTS
from hmr_ros.data.bodies import Body
from hmr_ros.data.measurements import Measurements
from hmr_ros.geometry import Array
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.geometry.rotations import transposed
from hmr_ros.geometry.transforms import matvec
from hmr_ros.temporal.banded import BandedSolver, Factor
from hmr_ros.temporal.objective import ANCHOR, Weighting, evidence_cost, learned_cost

SIZE = MOTION.stop
SURPRISING_M = 0.08  # A joint this far from where it was heading is held half as firmly.
ANGLES_ONLY = np.diag(np.arange(SIZE) >= ANGLES.start)
SHORTEST_S = 1e-3


@dataclass(frozen=True, eq=False)
class _Moment:
    pose: Pose  # Fusion's result, about which this frame's costs are expanded.
    change: Array  # From the pose of the frame before.
    jacobian: Array  # Of the joints.
    stamp: float
    shot: int


@dataclass(frozen=True, eq=False)
class Path:
    """Smoothed frames, whose shape can still be changed."""

    poses: Pose  # (N,)
    velocities: Array  # (N, 24, 3): of the joints.
    by_shape: Array  # (N, 69, 10): how the best pose follows the betas.

    def shaped(self, betas: Array) -> Pose:
        change = betas - self.poses.betas
        moved = self.poses.plus(np.concatenate([matvec(self.by_shape, change), change], -1))
        return replace(moved, betas=np.broadcast_to(betas, change.shape).copy())


@dataclass(frozen=True, eq=False)
class FrameCost:
    """What one frame alone says of one person, expanded about fusion's pose."""

    pose: Pose
    jacobian: Array  # Of the joints.
    cost: Quadratic


class FrameCosts:
    """The costs of all the people of a frame. All but t-HMMR's term can be found while that runs."""

    def __init__(self, points: Points, bodies: Sequence[Body]) -> None:
        """`points` end in the joints."""
        self._bodies = bodies
        self._poses = points.model.poses_of(bodies)
        fitted = Linearised.at(points, self._poses)
        self._jacobians = np.ascontiguousarray(fitted.jacobian[:, -JOINTS:])
        measurements = [body.evidence.measurements if body.evidence else None for body in bodies]
        self._seen = evidence_cost(fitted, Measurements.stack(measurements)) if any(measurements) else None

    def completed(self, corrections: Sequence[Array | None], weighting: Weighting) -> list[FrameCost]:
        """With t-HMMR's corrections, for the people who have one."""
        bodies, poses, seen = self._bodies, self._poses, self._seen
        moves = np.array([np.zeros((JOINTS, 3)) if own is None else own for own in corrections])
        covariances = np.array([body.covariance for body in bodies])
        learned = learned_cost(self._jacobians, moves @ transposed(poses.rotation), covariances)
        costs = ANCHOR + learned.weighted(weighting.learned * np.array([own is not None for own in corrections]))
        if seen:
            costs = costs + seen.weighted(weighting.evidence * np.array([bool(body.evidence) for body in bodies]))
        jacobians = self._jacobians[..., MOTION]
        return [FrameCost(poses[row], jacobians[row].copy(), costs[row]) for row in range(len(bodies))]


class Smoother:
    def __init__(self, weighting: Weighting, window: int) -> None:
        """`window` frames can be read out."""
        self._weighting = weighting
        self._solver = BandedSolver(SIZE, 1 + BETAS, window)
        self._moments: deque[_Moment] = deque(maxlen=max(window + 1, 3))
        self._last_steps = np.zeros((0, SIZE, 1 + BETAS))

    def add(self, frame: FrameCost, stamp: float, shot: int, planted: Array | None = None) -> None:
        """`planted` says for each joint, from 0 to 1, whether it has stayed where it was in the frame before."""
        pose, cost = frame.pose, frame.cost
        change = pose.minus(self._moments[-1].pose)[MOTION] if self._moments else np.zeros(SIZE)
        self._moments.append(_Moment(pose, change, frame.jacobian, stamp, shot))
        across = cost.hessian[MOTION, SHAPE]
        gradient = np.column_stack([cost.gradient[MOTION] - across @ pose.betas, across])
        self._solver.extend(cost.hessian[MOTION, MOTION], gradient, list(self._factors(planted)))
        self._last_steps = self._solver.steps(2)

    def _factors(self, planted: Array | None) -> Iterator[Factor]:
        """Smoothness of the joints and of the angles. Across a cut, only in the body's canonical frame."""
        moments, weighting = list(self._moments)[-3:], self._weighting
        spans = np.diff([moment.stamp for moment in moments]).clip(SHORTEST_S)
        if len(moments) > 1:
            yield np.array([-1, 1]), moments[-1].change, ANGLES_ONLY * (weighting.drift / spans[-1])
        if len(moments) > 1 and planted is not None and moments[-2].shot == moments[-1].shot:
            jacobian = (moments[-2].jacobian + moments[-1].jacobian) / 2
            rows = (jacobian * np.sqrt(planted * weighting.feet)[:, None, None]).reshape(-1, SIZE) / spans[-1]
            yield np.array([-1, 1]), moments[-1].change, rows.T @ rows
        if len(moments) < 3:
            return
        free = np.ones(SIZE)
        free[ROOT] = moments[0].shot == moments[-1].shot
        factors = np.array([1 / spans[0], -1 / spans[0] - 1 / spans[1], 1 / spans[1]])
        acceleration, jacobian = moments[2].change / spans[1] - moments[1].change / spans[0], moments[2].jacobian * free
        # A heavy tail lets a fast reach through: the farther a joint is from where its smoothed
        # path was heading, the less it is held to that path.
        heading = factors[:2] @ (self._last_steps @ np.append(1, moments[-1].pose.betas))
        surprise = jacobian @ (acceleration + heading) * spans[1] * free[0]
        holds = 1 / (1 + (surprise * surprise).sum(-1) / SURPRISING_M**2)
        rows = (jacobian * np.sqrt(holds * weighting.joints)[:, None, None]).reshape(-1, SIZE)
        yield factors, acceleration, (rows.T @ rows + np.diag(free * holds.min() * weighting.angles)) / spans.mean()

    def path(self, count: int, wanted: int) -> Path:
        """The first `wanted` of the newest `count` frames, all in the newest shape."""
        moments = list(self._moments)[-count - 1 :]
        columns = self._last_steps if count == 1 else self._solver.steps(len(moments))
        steps = columns @ np.append(1, betas := moments[-1].pose.betas)
        now = np.arange(len(moments))[-count:][:wanted]
        before = (now - 1).clip(0)
        stamps, shots = np.array([(moment.stamp, moment.shot) for moment in moments]).T
        changes = np.array([moments[index].change for index in now]) + steps[now] - steps[before]
        velocities = changes / (stamps[now] - stamps[before]).clip(SHORTEST_S)[:, None]
        velocities[shots[now] != shots[before], ROOT] = 0
        velocities = matvec(np.array([moments[index].jacobian for index in now]), velocities[:, None])
        poses = replace(Pose.stack([moments[index].pose for index in now]), betas=np.tile(betas, (len(now), 1)))
        poses = poses.plus(np.concatenate([steps[now], np.zeros((len(now), BETAS))], 1))
        return Path(poses, velocities.astype(np.float32), columns[now, :, 1:].astype(np.float16))
