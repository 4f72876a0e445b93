"""From our messages, as rclpy or rosbags gives them, back to frames."""

from typing import Any

import numpy as np

from hmr_ros.data.bodies import PARAMETERS, Body, Evidence, Frame
from hmr_ros.data.measurements import Measurements
from hmr_ros.geometry import Array


def nanoseconds_of(stamp: Any) -> int:
    return int(stamp.sec * 10**9 + stamp.nanosec)


def _rows(messages: list[Any]) -> Array:
    return np.array([(message.x, message.y, message.z) for message in messages])


def _evidence(message: Any, calibrated: bool) -> Evidence | None:
    views = len(message.stamps)
    if not views:
        return None
    measurements = Measurements(
        np.reshape(message.views, (views, 4, 4)),
        np.reshape(message.places, (views, -1, 3)),
        np.reshape(message.whitening, (views, -1, 3, 3)),
        calibrated,
    )
    return Evidence(measurements, np.array(message.stamps), np.array(message.feature))


def _optional(values: Array, *shape: int) -> Array | None:
    return np.reshape(values, shape) if len(values) else None


def _body(message: Any, calibrated: bool) -> Body:
    return Body(
        id=message.id,
        joints=_rows(message.joints),
        keypoints=_rows(message.keypoints),
        covariance=np.reshape(message.covariance, (-1, 3, 3)),
        velocities=_rows(message.velocities),
        measured=message.measured,
        predicted=message.predicted,
        confidence=message.confidence,
        cameras=tuple(message.cameras),
        evidence=_evidence(message.evidence, calibrated),
        coarse=message.coarse,
        seen=np.array(message.seen, bool),
        forecast_joints=_optional(_rows(message.forecast_joints), -1, 3),
        forecast_covariance=_optional(message.forecast_covariance, -1, 3, 3),
        hands=_optional(_rows(message.hands), 2, -1, 3),
        **{name: getattr(message, name) for name in PARAMETERS},
    )


def to_frame(message: Any) -> Frame:
    bodies = tuple(_body(body, message.calibrated) for body in message.bodies)
    return Frame(
        nanoseconds_of(message.header.stamp) / 1e9,
        bodies,
        message.shot,
        calibrated=message.calibrated,
        weights=message.weights,
        rig_fault=message.rig_fault,
        seeing=tuple(message.cameras),
        watched=message.watched,
        forecast=message.forecast,
    )
