"""Forecasts each body's joints from the frames so far."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hmr_ros.data.assets import FORECAST
from hmr_ros.data.bodies import Body, Frame
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.rotations import transposed
from hmr_ros.inference.sessions import Session
from hmr_ros.temporal.recent_motion import AGES_S, HORIZONS_S, RecentMotion, interpolated, joined

MEMORY_S = AGES_S[-1]
# The sigma, along each axis, of a velocity that was never measured. Its 95% ellipsoid grows at 2 m/s.
UNKNOWN_SPEED_M_S = 0.7

Trail = deque[tuple[float, Array]]  # A person's stamps and joints.


def _sigmas(body: Body) -> Float[Array, " 24"]:
    return np.sqrt(np.einsum("jii->j", body.covariance) / 3)


def _standing(body: Body, seconds: float) -> Body:
    """Someone who is lost goes on the way that they went, so the sigmas add, and not the variances."""
    sigmas, growth = np.maximum(_sigmas(body), 1e-6)[:, None, None], UNKNOWN_SPEED_M_S * seconds
    covariance = (sigmas + growth) * (body.covariance / sigmas + growth * np.eye(3))
    return replace(body, forecast_joints=body.joints.copy(), forecast_covariance=covariance)


class Forecaster:
    def __init__(self, seconds: float) -> None:
        """With 0 `seconds` it loads nothing, and frames pass through."""
        self._seconds = seconds
        self._network = Session(FORECAST) if seconds else None
        self._trails: dict[str, Trail] = {}
        self._stamp = -np.inf
        self._shot = 0

    def step(self, frame: Frame) -> Frame:
        """The same frame, with a forecast for every body. One whose motion is unknown is expected where it is."""
        if not self._seconds:
            return frame
        self._remember(frame)
        followed = [body for body in frame.bodies if body.fitted and len(self._trails[body.id]) > 1]
        moving = dict(zip(followed, self._moving(followed), strict=True)) if followed else {}
        bodies = tuple(moving.get(body) or _standing(body, self._seconds) for body in frame.bodies)
        return replace(frame, bodies=bodies, forecast=self._seconds)

    def _remember(self, frame: Frame) -> None:
        """Only fitted poses count as motion. Positions do not compare across a cut, or a step back in time."""
        if frame.shot != self._shot or frame.stamp <= self._stamp:
            self._trails.clear()
        self._stamp = frame.stamp
        self._shot = frame.shot
        oldest = frame.stamp - MEMORY_S
        self._trails = {id: trail for id, trail in self._trails.items() if trail[-1][0] > oldest}
        for body in frame.bodies:
            if body.fitted:
                trail = self._trails.setdefault(body.id, deque())
                trail.append((frame.stamp, body.joints.copy()))
                while len(trail) > 1 and trail[1][0] <= oldest:
                    trail.popleft()

    def _recent(self, body: Body) -> RecentMotion:
        stamps, joints = map(np.array, zip(*self._trails[body.id], strict=True))
        return RecentMotion.of(stamps - stamps[-1], joints, np.array([len(stamps) - 1]), _sigmas(body)[None])

    def _at_horizon(self, answers: Array) -> Array:
        """For answers (people, horizons, ...): between the horizons, and from nothing at 0 s."""
        by_horizon = answers.swapaxes(0, 1).astype(float)
        by_horizon = np.concatenate([np.zeros_like(by_horizon[:1]), by_horizon])
        return interpolated(np.r_[0, HORIZONS_S], by_horizon, np.array(self._seconds))

    def _moving(self, bodies: Sequence[Body]) -> list[Body]:
        assert self._network
        recent = joined([self._recent(body) for body in bodies])
        moves, spreads, stretches = self._network(**recent.inputs)
        covariances = spreads[..., None] ** 2 * np.eye(3) + stretches[..., :, None] * stretches[..., None, :]
        R_body_world = recent.R_body_world
        moves = self._at_horizon(moves) @ R_body_world
        covariances = transposed(R_body_world)[:, None] @ self._at_horizon(covariances) @ R_body_world[:, None]
        return [
            replace(body, forecast_joints=body.joints + move, forecast_covariance=body.covariance + covariance)
            for body, move, covariance in zip(bodies, moves, covariances, strict=True)
        ]
