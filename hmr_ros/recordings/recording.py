"""Opens a recording, and gives its views frame by frame while the next are decoded."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.data.limits import MOST_CAMERAS
from hmr_ros.data.views import Image, KeypointView, View
from hmr_ros.geometry.cameras import Camera, Lens
from hmr_ros.inference.threads import ahead
from hmr_ros.recordings.sources import IMAGES, VIDEOS, Source, folder_of, video, visible
from hmr_ros.rig.calibration import fitted, load_rig, named
from hmr_ros.rig.synchroniser import in_step

RATE_HZ = 30.0
RESULT_VIDEO = "overlay.mp4"


def _frames_in(folder: Path) -> list[Path]:
    files = visible(folder)
    pictures = [path for path in files if path.suffix.lower() in IMAGES]
    return pictures or [path for path in files if path.suffix.lower() == ".json" and re.search(r"\d", path.stem)]


def _camera_paths(inputs: Sequence[Path]) -> dict[str, Path]:
    for path in inputs:
        if not path.exists():
            raise HmrError(f"{path} does not exist. Give a recording's folder, or its videos.")
    if len(inputs) == 1 and inputs[0].is_dir():
        folder = inputs[0]
        inputs = [
            path
            for path in visible(folder)
            if (_frames_in(path) if path.is_dir() else path.suffix.lower() in VIDEOS and path.name != RESULT_VIDEO)
        ]
        if not inputs:
            raise HmrError(f"{folder} holds no camera. Put in it a video, or a folder of images or of JSON, for each.")
    paths: dict[str, Path] = {}
    for path in inputs:
        name = path.name if path.is_dir() else path.stem
        if paths.setdefault(name, path) != path:
            raise HmrError(f"Both {paths[name]} and {path} are camera {name}. Keep one of them.")
    return paths


def _numbered(folders: dict[str, list[Path]]) -> dict[str, Sequence[int]]:
    """Each file's frame: its place, or where some folders lack files, the last number in its name."""
    if len({len(files) for files in folders.values()}) <= 1:
        return {name: range(len(files)) for name, files in folders.items()}
    numbers = {
        name: [int(re.findall(r"\d+", "0 " + path.stem)[-1]) for path in files] for name, files in folders.items()
    }
    places = {number: place for place, number in enumerate(sorted(set().union(*numbers.values())))}
    if len(places) > 1.5 * max(map(len, folders.values())) or any(sorted(set(own)) != own for own in numbers.values()):
        counts = ", ".join(f"{name} {len(files)}" for name, files in folders.items())
        raise HmrError(
            f"The cameras have different numbers of files ({counts}). End each file's name in its frame's number."
        )
    return {name: [places[number] for number in own] for name, own in numbers.items()}


def _find_calibration(folder: Path) -> Path | None:
    files = [path for path in visible(folder) if path.suffix.lower() == ".toml"]
    usual = [path for path in files if path.name.lower() == "calibration.toml"]
    files = usual or [path for path in files if b"matrix" in path.read_bytes() and b"distortions" in path.read_bytes()]
    if len(files) > 1:
        raise HmrError(f"{folder} holds {' and '.join(path.name for path in files)}. Name one with --calibration.")
    return files[0] if files else None


class Recording:
    """Iterate over it for each frame's views. `rate` is that of folders, which have no stamps."""

    def __init__(
        self, *inputs: Path | str, calibration: Path | str | None = None, cameras: Sequence[str] = (),
        no_calibration: bool = False, rate: float = RATE_HZ,
    ) -> None:  # fmt: skip
        if not 0.01 <= rate <= 1000:
            raise HmrError(f"The rate is {rate}. Give frames a second, from 0.01 to 1000.")
        paths, first = _camera_paths([Path(path) for path in inputs]), Path(inputs[0])
        if missing := [name for name in cameras if name not in paths]:
            raise HmrError(f"The recording has no camera {', '.join(missing)}. Choose among {', '.join(paths)}.")
        paths = {name: paths[name] for name in cameras or paths}
        if len(paths) > MOST_CAMERAS:
            raise HmrError(f"The recording has {len(paths)} cameras. Choose at most {MOST_CAMERAS} with --cameras.")
        folder = first if len(inputs) == 1 and first.is_dir() else first.parent
        optional, calibration = no_calibration and not calibration, calibration or _find_calibration(folder)
        if not calibration and not no_calibration:
            raise HmrError(f"{folder} has no calibration.toml. Name one with --calibration, or use --no-calibration.")
        rig = load_rig(calibration, poses=not no_calibration) if calibration else {}
        listed = [name for name in paths if not optional or name.casefold() in map(str.casefold, rig)]
        self._cameras = {name: named(rig, name, calibration) for name in listed} if calibration else {}

        folders = {name: _frames_in(path) for name, path in paths.items() if path.is_dir()}
        if empty := [name for name, files in folders.items() if not files]:
            raise HmrError(
                f"{paths[empty[0]]} holds neither images nor JSON. Give one recording's folder, or its videos."
            )
        numbers = _numbered(folders)
        self._sources = [
            folder_of(name, folders[name], numbers[name], rate) if name in folders else video(path)
            for name, path in paths.items()
        ]
        self.cameras = list(paths)
        self.period = min(source.period for source in self._sources)
        self.frames = max(source.frames for source in self._sources)
        self.keypoints = self._sources[0].keypoints
        if any(source.keypoints != self.keypoints for source in self._sources):
            raise HmrError("Some cameras have images and others keypoints. Choose one kind with --cameras.")
        if self.keypoints and (no_calibration or len(paths) < 2):
            raise HmrError("Keypoints alone need two calibrated cameras or more. For less, run on the videos.")

    def _views(self, source: Source) -> Iterator[tuple[float, View | KeypointView]]:
        calibrated = camera = self._cameras.get(source.name)
        for stamp, content in source.read():
            if isinstance(content, Image):
                if camera is None or camera.lens.size != content.size:
                    camera = fitted(
                        calibrated or Camera(source.name, Lens.assumed(content.size), np.eye(4)), content.size
                    )
                _ = content.thumbnail  # While the pixels are in this thread's cache.
                yield stamp, View(camera, content, stamp)
            else:
                yield stamp, KeypointView(self._cameras[source.name], content, stamp)

    def __iter__(self) -> Iterator[list[Any]]:
        streams = [self._views(source) if self.keypoints else ahead(self._views(source)) for source in self._sources]
        return in_step(streams, [self.period])
