"""How the work shares the cores. None of it can change a result."""

import os
import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")

AHEAD = 3
NICENESS = 4

_controller = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    """On our small matrices BLAS's other threads only spin, and starve the encoder."""
    limit: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limit


def background(count: int) -> ThreadPoolExecutor:
    """Threads that give way a little to the caller's, whose work cannot be shared out."""
    own_niceness = sys.platform == "linux"  # Elsewhere it is the whole process's.
    return ThreadPoolExecutor(count, "hmr", partial(os.nice, NICENESS) if own_niceness else None)


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, made on a thread of their own a few ahead of their use."""
    with background(1) as maker:
        coming = deque(maker.submit(next, items, None) for _ in range(AHEAD))
        while (item := coming.popleft().result()) is not None:
            coming.append(maker.submit(next, items, None))
            yield item
