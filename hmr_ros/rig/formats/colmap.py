"""COLMAP's text model: lenses in cameras.txt, and names and poses in images.txt."""

import logging
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path, PurePosixPath

import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera, Lens
from hmr_ros.geometry.rotations import from_quaternion
from hmr_ros.geometry.transforms import rigid
from hmr_ros.rig.formats.documents import twin, whole_text
from hmr_ros.rig.formats.fields import ROUNDING, blame, camera_matrix, checked_lens, numbers
from hmr_ros.rig.formats.names import Rig

# How many focal lengths and distortion coefficients each model has. The principal point lies between them.
MODELS = {
    "SIMPLE_PINHOLE": (1, 0), "PINHOLE": (2, 0), "SIMPLE_RADIAL": (1, 1), "RADIAL": (1, 2), "OPENCV": (2, 4),
    "FULL_OPENCV": (2, 8), "SIMPLE_FISHEYE": (1, 0), "FISHEYE": (2, 0), "SIMPLE_RADIAL_FISHEYE": (1, 1),
    "RADIAL_FISHEYE": (1, 2), "OPENCV_FISHEYE": (2, 4),
}  # fmt: skip
FIRST_PIXEL = 0.5  # COLMAP's coordinate for the centre of the first pixel, where OpenCV's is 0.
MOST_LINES = 10_000
MOST_WORDS = 20  # In a line of cameras.txt.
DATA_LINE = re.compile(r"^[ \t]*([^#\s].*)", re.MULTILINE)
NOT_A_NUMBER = re.compile(r"[^-+.\deE\s]")

log = logging.getLogger(__name__)


def _lines(path: Path) -> list[str]:
    lines = [found[1] for found in islice(DATA_LINE.finditer(whole_text(path)), MOST_LINES + 1)]
    if len(lines) > MOST_LINES:
        raise HmrError(f"{path} has more than {MOST_LINES} lines. Give a model with one image from each camera.")
    return lines


def _lens(words: list[str]) -> Lens:
    model = words[0] if words else "missing"
    if model not in MODELS:
        raise ValueError(f"`MODEL` is {model}, and must be one of {', '.join(MODELS)}")
    focals, coefficients = MODELS[model]
    fields = {"WIDTH HEIGHT": words[1:3], "PARAMS": words[3:]}
    focal, centre, distortion = np.split(numbers(fields, "PARAMS", focals + 2 + coefficients), [focals, focals + 2])
    matrix = camera_matrix(focal[0], focal[-1], *(centre - FIRST_PIXEL))
    size = numbers(fields, "WIDTH HEIGHT", 2).tolist()
    return checked_lens(size, matrix, distortion, "equidistant" if "FISHEYE" in model else "plumb_bob")


def _pose(words: list[str]) -> Array:
    fields = {"QW QX QY QZ": words[1:5], "TX TY TZ": words[5:8]}
    quaternion = numbers(fields, "QW QX QY QZ", 4)
    if abs(np.linalg.norm(quaternion) - 1) > ROUNDING:
        raise ValueError("`QW QX QY QZ` is not a unit quaternion")
    return rigid(from_quaternion(np.roll(quaternion, -1)), numbers(fields, "TX TY TZ", 3))


def _images(path: Path, lenses: dict[str, Lens], poses: bool) -> Iterator[Camera]:
    """Named by their folders, if those differ. The lines of features between them hold only numbers."""
    rows = [line.strip().split(maxsplit=9) for line in _lines(path) if NOT_A_NUMBER.search(line)]
    files = [PurePosixPath(words[-1].replace("\\", "/")) for words in rows]
    by_folder = len({file.parent for file in files}) > 1
    for words, file in zip(rows, files, strict=True):
        name = (by_folder and file.parent.name) or file.stem
        with blame(path, name):
            if len(words) < 10 or words[8] not in lenses:
                raise ValueError("its line lacks a `CAMERA_ID` of cameras.txt, between its pose and its name")
            camera = Camera(name, lenses[words[8]], _pose(words) if poses else np.eye(4))
        yield camera


def read(path: Path, poses: bool) -> Rig:
    """`path` is either file. Without images.txt, the cameras are named by their ids."""
    cameras, images = (twin(path, "cameras|images", half) for half in ("cameras", "images"))
    rig = Rig()
    lenses = {}
    for id, *words in (line.split(maxsplit=MOST_WORDS) for line in _lines(cameras)):
        with blame(cameras, id):
            lenses[id] = _lens(words)
    if images != cameras and images.is_file():
        found = list(_images(images, lenses, poses))
    elif poses:
        raise HmrError(f"{cameras} gives lenses but no poses. Put COLMAP's images.txt beside it.")
    else:
        found = [Camera(id, lens, np.eye(4)) for id, lens in lenses.items()]
    reach = max((np.abs(camera.centre).max() for camera in found), default=0)
    for camera in found:
        with blame(images, camera.name):
            if camera.name not in rig:
                rig.add(camera)
            elif (np.abs(camera.T_camera_world - rig[camera.name].T_camera_world) / ROUNDING > [1, 1, 1, reach]).any():
                raise ValueError("its images have different poses, and a camera must stand still")
    if poses:
        log.warning(
            "%s has a scale only if the model was aligned to measured places. `hmr-ros check` tests it.", images
        )
    return rig
