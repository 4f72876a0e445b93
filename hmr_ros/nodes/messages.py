"""Between our data and ROS messages."""

from array import array

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Transform, TransformStamped, Vector3
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from hmr_ros import msg  # type: ignore[attr-defined]
from hmr_ros.data.bodies import Body, Evidence, Frame
from hmr_ros.data.measurements import Measurements
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import COEFFICIENTS, Lens
from hmr_ros.geometry.rotations import to_quaternion

PARAMETERS = ("global_orient", "body_pose", "betas", "transl")


def header(nanoseconds: int, frame: str) -> Header:
    sec, nanosec = divmod(nanoseconds, 10**9)
    return Header(stamp=Time(sec=sec, nanosec=nanosec), frame_id=frame)


def nanoseconds_of(stamp: Time) -> int:
    return int(stamp.sec * 10**9 + stamp.nanosec)


def points(rows: Array) -> list[Point]:
    return [Point(x=x, y=y, z=z) for x, y, z in rows.astype(float).tolist()]


def vector(values: Array | list[float]) -> Vector3:
    return Vector3(x=float(values[0]), y=float(values[1]), z=float(values[2]))


def _rows(messages: list[Point] | list[Vector3]) -> Array:
    return np.array([(message.x, message.y, message.z) for message in messages])


def _quaternions(T: Array) -> list[Quaternion]:
    return [Quaternion(x=x, y=y, z=z, w=w) for x, y, z, w in to_quaternion(T[:, :3, :3]).tolist()]


def poses(T: Array) -> list[Pose]:
    return [Pose(position=p, orientation=q) for p, q in zip(points(T[:, :3, 3]), _quaternions(T), strict=True)]


def transforms(stamp: Time, links: list[tuple[str, str]], T_parent_child: Array) -> list[TransformStamped]:
    """`links` are parents and children."""
    return [
        TransformStamped(
            header=Header(stamp=stamp, frame_id=parent),
            child_frame_id=child,
            transform=Transform(translation=vector(shift), rotation=turn),
        )
        for (parent, child), shift, turn in zip(
            links, T_parent_child[:, :3, 3].tolist(), _quaternions(T_parent_child), strict=True
        )
    ]


def packed(values: Array, code: str) -> array:  # type: ignore[type-arg]
    """What rclpy takes for a sequence without looking at each item."""
    sequence = array(code)
    sequence.frombytes(np.ascontiguousarray(values, code).reshape(-1).view(np.uint8).data)
    return sequence


def image(stamped: Header, rgb: Array) -> Image:
    height, width = rgb.shape[:2]
    return Image(header=stamped, height=height, width=width, encoding="rgb8", step=3 * width, data=packed(rgb, "B"))


def camera_info(stamped: Header, lens: Lens) -> CameraInfo:
    distortion = np.pad(lens.distortion.astype(float), (0, 8))[: max(COEFFICIENTS[lens.model], len(lens.distortion))]
    matrices = {"k": lens.matrix, "r": np.eye(3), "p": np.c_[lens.matrix, np.zeros(3)]}
    flat = {name: matrix.astype(float).ravel() for name, matrix in matrices.items()}
    return CameraInfo(
        header=stamped,
        width=lens.size[0],
        height=lens.size[1],
        distortion_model=lens.model,
        d=distortion.tolist(),
        **flat,
    )


def from_body(body: Body) -> msg.Body:
    message = msg.Body(
        id=body.id,
        joints=points(body.joints),
        keypoints=points(body.keypoints),
        velocities=[vector(row) for row in body.velocities.tolist()],
        covariance=body.covariance.ravel(),
        predicted=body.predicted,
        confidence=float(body.confidence),
        cameras=list(body.cameras),
        **{name: np.array(getattr(body, name), float) for name in PARAMETERS},
    )
    if body.evidence:
        seen = body.evidence.measurements
        parts = {
            "stamps": body.evidence.stamps,
            "views": seen.T_view_world,
            "places": seen.coordinates,
            "whitening": seen.whitening,
        }
        message.evidence = msg.Evidence(
            feature=packed(body.evidence.feature, "f"), **{k: packed(v, "d") for k, v in parts.items()}
        )
    return message


def _to_body(message: msg.Body, calibrated: bool) -> Body:
    evidence, sent = None, message.evidence
    if views := len(sent.stamps):
        measurements = Measurements(
            np.reshape(sent.views, (views, 4, 4)),
            np.reshape(sent.places, (views, -1, 3)),
            np.reshape(sent.whitening, (views, -1, 3, 3)),
            calibrated,
        )
        evidence = Evidence(measurements, np.array(sent.stamps), np.array(sent.feature))
    return Body(
        id=message.id,
        joints=_rows(message.joints),
        keypoints=_rows(message.keypoints),
        covariance=np.reshape(message.covariance, (-1, 3, 3)),
        velocities=_rows(message.velocities),
        confidence=message.confidence,
        cameras=tuple(message.cameras),
        evidence=evidence,
        **{name: getattr(message, name) for name in PARAMETERS},
    )


def to_frame(message: msg.BodyArray) -> Frame:
    bodies = tuple(_to_body(body, message.calibrated) for body in message.bodies)
    stamp = nanoseconds_of(message.header.stamp) / 1e9
    return Frame(stamp, bodies, message.shot, calibrated=message.calibrated, weights=message.weights)
