"""OpenCV's FileStorage, as XML, YAML or JSON: one lens, or a stereo pair. ROS's camera YAML has the same keys."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry.cameras import Camera, Lens
from hmr_ros.geometry.transforms import rigid
from hmr_ros.rig.formats.documents import mapping, twin
from hmr_ros.rig.formats.fields import OPENCV_COUNTS, blame, checked_lens, checked_rotation, number, numbers, text
from hmr_ros.rig.formats.names import Rig

# Each program chooses its keys. These are the samples' and the documentation's, in lower case and without underscores.
MATRIX = "cameramatrix|intrinsicmatrix|mtx|k|m"
DISTORTION = "distortioncoefficients|distortioncoeffs|distcoeffs|distortion|dist|d"
SIZE = "imagesize|cameraresolution|resolution|size"
SIDES = {"left": "1|l|left", "right": "2|r|right"}
FLAGS = {"0": "plumb_bob", "false": "plumb_bob", "1": "equidistant", "true": "equidistant"}


def _key(document: Mapping[str, Any], words: str, side: str = "") -> str | None:
    pattern = f"({words})({SIDES[side]})|{side}({words})" if side else words
    keys = [key for key in document if re.fullmatch(pattern, key.casefold().replace("_", ""))]
    return max(keys, key=len, default=None)


def has_lens(document: Mapping[str, Any]) -> bool:
    return not is_stereo(document) and bool(_key(document, f"{MATRIX}|imagewidth"))


def is_stereo(document: Mapping[str, Any]) -> bool:
    """Either half of a pair of files counts. A lone k1 is a coefficient, and not a first camera's matrix."""
    first = _key(document, MATRIX, "left")
    return isinstance(document.get(first or ""), dict | list) or document.keys() >= {"R", "T", "R1", "R2"}


def _model(document: Mapping[str, Any], key: str) -> str:
    if flag := _key(document, "fisheyemodel|fisheye"):
        if (value := text(document, flag).casefold()) not in FLAGS:
            raise ValueError(f"`{flag}` is neither 0 nor 1")
        return FLAGS[value]
    if name := _key(document, "distortionmodel"):
        return text(document, name)
    # OpenCV gives four coefficients only for a fisheye, but people drop k3. Under ROS's keys, ROS's default holds.
    distortion = numbers(document, key, *OPENCV_COUNTS)
    if len(distortion) == 4 and distortion.any() and key != "distortion_coefficients":
        raise ValueError(f"`{key}` has 4 numbers, which may be a fisheye's, and no `fisheye_model` of 1 or 0 tells")
    return "plumb_bob"


def _size(document: Mapping[str, Any], side: str) -> tuple[list[float] | None, str]:
    """The size, if there is one, and what the file calls it."""
    width, height = _key(document, "imagewidth|width"), _key(document, "imageheight|height")
    if width or height:
        keys = width or "image_width", height or "image_height"
        return [number(document, key) for key in keys], "`{}` x `{}`".format(*keys)
    if key := _key(document, SIZE, side) or _key(document, SIZE):
        return numbers(document, key, 2).tolist(), f"`{key}`"
    return None, "the size"


def lens_of(document: Mapping[str, Any], side: str = "") -> Lens:
    matrix = _key(document, MATRIX, side) or "camera_matrix"
    distortion = _key(document, DISTORTION, side) or "distortion_coefficients"
    size, size_field = _size(document, side)
    return checked_lens(
        size,
        numbers(document, matrix, 9).reshape(3, 3),
        numbers(document, distortion, *OPENCV_COUNTS),
        _model(document, distortion),
        (size_field, f"`{matrix}`", f"`{distortion}`"),
    )


def read(path: Path, document: Mapping[str, Any], poses: bool) -> Rig:
    """A stereo pair, from one file or from intrinsics and extrinsics. The world is the left camera's optical frame."""
    lenses = path if _key(document, MATRIX, "left") else twin(path, "extri", "intri")
    places = path if _key(document, "r|rotation") else twin(path, "intri", "extri")
    if poses and not places.is_file():
        raise HmrError(f"{path} gives lenses but no poses. Put {places.name}, with `R` and `T`, beside it.")
    rig, intrinsics, T_right_left = Rig(), mapping(lenses), np.eye(4)
    if poses:
        extrinsics = mapping(places)
        with blame(places, "right"):
            turn, shift = _key(extrinsics, "r|rotation") or "R", _key(extrinsics, "t|translation") or "T"
            rotation = checked_rotation(numbers(extrinsics, turn, 3, 9), f"`{turn}`")
            T_right_left = rigid(rotation, numbers(extrinsics, shift, 3))
    for side, alias, T_camera_world in (("left", "1", np.eye(4)), ("right", "2", T_right_left)):
        with blame(lenses, side):
            rig.add(Camera(side, lens_of(intrinsics, side), T_camera_world), alias)
    return rig
