"""Calibrations in any of the formats, in metres, and their fit to the names and the images at hand."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.data.limits import LONGEST_SIDE_PX
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera, Lens
from hmr_ros.geometry.transforms import rigid
from hmr_ros.rig.formats import anipose, caliscope, colmap, easymocap, kalibr, opencv, panoptic, qualisys, ros
from hmr_ros.rig.formats.anipose import rig_as_toml
from hmr_ros.rig.formats.documents import parsed, syntax
from hmr_ros.rig.formats.fields import CentredLens, UnsizedLens, checked_lens
from hmr_ros.rig.formats.names import Rig, matching
from hmr_ros.rig.formats.search import CALIBRATION_FILE, candidates, lens_files
from hmr_ros.rig.formats.takes import matching_takes

__all__ = [
    "CALIBRATION_FILE", "UNITS", "WrongUnit", "checked_lens", "each_named", "find_calibration", "fitted", "load_rig",
    "matching", "named", "rig_as_toml", "settled",
]  # fmt: skip

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001}
UNIT_NAMES = {"cm": "centimetres", "mm": "millimetres"}
FORMATS = (
    "Anipose, Pose2Sim, FreeMoCap, Caliscope, EasyMocap, Kalibr, Qualisys, Panoptic, COLMAP (as text), OpenCV or ROS"
)
WIDEST_SPACING_M = 50  # From a typical camera to its nearest neighbour. More means another unit.
WIDEST_SPACING_CM = 700
CROPPED_PX = 16
OFF_CENTRE = 0.16  # How far a principal point may lie from the middle, as a share of the image's side.
MOST_COMPARED = 4

log = logging.getLogger(__name__)


class WrongUnit(HmrError):
    """The cameras stand too far apart for metres. `unit` makes a room of it, and may not be the true one."""

    def __init__(self, message: str, unit: str = "mm") -> None:
        super().__init__(message)
        self.unit = unit


def _read(path: Path, poses: bool) -> Rig:
    if path.is_dir():
        return ros.read(path, lens_files(path), poses)
    written, document = syntax(path), parsed(path)
    if written == "colmap":
        return colmap.read(path, poses)
    if written == "toml":
        return (caliscope if caliscope.tables(document) else anipose).read(path, document, poses)
    if isinstance(document, Element):
        if document.find(".//camera") is not None and document.tag == "calibration":
            return qualisys.read(path, document, poses)
    elif "names" in document:
        return easymocap.read(path, document, poses)
    elif kalibr.chain(document):
        return kalibr.read(path, document, poses)
    elif panoptic.entries(document):
        return panoptic.read(path, document, poses)
    elif written == "ost" or opencv.has_lens(document):
        return ros.read(path, [path], poses)
    elif opencv.is_stereo(document):
        return opencv.read(path, document, poses)
    raise HmrError(
        f"{path} is not in a format that hmr_ros reads. Give a calibration of {FORMATS}, or write its numbers as "
        "Anipose's TOML."
    )


def _alike(paths: list[Path]) -> bool:
    """Caliscope, for one, saves a rig in two forms side by side."""
    try:
        first, *others = (_read(path, poses=True) for path in paths)
    except HmrError:
        return False

    def values(rig: Rig) -> Array:
        parts = [(c.lens.size, c.lens.matrix, c.lens.distortion, c.T_camera_world) for _, c in sorted(rig.items())]
        return np.array([np.pad(np.ravel(part), (0, 16))[:16] for camera in parts for part in camera])

    return all(rig.keys() == first.keys() and np.allclose(values(rig), values(first)) for rig in others)


def find_calibration(folder: Path) -> Path | None:
    """In the folder or its `calibration` subfolder. ROS's camera files are found as the folder that holds them."""
    found = candidates(folder)
    if len(found) > MOST_COMPARED or (len(found) > 1 and not _alike(found)):
        names = " and ".join(str(path.relative_to(folder)) for path in found)
        raise HmrError(f"{folder} holds several calibrations: {names}. Name one with --calibration.")
    return found[0] if found else None


def load_rig(path: Path | str, poses: bool = True, unit: str | None = None) -> dict[str, Camera]:
    """The cameras by name, in the file's order and in metres. Without `poses`, only their lenses are read.

    `path` is a file, or a folder to look in. `unit` is that of the file's poses: m, cm or mm.
    """
    if unit and unit not in UNITS:
        raise HmrError(f"The calibration's unit is given as {unit}. Choose among {', '.join(UNITS)}.")
    if (source := find_calibration(Path(path)) if Path(path).is_dir() else Path(path)) is None:
        raise HmrError(f"{path} holds no calibration. Give one that {FORMATS} wrote.")
    if not (rig := _read(source, poses)):
        raise HmrError(f"{source} has 0 cameras. Give a finished calibration that {FORMATS} wrote.")
    if not poses:
        return rig
    if rig.unit and not unit:
        log.warning("%s is in %s, and is converted to metres.", source, UNIT_NAMES[rig.unit])
    scale = UNITS[unit or rig.unit or "m"]
    for name, camera in rig.items():
        T = camera.T_camera_world
        rig[name] = replace(camera, T_camera_world=rigid(T[:3, :3], scale * T[:3, 3]))
    if len(rig) > 1:
        _check_spacing(source, np.array([camera.centre for camera in rig.values()]), bool(unit or rig.unit))
    return rig


