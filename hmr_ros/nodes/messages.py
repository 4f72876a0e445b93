"""Messages as rclpy's classes."""

import importlib
from array import array
from functools import cache
from typing import Any

import numpy as np
from geometry_msgs.msg import Pose, Vector3
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from hmr_ros.data.views import Depth
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Lens
from hmr_ros.messages.builder import MessageBuilder


def packed(values: Array, code: str) -> array:  # type: ignore[type-arg]
    """What rclpy takes for a sequence without looking at each item."""
    sequence = array(code)
    sequence.frombytes(np.ascontiguousarray(values, code).reshape(-1).view(np.uint8).data)
    return sequence


@cache
def _class(name: str) -> Any:
    package, _, kind = name.rpartition("/")
    return getattr(importlib.import_module(package.replace("/", ".")), kind)


def _sequence(values: Array, code: str) -> Any:
    """rclpy keeps booleans in a list."""
    return values.astype(bool).tolist() if code == "?" else packed(values, code)


builder = MessageBuilder(_class, _sequence)
header, points, transforms = builder.header, builder.points, builder.transforms


def vector(values: Array | list[float]) -> Vector3:
    return Vector3(x=float(values[0]), y=float(values[1]), z=float(values[2]))


def poses(T: Array) -> list[Pose]:
    return [Pose(position=p, orientation=q) for p, q in zip(points(T[:, :3, 3]), builder.quaternions(T), strict=True)]


def image(stamped: Header, rgb: Array) -> Image:
    height, width = rgb.shape[:2]
    return Image(header=stamped, height=height, width=width, encoding="rgb8", step=3 * width, data=packed(rgb, "B"))


def depth_image(stamped: Header, depth: Depth) -> Image:
    encoding, kind = ("32FC1", "<f4") if depth.pixels.dtype.kind == "f" else ("16UC1", "<u2")
    rows = np.ascontiguousarray(depth.pixels, kind).view(np.uint8)
    height, width = depth.pixels.shape
    return Image(
        header=stamped, height=height, width=width, encoding=encoding, step=rows.shape[1], data=packed(rows, "B")
    )


def camera_info(stamped: Header, lens: Lens) -> CameraInfo:
    matrices = {"k": lens.matrix, "r": np.eye(3), "p": np.c_[lens.matrix, np.zeros(3)]}
    flat = {name: matrix.astype(float).ravel() for name, matrix in matrices.items()}
    return CameraInfo(
        header=stamped,
        width=lens.size[0],
        height=lens.size[1],
        distortion_model=lens.model,
        d=list(map(float, lens.coefficients)),
        **flat,
    )
