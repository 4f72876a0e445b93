"""One camera's part of a recording: a video, a folder of images, or a folder of OpenPose's JSON."""

import json
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.data.views import Image
from hmr_ros.geometry import Array

VIDEOS = {".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".mts"}
IMAGES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp"}
PLANAR = re.compile(r"yuvj?4(20|22|44)p")
FULL_RANGE, BT709 = 2, 1  # FFmpeg's AVCOL_RANGE_JPEG and AVCOL_SPC_BT709.
LARGEST_JSON_BYTES = 1 << 22

# Where COCO's 17 keypoints, the big toes and the heels stand in each layout; -1 where it lacks one.
LAYOUTS = {
    "COCO_17": (17, [*range(17), -1, -1, -1, -1]),
    "COCO_18": (18, [0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10, -1, -1, -1, -1]),
    "BODY_25": (25, [0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11, 19, 22, 21, 24]),
    "BODY_25B": (25, [*range(17), 19, 22, 21, 24]),
    "HALPE_26": (26, [*range(17), 20, 21, 24, 25]),
}
MID_HIP, HIPS_OF_BODY_25 = 8, [9, 12]
SNIFFED_PEOPLE = 30

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    name: str
    period: float
    frames: int  # As far as is known beforehand.
    read: Callable[[], Iterator[tuple[float, Image | Array]]]
    keypoints: bool = False


def visible(folder: Path) -> list[Path]:
    """In natural order, and without hidden files such as macOS's `._` copies."""

    def natural(path: Path) -> list[str]:
        return [part.zfill(24) if part.isdigit() else part.casefold() for part in re.split(r"(\d+)", path.name)]

    return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=natural)


def _image(frame: av.VideoFrame) -> Image:
    """The decoder's own planes, with no copy."""
    if not PLANAR.fullmatch(frame.format.name):
        frame = frame.reformat(format="yuv444p")
    planes = [np.frombuffer(p, np.uint8).reshape(p.height, -1)[:, : p.width] for p in frame.planes]  # type: ignore[call-overload]
    if turns := round(frame.rotation / 90) % 4:
        planes = [np.ascontiguousarray(np.rot90(plane, turns)) for plane in planes]
    full = frame.color_range == FULL_RANGE or "j" in frame.format.name
    return Image.yuv(*planes[:3], full_range=full, bt709=frame.colorspace == BT709)  # type: ignore[misc]


def video(path: Path) -> Source:
    try:
        with av.open(str(path.resolve())) as container:
            stream = container.streams.video[0]
            period, count = float(1 / (stream.average_rate or stream.guessed_rate or 30)), stream.frames
    except (av.FFmpegError, IndexError) as error:
        reason = error.strerror if isinstance(error, av.FFmpegError) else "it has no video stream"
        raise HmrError(f"Cannot read the video {path}: {reason}. Check that it plays, or copy it again.") from error

    def read() -> Iterator[tuple[float, Image]]:
        first, stamp, decoded = None, -period, 0
        with av.open(str(path.resolve())) as container:
            container.streams.video[0].thread_count = 1  # Each camera has a thread of ours.
            try:
                for decoded, frame in enumerate(container.decode(video=0), 1):  # noqa: B007
                    first = frame.time if first is None else first
                    stamp = stamp + period if frame.time is None or frame.time - first <= stamp else frame.time - first
                    yield stamp, _image(frame)
            except av.FFmpegError as error:
                if decoded:
                    log.warning(f"{path} is damaged after frame {decoded} ({error.strerror}). Going on without it.")
        if not decoded:
            raise HmrError(f"The video {path} has no frame that can be decoded. Check that it plays, or copy it again.")

    return Source(path.stem, period, count, read)


def _picture(path: Path) -> Image:
    content = np.fromfile(path, np.uint8)
    if not len(content) or (pixels := cv2.imdecode(content, cv2.IMREAD_COLOR)) is None:
        raise HmrError(f"Cannot read the image {path}. Copy it again, or remove that frame.")
    return Image.packed(pixels, "bgr")


def _people(path: Path) -> list[Array]:
    try:
        if path.stat().st_size > LARGEST_JSON_BYTES:
            raise ValueError("it is larger than 4 MiB")
        people = [person["pose_keypoints_2d"] for person in json.loads(path.read_bytes())["people"] if person]
        arrays = [np.array(person, float).reshape(-1, 3) for person in people if len(person)]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise HmrError(
            f"Cannot read the keypoints in {path} ({error}). Expected OpenPose's `people` with `pose_keypoints_2d`."
        ) from error
    return [np.where(np.isfinite(person).all(1, keepdims=True), person, 0) for person in arrays]


def _layout(files: Sequence[Path]) -> str:
    """By the number of keypoints. Of the two with 25, only BODY_25 has one midway between two others."""
    people: list[Array] = []
    for path in files:
        people += _people(path)
        if len(people) >= SNIFFED_PEOPLE:
            break
    count = len(people[0]) if people else 17
    if count == 25:
        trios = np.array([person[[MID_HIP, *HIPS_OF_BODY_25]] for person in people if len(person) == count])
        middle, right, left = trios[(trios[..., 2] > 0).all(1), :, :2].swapaxes(0, 1)
        off, width = np.linalg.norm([middle - (left + right) / 2, left - right], axis=-1)
        return "BODY_25" if off.sum() <= 0.2 * width.sum() else "BODY_25B"
    for name, (size, _) in LAYOUTS.items():
        if size == count:
            return name
    raise HmrError(f"The people in {files[0].parent} have {count} keypoints. Use one of {', '.join(LAYOUTS)}.")


def folder_of(name: str, files: Sequence[Path], numbers: Sequence[int], rate: float) -> Source:
    """`numbers` are the files' frames."""
    if files[0].suffix.lower() in IMAGES:
        pairs = list(zip(numbers, files, strict=True))
        return Source(
            name, 1 / rate, numbers[-1] + 1, lambda: ((number / rate, _picture(path)) for number, path in pairs)
        )
    layout = _layout(files)
    size, order = LAYOUTS[layout]

    def read() -> Iterator[tuple[float, Array]]:
        for number, path in zip(numbers, files, strict=True):
            people = _people(path)
            if any(len(person) != size for person in people):
                raise HmrError(f"{path} is not in {layout}, as the files before it are. Use one layout for a camera.")
            yield number / rate, np.pad(np.reshape(people, (-1, size, 3)), ((0, 0), (0, 1), (0, 0)))[:, order]

    return Source(name, 1 / rate, numbers[-1] + 1, read, keypoints=True)
