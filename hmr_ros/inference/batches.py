"""Runs batches of any size through the few sizes that a GPU was prepared for."""

import threading
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from hmr_ros.geometry import Array
from hmr_ros.inference.resident import Resident, Tensor

# Takes images, then a `Resident` to fill for each output that stays on the device. Returns the other outputs.
Run = Callable[..., list[Array]]
Shape = tuple[int, ...]

SIZES = (1, 4, 16)  # A detector's tile, one person's views, and a crowd's.


class Batches:
    """Each size is run once here, so that nothing is planned later, and a GPU that cannot work fails now."""

    def __init__(self, runs: Mapping[int, Run], shape: Shape, resident: Sequence[Shape] = ()) -> None:
        """`shape` is that of one image. The first outputs, whose shapes are `resident`, stay on the device."""
        self._runs = dict(sorted(runs.items()))
        self._resident = resident
        self._lock = threading.Lock()  # A run may reuse its buffers.
        for size in self._runs:
            self(np.zeros((size, *shape), np.uint8))

    def _size(self, count: int) -> int:
        """The smallest that holds them all and is at least half full, or else the largest that they fill."""
        holding = [size for size in self._runs if count <= size <= 2 * count]
        return holding[0] if holding else max((size for size in self._runs if size <= count), default=min(self._runs))

    def __call__(self, images: Array) -> list[Tensor]:
        starts = [0]
        while starts[-1] < len(images) or len(starts) == 1:
            starts.append(starts[-1] + self._size(len(images) - starts[-1]))
        padded = np.zeros((starts[-1], *images.shape[1:]), images.dtype)
        padded[: len(images)] = images
        kept = [Resident.empty((len(padded), *shape)) for shape in self._resident]
        with self._lock:
            parts = [
                self._runs[end - start](padded[start:end], *(output[start:end] for output in kept))
                for start, end in pairwise(starts)
            ]
        outputs: list[Tensor] = [*kept, *map(np.concatenate, zip(*parts, strict=True))]
        return [output[: len(images)] for output in outputs]
