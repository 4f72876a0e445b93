"""Files with a raw image's lens and no pose: ROS's camera YAML and ost.txt, and OpenCV's for one camera."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry.cameras import Camera
from hmr_ros.rig.formats.documents import mapping, syntax, whole_text
from hmr_ros.rig.formats.fields import blame, text
from hmr_ros.rig.formats.names import Rig
from hmr_ros.rig.formats.opencv import lens_of

NAMELESS_FILES = ("ost", "camera", "camera_info", "calibration")
OST_KEYS = ("width", "height", "camera matrix", "distortion", "rectification", "projection")


def _ost(path: Path) -> Iterator[dict[str, Any]]:
    """Each camera, with the keys of ROS's YAML. The calibrator writes four coefficients only for a fisheye."""
    for section in re.sub(r"[#;].*", "", whole_text(path)).split("[image]")[1:]:
        entry: dict[str, Any] = {}
        values: list[str] = []
        for line in map(str.strip, section.splitlines()):
            if line in OST_KEYS:
                entry[line.replace(" ", "_")] = values = []
            elif line.startswith("["):
                entry["camera_name"] = line.strip("[]").rpartition("/")[2]
            else:
                values += line.split()
        yield entry | {"fisheye_model": len(entry.get("distortion", ())) == 4}


def read(source: Path, files: Sequence[Path], poses: bool) -> Rig:
    """A file's name comes before its `camera_name`, which drivers often leave the same for every camera."""
    if poses:
        raise HmrError(
            f"{source} gives lenses but no poses. Find the poses with `hmr-ros calibrate`, or have the nodes take them "
            "from TF, with the lenses from camera_info."
        )
    rig = Rig()
    for path in files:
        documents = list(_ost(path)) if syntax(path) == "ost" else [mapping(path)]
        stem = path.stem.removesuffix("_camera_info")
        for document in documents:
            with blame(path, path.stem):
                inner = text(document, "camera_name", path.stem)
                name, alias = (inner, stem) if stem.lower() in NAMELESS_FILES or len(documents) > 1 else (stem, inner)
                rig.add(Camera(name, lens_of(document), np.eye(4)), alias)
    return rig
