"""The demo's footage: Pose2Sim's (David Pagnon, BSD-3-Clause), from its wheel, laid out as a recording."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from hmr_ros.geometry.rotations import log
from hmr_ros.inference.cache import cached
from hmr_ros.inference.downloads import Wheel, read_members

POSE2SIM = Wheel("pose2sim==0.10.49", "403e0dc4065898ba6a595e72a8970950310979253d60e24c2e00b16b36bf21e1", 51189031)
CAMERAS = ["cam01", "cam02", "cam03", "cam04"]
FOLDER = "Pose2Sim/Demo_SinglePerson"
SUBPIXELS = 64


def _as_toml(qualisys: bytes) -> bytes:
    """Qualisys gives lenses in 64ths of a pixel, and positions in millimetres of cameras that look along -z."""
    text = ""
    for camera in ElementTree.fromstring(qualisys).iter("camera"):
        parts = [part for part in camera if part.tag in ("intrinsic", "transform", "fov_video")]
        value = {key: float(number) for part in parts for key, number in part.attrib.items()}
        fx, fy, cx, cy = (
            value[f"{kind}{axis}"] / SUBPIXELS for kind in ("focalLength", "centerPoint") for axis in "UV"
        )
        rotation = np.array([[value[f"r{row}{column}"] for column in "123"] for row in "123"]) * [[1], [-1], [-1]]
        table = {
            "size": [int(value[edge]) + 1 for edge in ("right", "bottom")],
            "matrix": [[fx, 0.0, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]],
            "distortions": [value[f"{kind}Distortion{number}"] for kind in ("radial", "tangental") for number in "12"],
            "rotation": log(rotation).tolist(),
            "translation": (rotation @ [-value[axis] / 1000 for axis in "xyz"]).tolist(),
        }
        text += f"[{camera.attrib['serial']}]\n" + "".join(f"{key} = {entry}\n" for key, entry in table.items())
    return text.encode()


def _download() -> list[bytes]:
    members = [f"{FOLDER}/calibration/Calib.qca.txt", *(f"{FOLDER}/videos/{name}.mp4" for name in CAMERAS)]
    calibration, *videos = read_members(POSE2SIM, members)
    return [_as_toml(calibration), *videos]


def demo_folder(repair: bool = False) -> Path:
    names = ["calibration.toml", *(f"{name}.mp4" for name in CAMERAS)]
    return cached("demo", names, _download, repair)[0].parent
