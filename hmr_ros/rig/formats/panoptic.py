"""The JSON of CMU's Panoptic Studio, in centimetres."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hmr_ros.data.limits import MOST_CAMERAS
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.transforms import rigid
from hmr_ros.rig.formats.fields import OPENCV_COUNTS, blame, checked_lens, checked_rotation, numbers, text
from hmr_ros.rig.formats.names import Rig


def entries(document: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Empty for another tool's file."""
    cameras = document.get("cameras")
    found = [entry for entry in cameras if isinstance(entry, dict)] if isinstance(cameras, list) else []
    return found if any("distCoef" in entry for entry in found) else []


def _camera(name: str, entry: Mapping[str, Any], poses: bool) -> Camera:
    size, matrix = numbers(entry, "resolution", 2).tolist(), numbers(entry, "K", 9).reshape(3, 3)
    distortion = numbers(entry, "distCoef", *OPENCV_COUNTS)
    lens = checked_lens(size, matrix, distortion, fields=("`resolution`", "`K`", "`distCoef`"))
    if not poses:
        return Camera(name, lens, np.eye(4))
    return Camera(name, lens, rigid(checked_rotation(numbers(entry, "R", 9), "`R`"), numbers(entry, "t", 3)))


def read(path: Path, document: Mapping[str, Any], poses: bool) -> Rig:
    """The whole dome has over 500 cameras, and then only the HD ones are read."""
    rig, cameras = Rig("cm"), entries(document)
    if len(cameras) > MOST_CAMERAS:
        cameras = [entry for entry in cameras if entry.get("type") == "hd"] or cameras
    for place, entry in enumerate(cameras, 1):
        with blame(path, f"number {place}"):
            if not (name := text(entry, "name")):
                raise ValueError("`name` is missing")
        with blame(path, name):
            rig.add(_camera(name, entry, poses))
    return rig
