"""A recording that has, for each camera, a video or a folder of files."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hmr_ros.cameras.resolver import CameraResolver
from hmr_ros.cameras.synchroniser import in_step
from hmr_ros.data.errors import HmrError
from hmr_ros.data.views import Image, KeypointView, View
from hmr_ros.geometry import Array
from hmr_ros.inference.threads import Background, prefetched
from hmr_ros.recordings.calibrated import Calibration, check_count
from hmr_ros.recordings.sources import IMAGES, Source, folder_of, visible
from hmr_ros.recordings.videos import VIDEOS, video

RESULT_VIDEO = "overlay.mp4"


def _frames_in(folder: Path) -> list[Path]:
    files = visible(folder)
    pictures = [path for path in files if path.suffix.lower() in IMAGES]
    return pictures or [path for path in files if path.suffix.lower() == ".json" and re.search(r"\d", path.stem)]


def cameras_in(folder: Path) -> list[Path]:
    return [
        path
        for path in visible(folder)
        if (_frames_in(path) if path.is_dir() else path.suffix.lower() in VIDEOS and path.name != RESULT_VIDEO)
    ]


def _camera_paths(inputs: Sequence[Path]) -> dict[str, Path]:
    if len(inputs) == 1 and (folder := inputs[0]).is_dir() and not (inputs := cameras_in(folder)):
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


class Folder:
    def __init__(self, inputs: Sequence[Path], cameras: Sequence[str], calibration: Calibration, rate: float) -> None:
        paths = _camera_paths(inputs)
        if missing := [name for name in cameras if name not in paths]:
            raise HmrError(f"The recording has no camera {', '.join(missing)}. Choose among {', '.join(paths)}.")
        paths = {name: paths[name] for name in cameras or paths}
        self.cameras, self.frame_id = list(paths), "world"
        check_count(self.cameras)
        if calibration.poses and not calibration.path:
            raise HmrError(
                f"{next(iter(paths.values())).parent} has no calibration.toml, nor a calibration in another format. "
                "Name one with --calibration, or use --no-calibration."
            )
        self._calibration, self._known = calibration, calibration.cameras(dict.fromkeys(paths, ""))

        folders = {name: _frames_in(path) for name, path in paths.items() if path.is_dir()}
        if empty := [name for name, files in folders.items() if not files]:
            raise HmrError(
                f"{paths[empty[0]]} holds neither images nor JSON. Give one recording's folder, or its videos."
            )
        numbers, sizes = _numbered(folders), {name: camera.lens.size for name, camera in self._known.items()}
        self._sources = [
            folder_of(name, folders[name], numbers[name], rate) if name in folders else video(path, sizes.get(name))
            for name, path in paths.items()
        ]
        self.period = min(source.period for source in self._sources)
        self.frames = max(source.frames for source in self._sources)
        self.keypoints = self._sources[0].keypoints
        if any(source.keypoints != self.keypoints for source in self._sources):
            raise HmrError("Some cameras have images and others keypoints. Choose one kind with --cameras.")
        if self.keypoints and not calibration.poses:
            raise HmrError("Keypoints alone need calibrated cameras. Without them, run on the videos.")

    def has_lens(self, name: str) -> bool:
        return name in self._known

    def pose_of(self, name: str) -> Array | None:
        camera = self._calibration.placed({name: ""}).get(name)
        return camera.T_camera_world if camera else None

    def _views(self, source: Source) -> Iterator[tuple[float, View | KeypointView]]:
        resolver = CameraResolver(source.name, self._known.get(source.name), self._calibration.poses)
        for stamp, content in source.read():
            if isinstance(content, Image):
                _ = content.thumbnail  # While the pixels are in this thread's cache.
                yield stamp, View(resolver(content.size), content, stamp, source.period)
            else:
                yield stamp, KeypointView(self._known[source.name], content, stamp, source.period)

    def __iter__(self) -> Iterator[list[Any]]:
        streams = {source.name: self._views(source) for source in self._sources}
        if not self.keypoints:
            group: list[Background[Any]] = []
            streams = {name: prefetched(stream, group) for name, stream in streams.items()}
        return in_step(streams, {source.name: source.period for source in self._sources})
