"""Which videos and subfolders of a recording's folder are its cameras, and which files are their frames."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry.cameras import Camera
from hmr_ros.recordings.sources import IMAGES, visible
from hmr_ros.rig.formats.search import SUBFOLDER
from hmr_ros.rig.formats.takes import matching_takes

RESULT_VIDEO = "overlay.mp4"
VIDEOS = {".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".mts"}
# People often convert these and keep the original, so each gives way to another camera of its name.
RARER_VIDEOS = {
    ".ts", ".m2ts", ".m2t", ".m2v", ".vob", ".mod", ".tod", ".flv", ".f4v", ".wmv", ".asf", ".3gp", ".3g2", ".ogv",
    ".mxf", ".dv", ".dav", ".qt", ".nut", ".ivf", ".y4m", ".h264", ".264", ".avc", ".h265", ".265", ".hevc", ".mjpeg",
    ".mjpg",
}  # fmt: skip
DEPTH = "_depth"
NOT_A_FRAME = re.compile(r"(?<![a-z])(depth|mask)(?![a-z])", re.IGNORECASE)

log = logging.getLogger(__name__)


def frames_in(folder: Path) -> list[Path]:
    """Its images, or else its JSON. Depth maps and masks that lie among the images are left out."""
    files = visible(folder)
    pictures = [path for path in files if path.suffix.lower() in IMAGES]
    pictures = [path for path in pictures if not NOT_A_FRAME.search(path.stem)] or pictures
    return pictures or [path for path in files if path.suffix.lower() == ".json" and re.search(r"\d", path.stem)]


def _name(path: Path) -> str:
    return path.absolute().name if path.is_dir() else path.stem


def _is_footage(path: Path) -> bool:
    if path.is_dir():
        return path.name.lower() != SUBFOLDER and os.access(path, os.R_OK) and bool(frames_in(path))
    return path.suffix.lower() in VIDEOS | RARER_VIDEOS and path.name != RESULT_VIDEO


def cameras_in(folder: Path) -> list[Path]:
    found = [path for path in visible(folder) if _is_footage(path)]
    originals = {path for path in found if path.suffix.lower() in RARER_VIDEOS and not path.is_dir()}
    converted = {_name(path) for path in found if path not in originals}
    depths = {_name(path) + DEPTH for path in found}
    return [path for path in found if _name(path) not in depths and not (path in originals and path.stem in converted)]


def _footage_of(folder: Path) -> list[Path]:
    """Its cameras; failing those, those of its one subfolder that has any, such as `videos`; failing those, itself."""
    if found := cameras_in(folder):
        return found
    subfolders = [path for path in visible(folder) if path.is_dir() and path.name.lower() != SUBFOLDER]
    holders = [path for path in subfolders if os.access(path, os.R_OK) and cameras_in(path)]
    if len(holders) > 1:
        raise HmrError(
            f"{folder} holds no camera itself, but {', '.join(path.name for path in holders)} do. Give one of those, "
            "or a video named after each camera, with --calibration."
        )
    if holders:
        return cameras_in(holders[0])
    if frames_in(folder):
        return [folder]
    raise HmrError(f"{folder} holds no camera. Put in it a video, or a folder of images or of JSON, for each.")


def camera_paths(inputs: Sequence[Path]) -> dict[str, Path]:
    """`inputs` are a recording's folder, or each camera's video or folder."""
    paths: dict[str, Path] = {}
    for path in _footage_of(inputs[0]) if len(inputs) == 1 and inputs[0].is_dir() else inputs:
        if paths.setdefault(name := _name(path), path) != path:
            raise HmrError(f"Both {paths[name]} and {path} are camera {name}. Keep one of them.")
    return paths


def calibrated_among(paths: Mapping[str, Path], rig: Mapping[str, Camera]) -> dict[str, Path]:
    """Without the subfolders that are no camera of the rig, or only resemble one that has footage in its own name.

    Warnings name those, and the cameras that have no footage. Names that fit nothing are left for the error.
    """
    matches = matching_takes(rig, list(paths))
    free = {name: set(cameras) - (paths.keys() - {name}) for name, cameras in matches.items()}
    kept = {name: path for name, path in paths.items() if free[name] or not path.is_dir()}
    if not kept or not all(free[name] for name in kept):
        return kept or dict(paths)
    if others := [str(path) for name, path in paths.items() if name not in kept]:
        log.warning(f"Passing over {', '.join(others)}, since the calibration has no such camera.")
    if unused := [camera for camera in rig if not any(camera in cameras for cameras in free.values())]:
        log.warning(f"The recording has no footage of {', '.join(unused)}. Going on with {', '.join(kept)}.")
    return kept
