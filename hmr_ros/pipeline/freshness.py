"""Judges whether fusion's newest frame still says where people are."""

from collections import deque
from statistics import median_low

from hmr_ros.data.errors import HmrError

SILENT_PERIODS = 2.5  # One dropped message is no silence.
DEAD_S = 0.15  # The least silence, of frames and heartbeats together, that means that fusion is dead or blind.
STALLED_S = 0.5  # The least silence of frames alone. A frame in which a newcomer is found takes longer than most.
LONGEST_SILENCE_S = 2.5  # Suits cameras at 1 Hz.
LONGEST_DELAY_S = 1.0
RECENT = 15  # Messages.


class _Arrivals:
    """A stream is silent by the measure of its own recent rate."""

    def __init__(self, least_s: float) -> None:
        self.last = -float("inf")
        self._least_s = least_s
        self._gaps = deque[float](maxlen=RECENT)

    def add(self, steady: float) -> None:
        if steady - self.last <= LONGEST_SILENCE_S:
            self._gaps.append(steady - self.last)
        self.last = steady

    def silent(self, steady: float) -> bool:
        patience = max(SILENT_PERIODS * median_low(self._gaps or [0]), self._least_s)
        return steady - self.last > min(patience, LONGEST_SILENCE_S)


class Freshness:
    """`now` is on ROS's clock. `steady` is on one that runs when /clock does not."""

    def __init__(self) -> None:
        self._life = _Arrivals(DEAD_S)
        self._frames = _Arrivals(STALLED_S)
        self._stamp = 0.0
        self._delay = 0.0

    def add_heartbeat(self, steady: float) -> None:
        self._life.add(steady)

    def add_frame(self, stamp: float, now: float, steady: float) -> None:
        self._life.add(steady)  # Bodies that are played from a bag come with no heartbeat.
        self._frames.add(steady)
        self._stamp = stamp
        self._delay = now - stamp

    def age(self, now: float, steady: float) -> float:
        """Seconds since the newest frame was taken. Raises if that frame cannot be relied on."""
        if self._life.silent(steady) or self._frames.silent(steady):
            raise HmrError("no bodies are coming: no camera can see, or fusion is down")
        if abs(self._delay) > LONGEST_DELAY_S:
            raise HmrError(
                f"the images' stamps are over {LONGEST_DELAY_S:g} s from our clock. "
                "Check the cameras' clocks, `use_sim_time` and fusion's `delay_s`"
            )
        return max(now - self._stamp, steady - self._frames.last)
