"""One camera's video, on its own stamps."""

import heapq
import logging
import math
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, islice, product
from pathlib import Path
from typing import Any

import av
import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.data.limits import LONGEST_SIDE_PX
from hmr_ros.data.views import Image
from hmr_ros.recordings.sources import Source

PLANAR = re.compile(r"yuvj?4(20|22|44)p")
FULL_RANGE, BT709 = 2, 1  # FFmpeg's AVCOL_RANGE_JPEG and AVCOL_SPC_BT709.
SAMPLED_PACKETS, SAMPLED_FRAMES = 40, 5
REORDERED = 16  # The most B-frames in a row.
DECODING_TIMES_ONLY = {"avi", "asf"}  # These containers do not store when a frame is shown.
HELD_BACK = b"\x7f"  # What Xvid writes into an AVI while it holds a frame back, to make it a B-frame.
NO_STAMPS = 0x80  # FFmpeg's AVFMT_NOTIMESTAMPS: a bare stream, in no container.
SQUARE = 0.01  # Pixels are left as they are if their sides differ by less than this share.
UNEVEN = 0.9  # A usual gap below this share of the mean one means a variable rate, and not only rounding.
SOUND_OUTLASTS_S = 1.0  # By how much other streams may be longer than the picture.
UNSHOWN = 5.5  # Periods. A header's length includes the last frame, and may include the delay of B-frames.
LARGE_PX, FINE_BITS = 1_500_000, 0.03  # For each pixel.
# Before release 19, PyAV needs this to open a file whose tags are not UTF-8. Since then, it refuses the argument.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}

Timed = tuple[float | None, av.VideoFrame]

log = logging.getLogger(__name__)


def _as_shown(frame: av.VideoFrame, pixel_aspect: float, calibrated: tuple[int, int] | None) -> tuple[int, int]:
    """Its width and its quarter turns: a player's, unless it was `calibrated` with the shape that it is stored in."""
    turns = round(frame.rotation / 90) % 4
    width = round(frame.width * pixel_aspect) if abs(pixel_aspect - 1) > SQUARE else frame.width
    if not calibrated or (width == frame.width and not turns % 2):
        return width, turns

    def mismatch(choice: tuple[int, int]) -> float:
        across, down = calibrated[::-1] if choice[1] % 2 else calibrated
        return abs(math.log(choice[0] * down / (frame.height * across)))

    return min(product((width, frame.width), (turns, 0 if turns % 2 else turns)), key=mismatch)


def _image(frame: av.VideoFrame, pixel_aspect: float, calibrated: tuple[int, int] | None) -> Image:
    """The decoder's own planes, with no copy, unless they must be turned or their pixels made square."""
    width, turns = _as_shown(frame, pixel_aspect, calibrated)
    if not PLANAR.fullmatch(frame.format.name):
        frame = frame.reformat(format="yuv444p")
    if width != frame.width:
        frame = frame.reformat(width=width)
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


def _without_delays(packets: Iterator[Any]) -> Iterator[Any]:
    """A placeholder for a frame that is held back takes a place in the file, and no time in the film."""
    delay = 0
    for packet in packets:
        if packet.size == len(HELD_BACK):
            delay += 1
            continue
        if delay and packet.dts is not None:
            packet.dts -= delay
        yield packet


def _frames(container: Any, faults: list[Exception]) -> Iterator[av.VideoFrame]:
    """Goes on past a damaged packet, and at the end takes what the decoder still holds."""
    stream = container.streams.video[0]
    decoder = stream.codec_context
    decoder.thread_count = 1  # Our own threads fill the cores.
    # Deblocking costs a seventh of the time. In large, finely coded H.264 it changes about one grey level.
    pixels, rate = decoder.width * decoder.height, stream.average_rate or 30
    if decoder.name == "h264" and pixels > LARGE_PX and (decoder.bit_rate or 0) > FINE_BITS * pixels * rate:
        decoder.options = {"skip_loop_filter": "all"}
    avi = container.format.name == "avi"
    packets = _packets(container, faults)
    for packet in _without_delays(packets) if avi else packets:
        try:
            yield from packet.decode()
        except av.FFmpegError as error:
            faults.append(error)
    # Xvid packs a B-frame behind another frame, and the decoder turns to it only when a further packet comes.
    ending: list[Any] = [av.Packet()]
    if avi and decoder.name == "mpeg4":
        ending.insert(0, av.Packet(HELD_BACK))
    for packet in ending:
        packet.stream, packet.time_base = stream, stream.time_base
        with suppress(av.FFmpegError):
            yield from packet.decode()


def _in_order(timed: Iterator[Timed]) -> Iterator[Timed]:
    """The decoder gives frames in the order in which they are shown. This deals their times out in that order too."""
    waiting, times = deque[av.VideoFrame](), list[float]()
    for item in chain(timed, [None]):
        if item is not None:
            heapq.heappush(times, math.inf if item[0] is None else item[0])
            waiting.append(item[1])
        while len(waiting) > (REORDERED if item else 0):
            time = heapq.heappop(times)
            yield (time if math.isfinite(time) else None), waiting.popleft()


