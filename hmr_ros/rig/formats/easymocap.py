"""EasyMocap's intri.yml and extri.yml, in OpenCV's YAML."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera, Lens
from hmr_ros.geometry.transforms import rigid
from hmr_ros.rig.formats.documents import mapping, twin
from hmr_ros.rig.formats.fields import OPENCV_COUNTS, blame, checked_lens, checked_rotation, number, numbers
from hmr_ros.rig.formats.names import Rig

log = logging.getLogger(__name__)


def _lens(intri: Mapping[str, Any], name: str) -> Lens:
    key = f"D_{name}" if f"D_{name}" in intri and f"dist_{name}" not in intri else f"dist_{name}"
    matrix, distortion = numbers(intri, f"K_{name}", 9).reshape(3, 3), numbers(intri, key, *OPENCV_COUNTS)
    size = [number(intri, side) if side in intri else -1 for side in (f"W_{name}", f"H_{name}")]
    fields = f"`W_{name}` x `H_{name}`", f"`K_{name}`", f"`{key}`"
    return checked_lens(size if max(size) > 0 else None, matrix, distortion, fields=fields)


def _pose(extri: Mapping[str, Any], name: str) -> Array:
    key = f"Rot_{name}" if f"Rot_{name}" in extri and f"R_{name}" not in extri else f"R_{name}"
    return rigid(checked_rotation(numbers(extri, key, 3, 9), f"`{key}`"), numbers(extri, f"T_{name}", 3))


def read(path: Path, document: Mapping[str, Any], poses: bool) -> Rig:
    """`path` is either file of the pair."""
    lenses, places = (twin(path, "intri|extri", half) for half in ("intri", "extri"))
    intri = document if lenses == path else mapping(lenses)
    extri = document if places == path or not poses else mapping(places)
    names, rig = intri.get("names"), Rig()
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise HmrError(f"In {lenses}, `names` is not a list of the cameras' names. Correct it, or calibrate again.")
    # EasyMocap may list a name with its video's suffix, which the keys lack, and lists a gap as none.
    names = [name if f"K_{name}" in intri else name.split(".")[0] for name in names if name != "none"]
    # One intri.yml often serves several rigs, each of which uses some of its cameras.
    if poses and (placed := [name for name in names if extri.keys() & {f"R_{name}", f"Rot_{name}", f"T_{name}"}]):
        if unplaced := [name for name in names if name not in placed]:
            log.warning("Cameras of %s are left out: %s has no pose for %s.", lenses, places.name, ", ".join(unplaced))
        names = placed
    for name in names:
        with blame(places, name):
            T_camera_world = _pose(extri, name) if poses else np.eye(4)
        with blame(lenses, name):
            rig.add(Camera(name, _lens(intri, name), T_camera_world))
    return rig
