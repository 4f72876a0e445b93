"""Finds each camera's period where its source does not say. Schedules depend on that, and not on dropped frames."""

from collections import defaultdict, deque
from dataclasses import replace
from typing import Any, TypeVar

from hmr_ros.data.views import BaseView, elapsed_s

Input = TypeVar("Input", bound=BaseView)

RECENT = 30  # Images.
UNKNOWN_S = 1.0  # Until a second image has come, nothing is assumed to carry over to the next.


class Periods:
    def __init__(self) -> None:
        self._stamps: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=RECENT))

    def filled_in(self, view: Input) -> Input:
        """A dropped frame only lengthens a gap, so the period is the shortest of the recent ones."""
        if view.period:
            return view
        stamps = self._stamps[view.camera.name]
        if stamps and view.stamp < stamps[-1]:
            stamps.clear()
        if not stamps or view.stamp > stamps[-1]:
            stamps.append(view.stamp)
        gaps = map(elapsed_s, stamps, list(stamps)[1:])
        timed: Any = view
        return replace(timed, period=min(gaps, default=UNKNOWN_S))