def _check_spacing(path: Path, centres: Array, unit_known: bool) -> None:
    distances = np.sort(np.linalg.norm(centres[:, None] - centres, axis=-1), 1)
    if not distances.any():
        raise HmrError(
            f"All the cameras of {path} stand at one place. Find their poses with `hmr-ros calibrate`, or use "
            "--no-calibration."
        )
    if not unit_known and (spacing := np.median(distances[:, 1])) > WIDEST_SPACING_M:
        choices = ", or ".join(f"`--unit {unit}` if that is {spacing * UNITS[unit]:.2f} m" for unit in ("mm", "cm"))
        raise WrongUnit(
            f"The cameras of {path} stand {spacing:.0f} apart, which is too far for metres, and the file does not say "
            f"its unit. Give {choices}. For a node, set `calibration_unit`.",
            "mm" if spacing > WIDEST_SPACING_CM else "cm",
        )


def settled(cameras: Mapping[str, Camera], matches: Mapping[str, list[str]], source: Path | str) -> dict[str, str]:
    """The one camera that each name matches. No two names may mean the same camera."""
    taken: dict[str, str] = {}
    for name, keys in matches.items():
        if not keys:
            raise HmrError(
                f"{source} has no camera named {name}, only {', '.join(cameras)}. Use one of those names, or leave the "
                "camera out."
            )
        if len(keys) > 1:
            raise HmrError(f"In {source}, camera {name} could be {' or '.join(keys)}. Use one of those names.")
        if (other := taken.setdefault(keys[0], name)) != name:
            raise HmrError(
                f"Both {other} and {name} would be camera {keys[0]} of {source}. Rename one, or leave it out."
            )
    return {name: key for key, name in taken.items()}


def each_named(cameras: Mapping[str, Camera], names: Iterable[str], source: Path | str) -> dict[str, Camera]:
    """The cameras that one recording's videos mean, under the videos' names."""
    keys = settled(cameras, matching_takes(cameras, list(names)), source)
    return {name: replace(cameras[key], name=name) for name, key in keys.items()}


def named(cameras: Mapping[str, Camera], name: str, source: Path | str) -> Camera:
    return each_named(cameras, [name], source)[name]


def _sized(camera: Camera, size: tuple[int, int]) -> Camera:
    lens = camera.lens
    if np.abs(lens.matrix[:2, 2] / size - 0.5).max() > OFF_CENTRE:
        raise HmrError(
            f"The images of {camera.name} are {size[0]} x {size[1]}, but its lens suits about {lens.size[0]} x "
            f"{lens.size[1]}. Give its file the size it was calibrated at: `size` in TOML, `image_width` and "
            "`image_height` in OpenCV's, or `W_` and `H_` with the camera's name in intri.yml."
        )
    return replace(camera, lens=Lens(size, lens.matrix, lens.distortion, lens.model))


def fitted(camera: Camera, size: tuple[int, int]) -> Camera:
    """The camera for images of `size`: its own, scaled, or cropped by a few pixels at the right and bottom."""
    lens = camera.lens
    if size == lens.size:
        return camera
    if max(size) > LONGEST_SIDE_PX:
        raise HmrError(
            f"The images of {camera.name} are {size[0]} x {size[1]}. Scale them to {LONGEST_SIDE_PX} or less."
        )
    if isinstance(lens, UnsizedLens):
        return _sized(camera, size)
    if np.abs(np.subtract(size, lens.size)).max() <= CROPPED_PX and size[0] * lens.size[1] != size[1] * lens.size[0]:
        return replace(camera, lens=lens.cropped(size))
    if abs(size[0] * lens.size[1] - size[1] * lens.size[0]) <= max(lens.size):  # To within a pixel.
        return replace(camera, lens=lens.scaled(size))
    if isinstance(lens, CentredLens) and size[0] != lens.size[0] and size[1] != lens.size[1]:
        return _sized(camera, size)
    raise HmrError(
        f"The images of {camera.name} are {size[0]} x {size[1]}, but it was calibrated at {lens.size[0]} x "
        f"{lens.size[1]}, which fits neither scaled nor cropped. Record at that aspect ratio, or calibrate again."
    )
