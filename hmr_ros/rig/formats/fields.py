"""The fields that formats share. A fault is a ValueError that names the field, and `blame` adds file and camera."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.data.limits import LONGEST_SIDE_PX
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import COEFFICIENTS, MOST_COEFFICIENTS, Lens
from hmr_ros.geometry.rotations import exp, nearest_rotation

OPENCV_COUNTS = (0, 1, 2, 4, 5, 8, 12, 14)
LARGEST_NUMBER = 1e12
ROUNDING = 0.01  # Of a rotation matrix's entries.
# What drivers and tools call the models, in lower case and without separators. RealSense projects with its modified and
# inverse models as with plumb_bob, but for a product of the radial and the tangential terms.
FISHEYE_NAMES = re.compile(r"(pinhole|opencv)?(equi|equidistant|fisheye|kannalabrandt4?|kb4)")
POLYNOMIAL_NAMES = re.compile(
    r"(pinhole|opencv)?(|plumbbob|rational|rationalpolynomial|radtan|radialtangential)"
    r"|(modified|inverse)?brownconrady(k6)?|fullopencv|perspective"
)


class UnsizedLens(Lens):
    """From a file that gives no image size. `size` is a guess that puts the principal point in the middle."""


class CentredLens(Lens):
    """`size` is just twice the principal point: true of a rendered camera, but also the guess that Pose2Sim writes."""


@contextmanager
def blame(path: Path, camera: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise HmrError(f"In {path}, camera {camera}: {error}. Correct it, or calibrate again.") from error


def numbers(entry: Mapping[str, Any], key: str, *counts: int) -> Array:
    """Flat, from a number, from lists, or from the `rows`, `cols` and `data` of OpenCV and ROS."""
    if key not in entry:
        raise ValueError(f"`{key}` is missing")
    try:
        values = np.array(entry[key]["data"] if isinstance(entry[key], dict) else entry[key], float).ravel()
    except (ValueError, TypeError, KeyError, OverflowError):
        raise ValueError(f"`{key}` is not {'a number' if counts == (1,) else 'a list of numbers'}") from None
    if len(values) not in counts:
        raise ValueError(f"`{key}` has {len(values)} numbers, not {' or '.join(map(str, counts))}")
    if not (np.abs(values) < LARGEST_NUMBER).all():
        raise ValueError(f"`{key}` holds NaN, infinity or a number past {LARGEST_NUMBER:.0e}")
    return values


def number(entry: Mapping[str, Any], key: str) -> float:
    return float(numbers(entry, key, 1)[0])


def text(entry: Mapping[str, Any], key: str, default: str = "") -> str:
    if not isinstance(value := entry.get(key, default), str | int):
        raise ValueError(f"`{key}` is not text")
    return str(value).strip() or default


def checked_rotation(values: Array, field: str) -> Array:
    """From a rotation vector, or from a matrix whose entries may be rounded."""
    if values.size == 3:
        return exp(values)
    rotation = nearest_rotation(values.reshape(3, 3))
    if np.abs(rotation - values.reshape(3, 3)).max() > ROUNDING:
        raise ValueError(f"{field} is not a rotation: it scales, shears or mirrors")
    return rotation


def camera_matrix(fx: float, fy: float, cx: float, cy: float) -> Array:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


def _model(name: str, distortion: Array) -> tuple[str, Array]:
    """ROS's name for the model, and the coefficients that it uses."""
    plain = re.sub(r"[\W_]", "", name.casefold())
    if plain == "none":
        return "plumb_bob", np.zeros(0)
    if FISHEYE_NAMES.fullmatch(plain):
        return "equidistant", distortion
    if POLYNOMIAL_NAMES.fullmatch(plain):
        return "plumb_bob" if len(distortion) <= COEFFICIENTS["plumb_bob"] else "rational_polynomial", distortion
    raise ValueError(f"`distortion_model` is {name}, which is none of {', '.join(COEFFICIENTS)} by any name")


def checked_lens(
    size: Sequence[float] | None, matrix: Array, distortion: Array, model: str = "plumb_bob",
    fields: Sequence[str] = ("the size", "the matrix", "the distortion"),
) -> Lens:  # fmt: skip
    """Raises a ValueError that says what is wrong, and calls the first three arguments by `fields`.

    `model` is any driver's name for it. Without a `size`, the lens is an `UnsizedLens`.
    """
    model, distortion = _model(model, distortion)
    if not np.isfinite(matrix).all() or not np.isfinite(distortion).all():
        raise ValueError("the lens holds NaN or infinity")
    if matrix[0, 0] <= 0 or matrix[1, 1] <= 0 or matrix[2].tolist() != [0, 0, 1]:
        raise ValueError(f"{fields[1]} is not [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] with fx and fy above zero")
    kind = UnsizedLens if size is None else Lens
    if size is None:
        size = np.clip(2 * matrix[:2, 2] + 1, 1, LONGEST_SIDE_PX).tolist()
    if not 1 <= min(size) <= max(size) <= LONGEST_SIDE_PX:
        raise ValueError(
            f"{fields[0]} is {size[0]:.0f} x {size[1]:.0f}, and a side may be 1 to {LONGEST_SIDE_PX} pixels"
        )
    count = 4 if model == "equidistant" else MOST_COEFFICIENTS
    if distortion[count:].any():
        raise ValueError(f"{fields[2]} has more than the {count} coefficients that are supported")
    return kind((round(size[0]), round(size[1])), matrix, distortion[:count], model)
