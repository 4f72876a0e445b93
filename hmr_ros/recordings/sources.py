"""One camera's part of a recording, and the simplest kind of it: a folder of images."""

import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.data.views import Image
from hmr_ros.geometry import Array
from hmr_ros.recordings.numbering import Timeline
from hmr_ros.rig.encodings import Sensor
from hmr_ros.rig.pictures import TooLarge, decode_picture

IMAGES = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}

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


def image_folder(name: str, timeline: Timeline) -> Source:
    files, warn = timeline.files, cache(log.warning)
    for path, following in pairwise(files):
        if path.stem == following.stem:
            raise HmrError(f"Both {path} and {following.name} are the same frame. Keep one kind in that folder.")

    def read() -> Iterator[tuple[float, Image]]:
        sensor = Sensor()
        for stamp, path in zip(timeline.stamps, files, strict=True):
            try:
                pixels = decode_picture(path.read_bytes(), upright=True, deep=True)
            except HmrError as error:
                if isinstance(error, TooLarge) or not path == files[-1] != files[0]:
                    raise HmrError(f"The image {path} {error}. Replace it, or remove that frame.") from error
                warn(f"{path}, the last image of its camera, is cut short. Going on without it.")
                return
            yield stamp, Image.packed(pixels if pixels.dtype == np.uint8 else sensor.in_bytes(pixels), "bgr")

    return Source(name, timeline.period, timeline.frames, read)
