"""Kalibr's camchain. The world is the IMU's frame where there is one, and otherwise cam0's optical frame."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera, Lens
from hmr_ros.geometry.transforms import rigid
from hmr_ros.rig.formats.fields import (
    OPENCV_COUNTS,
    blame,
    camera_matrix,
    checked_lens,
    checked_rotation,
    numbers,
    text,
)
from hmr_ros.rig.formats.names import Rig


def chain(document: Mapping[str, Any]) -> list[str]:
    """The cameras' keys, in order. Empty for another tool's file."""
    keys = [key for key, entry in document.items() if re.fullmatch(r"cam\d{1,4}", key) and isinstance(entry, dict)]
    return sorted(keys, key=lambda key: int(key[3:]))


def _lens(entry: Mapping[str, Any]) -> Lens:
    if (projection := text(entry, "camera_model", "pinhole")).lower() != "pinhole":
        raise ValueError(f"`camera_model` is {projection}, and only pinhole is supported")
    model = text(entry, "distortion_model", "missing")
    distortion = np.zeros(0) if model == "none" else numbers(entry, "distortion_coeffs", *OPENCV_COUNTS)
    size, matrix = numbers(entry, "resolution", 2).tolist(), camera_matrix(*numbers(entry, "intrinsics", 4))
    fields = "`resolution`", "the matrix of `intrinsics`", "`distortion_coeffs`"
    return checked_lens(size, matrix, distortion, model, fields)


def _transform(entry: Mapping[str, Any], key: str) -> Array:
    T = numbers(entry, key, 16).reshape(4, 4)
    if not np.allclose(T[3], [0, 0, 0, 1]):
        raise ValueError(f"the last row of `{key}` is not [0, 0, 0, 1]")
    return rigid(checked_rotation(T[:3, :3], f"the upper left of `{key}`"), T[:3, 3])


def _pose(document: Mapping[str, Any], key: str, placed: Mapping[str, Array]) -> Array:
    entry, previous = document[key], f"cam{int(key[3:]) - 1}"
    has_imu = "T_cam_imu" in document[next(iter(placed), key)]
    if "T_cn_cnm1" in entry and previous in placed:
        return _transform(entry, "T_cn_cnm1") @ placed[previous]
    if has_imu and "T_cam_imu" in entry:
        return _transform(entry, "T_cam_imu")
    if placed:
        raise ValueError(
            "`T_cn_cnm1` " + ("is missing" if previous in placed else f"starts from {previous}, which is missing")
        )
    return np.eye(4)


def read(path: Path, document: Mapping[str, Any], poses: bool) -> Rig:
    """Kalibr numbers cameras by their place in its command line, so the topic's own part is the better name."""
    rig, topics, placed = Rig(), {}, dict[str, Array]()
    for key in chain(document):
        with blame(path, key):
            topics[key] = text(document[key], "rostopic").strip("/")
    uses = Counter(part for topic in topics.values() for part in set(topic.split("/")))
    repeats = Counter(topics.values())
    for key, topic in topics.items():
        name = next((part for part in topic.split("/") if uses[part] == 1), topic if repeats[topic] == 1 else "")
        with blame(path, key):
            placed[key] = _pose(document, key, placed) if poses else np.eye(4)
            rig.add(Camera(name or key, _lens(document[key]), placed[key]), alias=key)
    return rig
