"""Brings cameras that were started by hand into step, as trimming their videos would."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import dropwhile
from typing import Any

import numpy as np

from hmr_ros.cameras.synchroniser import in_step
from hmr_ros.data.errors import HmrError

Streams = Mapping[str, Iterator[Any]]  # Each camera's views.

log = logging.getLogger(__name__)


def common_start(offsets: Mapping[str, float], period: float) -> float:
    """The time from which all the videos run.

    It lies in the widest gap between the cameras' exposures, so that each frame holds the images nearest in time.
    """
    begins = -np.array(list(offsets.values()))
    phases = np.sort((begins - begins.max()) % period)
    gaps = np.diff(phases, append=period)
    return float(begins.max() + phases[gaps.argmax()] + gaps.max() / 2 - period)


def shifted(
    streams: Streams, offsets: Mapping[str, float], period: float, start: float = -np.inf
) -> Iterator[list[Any]]:
    """The frames from `start` on, with each camera's offset taken off its stamps."""

    def stamped(name: str) -> Iterator[tuple[float, Any]]:
        for view in streams[name]:
            if (stamp := view.stamp - offsets[name]) >= start:
                yield stamp, replace(view, stamp=stamp)

    return in_step({name: stamped(name) for name in streams}, dict.fromkeys(streams, period))


def trimmed(streams: Streams, offsets: Mapping[str, float], period: float) -> Iterator[list[Any]]:
    """The frames from when all the videos have begun until only one is left, which alone cannot tell distance."""
    running, fewest = set(streams), min(len(streams), 2)

    def watched(name: str) -> Iterator[Any]:
        yield from streams[name]
        running.remove(name)

    frames = shifted({name: watched(name) for name in streams}, offsets, period, common_start(offsets, period))
    views = None
    for views in dropwhile(lambda views: len(views) < fewest, frames):
        if max(len(views), len(running)) < fewest:
            log.info(f"The recording ends at {views[0].stamp:.2f} s, since only {views[0].camera.name} goes on.")
            return
        yield views
    if views is None:
        raise HmrError("With these offsets, no two videos overlap. Check that they are seconds, and their signs.")
