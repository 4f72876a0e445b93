"""Anipose's TOML, which Pose2Sim and FreeMoCap write too."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from hmr_ros.geometry.cameras import Camera, Lens
from hmr_ros.geometry.rotations import log
from hmr_ros.geometry.transforms import rigid
from hmr_ros.rig.formats.fields import OPENCV_COUNTS, CentredLens, blame, checked_lens, checked_rotation, numbers, text
from hmr_ros.rig.formats.names import Rig

SMALLEST_SQUARE_MM = 10  # A smaller number was typed in another unit, which the poses then have.


def _lens(table: Mapping[str, Any]) -> Lens:
    if not isinstance(fisheye := table.get("fisheye", False), bool):
        raise ValueError("`fisheye` is neither true nor false")
    matrix, distortion = numbers(table, "matrix", 9).reshape(3, 3), numbers(table, "distortions", *OPENCV_COUNTS)
    size, fields = numbers(table, "size", 2), ("`size`", "`matrix`", "`distortions`")
    # Where its source has no size, Pose2Sim writes twice the principal point, as floats.
    centred = np.asarray(table["size"]).dtype == float and np.allclose(size, 2 * matrix[:2, 2], rtol=0)
    model = "equidistant" if fisheye else "plumb_bob"
    if centred and (size % 1).any():
        return checked_lens(None, matrix, distortion, model, fields)
    lens = checked_lens(size.tolist(), matrix, distortion, model, fields)
    return CentredLens(lens.size, lens.matrix, lens.distortion, lens.model) if centred else lens


def camera_of(name: str, table: Mapping[str, Any], poses: bool) -> Camera:
    lens = _lens(table)
    if not poses:
        return Camera(name, lens, np.eye(4))
    rotation = checked_rotation(numbers(table, "rotation", 3, 9), "`rotation`")
    return Camera(name, lens, rigid(rotation, numbers(table, "translation", 3)))


def _unit(metadata: Any) -> str | None:
    """Only FreeMoCap records the board's square, which it asks for in millimetres."""
    square = metadata.get("charuco_square_size") if isinstance(metadata, dict) else None
    return "mm" if isinstance(square, int | float) and square >= SMALLEST_SQUARE_MM else None


def read(path: Path, document: Mapping[str, Any], poses: bool) -> Rig:
    rig = Rig(_unit(document.get("metadata")))
    for key, table in document.items():
        if isinstance(table, dict) and table.keys() & {"matrix", "distortions", "rotation"}:
            with blame(path, key):
                name = text(table, "name", key)
            with blame(path, name):
                rig.add(camera_of(name, table, poses))
    return rig


def rig_as_toml(cameras: Sequence[Camera]) -> str:
    return tomli_w.dumps({
        f"cam_{number}": {
            "name": camera.name,
            "size": list(camera.lens.size),
            "matrix": camera.lens.matrix.tolist(),
            "distortions": camera.lens.coefficients,
            "rotation": log(camera.T_camera_world[:3, :3]).tolist(),
            "translation": camera.T_camera_world[:3, 3].tolist(),
            "fisheye": camera.lens.model == "equidistant",
        }
        for number, camera in enumerate(cameras)
    })  # fmt: skip
