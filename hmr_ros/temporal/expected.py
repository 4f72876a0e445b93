"""Turns a frame's forecasts into whole bodies."""

from dataclasses import replace

import numpy as np

from hmr_ros.body.describing import Describer
from hmr_ros.body.pose import MOTION, Pose
from hmr_ros.body.skeleton import BETAS
from hmr_ros.data.bodies import Body, Frame
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.inference.threads import one_blas_thread

ITERATIONS = 4
DAMPING_M = 0.05  # A turn of one radian costs as much as one joint that misses by this.


def _reaching(describer: Describer, poses: Pose, joints: Float[Array, "people 24 3"]) -> Pose:
    """The poses near these whose joints come closest to those. The shapes stay."""
    count = len(joints)
    damping = Quadratic(DAMPING_M**2 * np.eye(MOTION.stop), np.zeros(MOTION.stop))
    for _ in range(ITERATIONS):
        places, jacobian = describer.joints.linearised(describer.model.posed(poses))
        misses = Quadratic.of(
            (places - joints).reshape(count, -1), jacobian[..., MOTION].reshape(count, -1, MOTION.stop)
        )
        poses = poses.plus(np.pad((misses + damping).minimum(), ((0, 0), (0, BETAS))))
    return poses


def expected_frame(describer: Describer, frame: Frame) -> Frame:
    """The frame as expected `forecast` seconds on. No camera has seen its bodies, so all are `predicted`."""
    later = replace(frame, stamp=frame.stamp + frame.forecast, forecast=0)
    if not frame.bodies:
        return later
    joints = np.array([body.forecast_joints for body in frame.bodies])
    covariances = np.array([body.forecast_covariance for body in frame.bodies])
    with one_blas_thread():
        poses = _reaching(describer, describer.model.poses_of(frame.bodies), joints)
        posed = describer.fields(describer.model.posed(poses))
    bodies = tuple(
        Body(
            **fields | {"joints": own},
            id=body.id,
            covariance=covariance,
            velocities=(own - body.joints) / frame.forecast,
            confidence=body.confidence,
            measured=body.measured,
            predicted=True,
            coarse=body.coarse,
        )
        for body, fields, own, covariance in zip(frame.bodies, posed, joints, covariances, strict=True)
    )
    return replace(later, bodies=bodies)