def _timed(container: Any, shuffled: bool, faults: list[Exception]) -> Iterator[Timed]:
    """Sorting holds frames back, so it is only for a video that is known to be `shuffled`, or that starts so."""
    frames = _frames(container, faults)
    if container.format.name in DECODING_TIMES_ONLY:
        # FFmpeg's guesses at the pts come shuffled. A frame's dts is that of the packet which brought it out of the
        # decoder, and so is late by a constant.
        tick_s = float(container.streams.video[0].time_base)
        return ((None if frame.dts is None else frame.dts * tick_s, frame) for frame in frames)
    timed = ((frame.time, frame) for frame in frames)
    start = list(islice(timed, SAMPLED_FRAMES))
    times = [time for time, _ in start if time is not None]
    whole = chain(iter(start), timed)
    return _in_order(whole) if shuffled or times != sorted(times) else whole


def _period(container: Any, ticks: Sequence[int]) -> float:
    """Where frames were dropped, the mean gap is so long that it would pair a frame with another camera's next."""
    stream = container.streams.video[0]
    distinct = sorted(set(ticks))
    usual = float(np.median(np.diff(distinct))) * float(stream.time_base) if len(distinct) > 4 else None
    if container.format.flags & NO_STAMPS:  # Its average rate is only the default.
        return usual or float(1 / (stream.codec_context.framerate or stream.average_rate or 30))
    mean = float(1 / (stream.average_rate or stream.guessed_rate or 30))
    return usual if usual and usual < UNEVEN * mean else mean


def _count(container: Any) -> int:
    """The frames that the header promises, or 0. An MP4 that was trimmed by an edit list stores more than it shows."""
    stream = container.streams.video[0]
    if "mp4" in container.format.name and stream.duration and stream.average_rate:
        return int(min(stream.frames, round(stream.duration * stream.time_base * stream.average_rate)))
    return int(stream.frames)


def _promised_s(container: Any) -> float:
    """The least length that the file's header gives the picture."""
    stream = container.streams.video[0]
    if stream.frames and stream.average_rate:
        return float(_count(container) / stream.average_rate)
    seconds = ((container.duration or 0) - (container.start_time or 0)) / av.time_base
    return float(seconds - SOUND_OUTLASTS_S * (len(container.streams) > 1))


def _opened(path: Path, rate: float) -> Any:
    """FFmpeg takes the `rate` only for a bare stream that states none."""
    container = av.open(str(path.resolve()), **ANY_TAGS)
    if not container.format.flags & NO_STAMPS:  # PyAV warns of an option that a container has no use for.
        return container
    container.close()
    return av.open(str(path.resolve()), container_options={"framerate": str(rate)}, **ANY_TAGS)


def video(path: Path, rate: float, calibrated: tuple[int, int] | None = None) -> Source:
    """`rate` is for a file with no time in it. `calibrated` is the size that its calibration has."""
    warn = cache(log.warning)
    try:
        with _opened(path, rate) as container:
            stream = container.streams.video[0]
            if stream.codec_context is None:
                raise HmrError(f"The video {path} is in a codec that FFmpeg cannot decode. Convert it to H.264.")
            pixel_aspect = float(stream.sample_aspect_ratio or 1)
            width, height = stream.codec_context.width, stream.codec_context.height
            if max(width, width * pixel_aspect, height) > LONGEST_SIDE_PX:
                raise HmrError(f"The video {path} has a side of more than {LONGEST_SIDE_PX} pixels. Scale it down.")
            if container.format.flags & NO_STAMPS and not stream.codec_context.framerate:
                warn(f"{path} states no frame rate. It is taken for {rate:g} Hz, which --rate changes.")
            ticks = [p.pts for p in islice(_packets(container, []), SAMPLED_PACKETS) if p.pts is not None]
            # A bare stream that was wrapped in a container often has its B-frames stamped in the order of storage.
            shuffled = bool(ticks) and stream.codec_context.has_b_frames == (ticks == sorted(ticks))
            count, promised, period = _count(container), _promised_s(container), _period(container, ticks)
    except (av.FFmpegError, IndexError) as error:
        reason = error.strerror if isinstance(error, av.FFmpegError) else "it has no video stream"
        raise HmrError(f"Cannot read the video {path}: {reason}. Check that it plays, or copy it again.") from error

    def read() -> Iterator[tuple[float, Image]]:
        origin, stamp, decoded, faults = None, -period, 0, list[Exception]()
        with _opened(path, rate) as container:
            for decoded, (time, frame) in enumerate(_timed(container, shuffled, faults), 1):  # noqa: B007
                if origin is None and time is not None:
                    origin = time - (stamp + period)
                stamp = stamp + period if time is None or origin is None or time - origin <= stamp else time - origin
                yield stamp, _image(frame, pixel_aspect, calibrated)
        if not decoded:
            raise HmrError(f"The video {path} has no frame that can be decoded. Check that it plays, or copy it again.")
        if faults or (decoded != count and stamp + UNSHOWN * period < promised):
            warn(f"{path} is cut short or damaged. Going on with the {decoded} frames that it has, to {stamp:.2f} s.")

    return Source(path.stem, period, count, read)
