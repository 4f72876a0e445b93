"""The names under which people are published."""

from collections import OrderedDict

import numpy as np

QUARANTINE_S = 10.0  # An id stays unused for at least this long before it means someone else.
LIVE_IDS = 64


class Ids:
    """tf2 never forgets a frame's name, so live ids come from a pool. With no size, none is used twice."""

    def __init__(self, size: int | None = None, prefix: str = "p") -> None:
        self._size = size
        self._prefix = prefix
        self._made = 0
        self._idle: OrderedDict[str, float] = OrderedDict()

    def take(self, stamp: float) -> str | None:
        if self._size is None or self._made < self._size:
            self._made += 1
            return f"{self._prefix}{self._made}"
        if self._idle and stamp - next(iter(self._idle.values())) >= QUARANTINE_S:
            return self._idle.popitem(last=False)[0]
        return None

    def give_back(self, id: str, stamp: float) -> None:
        if self._size is not None:
            self._idle[id] = stamp

    def forget_time(self) -> None:
        self._idle = OrderedDict.fromkeys(self._idle, -np.inf)
