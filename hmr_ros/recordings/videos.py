"""One camera's video, on its own stamps."""

import heapq
import logging
import re
from collections import deque
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.data.views import Image
from hmr_ros.recordings.sources import Source

VIDEOS = {".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".mts"}
PLANAR = re.compile(r"yuvj?4(20|22|44)p")
FULL_RANGE, BT709 = 2, 1  # FFmpeg's AVCOL_RANGE_JPEG and AVCOL_SPC_BT709.
SAMPLED_PACKETS = 40
REORDERED = 4  # The most B-frames in a row.
UNEVEN = 0.9  # A usual gap below this share of the mean one means a variable rate, and not only rounding.
SOUND_OUTLASTS_S = 1.0  # By how much other streams may be longer than the picture.
LARGE_PX, FINE_BITS = 1_500_000, 0.03  # For each pixel.

log = logging.getLogger(__name__)


def _image(frame: av.VideoFrame, calibrated: tuple[int, int] | None) -> Image:
    """The decoder's own planes, with no copy. Upright, unless it was `calibrated` on its side, as it is stored."""
    turns = round(frame.rotation / 90) % 4
    if turns % 2 and calibrated and (calibrated[0] - calibrated[1]) * (frame.width - frame.height) > 0:
        turns = 0
    if not PLANAR.fullmatch(frame.format.name):
        frame = frame.reformat(format="yuv444p")
    planes = [np.frombuffer(p, np.uint8).reshape(p.height, -1)[:, : p.width] for p in frame.planes]  # type: ignore[call-overload]
    if turns:
        planes = [np.ascontiguousarray(np.rot90(plane, turns)) for plane in planes]
    full = frame.color_range == FULL_RANGE or "j" in frame.format.name
    return Image.yuv(*planes[:3], full_range=full, bt709=frame.colorspace == BT709)  # type: ignore[misc]


def _packets(container: Any, faults: list[Exception]) -> Iterator[Any]:
    try:
        yield from (packet for packet in container.demux(video=0) if packet.size)
    except av.FFmpegError as error:
        faults.append(error)


def _frames(container: Any, faults: list[Exception]) -> Iterator[av.VideoFrame]:
    """Goes on past a damaged packet, and at the end takes what the decoder still holds."""
    stream = container.streams.video[0]
    stream.thread_count = 1  # Our own threads fill the cores.
    # Deblocking costs a seventh of the time. In large, finely coded H.264 it changes about one grey level.
    pixels, rate = stream.width * stream.height, stream.average_rate or 30
    if stream.codec_context.name == "h264" and pixels > LARGE_PX and (stream.bit_rate or 0) > FINE_BITS * pixels * rate:
        stream.codec_context.options = {"skip_loop_filter": "all"}
    last: Any = av.Packet()
    last.stream, last.time_base = stream, stream.time_base
    for packets in (_packets(container, faults), [last]):
        for packet in packets:
            try:
                yield from packet.decode()
            except av.FFmpegError as error:
                faults.append(error)


def _timed(frames: Iterator[av.VideoFrame], container: str) -> Iterator[tuple[float | None, av.VideoFrame]]:
    """Each frame with its time. The decoder gives frames in the order in which they are shown, but AVI stores no
    times for that, and with B-frames FFmpeg's guesses come shuffled. So there they are sorted again.
    """
    waiting, times = deque[av.VideoFrame](), list[float]()
    for frame in chain(frames, [None]):
        if frame is not None:
            waiting.append(frame)
            heapq.heappush(times, np.inf if frame.time is None else frame.time)
        while len(waiting) > (REORDERED if frame is not None and container == "avi" else 0):
            time = heapq.heappop(times)
            yield (time if np.isfinite(time) else None), waiting.popleft()


def _period(container: Any) -> float:
    """Where frames were dropped, the mean gap is so long that it would pair a frame with another camera's next."""
    stream = container.streams.video[0]
    mean = float(1 / (stream.average_rate or stream.guessed_rate or 30))
    ticks = {packet.pts for packet in islice(_packets(container, []), SAMPLED_PACKETS)} - {None}
    usual = float(np.median(np.diff(sorted(ticks)))) * float(stream.time_base) if len(ticks) > 4 else mean
    return usual if usual < UNEVEN * mean else mean


def _promised_s(container: Any) -> float:
    """The least length that the file's header gives the picture."""
    stream = container.streams.video[0]
    if stream.frames and stream.average_rate:
        return float(stream.frames / stream.average_rate)
    seconds = ((container.duration or 0) - (container.start_time or 0)) / av.time_base
    return float(seconds - SOUND_OUTLASTS_S * (len(container.streams) > 1))


def video(path: Path, calibrated: tuple[int, int] | None = None) -> Source:
    """`calibrated` is the size that its calibration has."""
    try:
        with av.open(str(path.resolve()), metadata_errors="replace") as container:
            count, promised, period = container.streams.video[0].frames, _promised_s(container), _period(container)
    except (av.FFmpegError, IndexError) as error:
        reason = error.strerror if isinstance(error, av.FFmpegError) else "it has no video stream"
        raise HmrError(f"Cannot read the video {path}: {reason}. Check that it plays, or copy it again.") from error
    warn = cache(log.warning)

    def read() -> Iterator[tuple[float, Image]]:
        first, stamp, decoded, faults = None, -period, 0, list[Exception]()
        with av.open(str(path.resolve()), metadata_errors="replace") as container:
            for decoded, (time, frame) in enumerate(_timed(_frames(container, faults), container.format.name), 1):  # noqa: B007
                first = time if first is None else first
                stamp = stamp + period if time is None or first is None or time - first <= stamp else time - first
                yield stamp, _image(frame, calibrated)
        if not decoded:
            raise HmrError(f"The video {path} has no frame that can be decoded. Check that it plays, or copy it again.")
        if faults or (decoded != count and stamp + 2.5 * period < promised):
            warn(f"{path} is cut short or damaged. Going on with the {decoded} frames that it has, to {stamp:.2f} s.")

    return Source(path.stem, period, count, read)
