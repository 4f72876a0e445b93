"""A recording that has, for each camera, a video or a folder of files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hmr_ros.cameras.resolver import CameraResolver
from hmr_ros.cameras.synchroniser import in_step
from hmr_ros.data.errors import HmrError
from hmr_ros.data.views import Image, KeypointView, View
from hmr_ros.geometry import Array
from hmr_ros.inference.threads import Prefetched
from hmr_ros.recordings.calibrated import Calibration, check_count
from hmr_ros.recordings.depth_folders import DepthFolder
from hmr_ros.recordings.keypoint_files import keypoint_folder
from hmr_ros.recordings.layout import RESULT_VIDEO, calibrated_among, camera_paths, cameras_in, frames_in
from hmr_ros.recordings.numbering import Timeline, timelines
from hmr_ros.recordings.sources import IMAGES, Source, image_folder
from hmr_ros.recordings.videos import video

__all__ = ["RESULT_VIDEO", "Folder", "cameras_in"]


def _folder_of(name: str, timeline: Timeline) -> Source:
    return (image_folder if timeline.files[0].suffix.lower() in IMAGES else keypoint_folder)(name, timeline)


class Folder:
    def __init__(self, inputs: Sequence[Path], cameras: Sequence[str], calibration: Calibration, rate: float) -> None:
        paths = camera_paths(inputs)
        calibration = replace(calibration, videos=tuple(paths))
        if len(inputs) == 1 and inputs[0].is_dir() and not cameras and calibration.path and not calibration.optional:
            paths = calibrated_among(paths, calibration.rig)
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

        folders = {name: frames_in(path) for name, path in paths.items() if path.is_dir()}
        if empty := [name for name, files in folders.items() if not files]:
            raise HmrError(
                f"{paths[empty[0]]} holds neither images nor JSON. Give one recording's folder, or its videos."
            )
        timed = timelines(folders, rate)
        sizes = {name: camera.lens.size for name, camera in self._known.items()}
        self._sources = [
            _folder_of(name, timed[name]) if name in folders else video(path, rate, sizes.get(name))
            for name, path in paths.items()
        ]
        self._depths = {own.name: DepthFolder.beside(paths[own.name], own) for own in self._sources}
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
        depths, first = self._depths[source.name], None
        for stamp, content in source.read():
            first = stamp if first is None else first
            if isinstance(content, Image):
                _ = content.thumbnail  # While the pixels are in this thread's cache.
                depth = depths.depth_at(stamp - first, content.size) if depths else None
                yield stamp, View(resolver(content.size), content, stamp, source.period, depth)
            else:
                yield stamp, KeypointView(self._known[source.name], content, stamp, source.period)

    def __iter__(self) -> Iterator[list[Any]]:
        streams = {source.name: self._views(source) for source in self._sources}
        if not self.keypoints:
            streams = {name: Prefetched(stream) for name, stream in streams.items()}
        return in_step(streams, {source.name: source.period for source in self._sources})
