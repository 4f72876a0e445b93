"""Solves a banded least-squares problem over time, one frame after another.

Each frame's cost ties it to the two before. Eliminating the oldest of the three as each arrives
is the forward half of a block Cholesky solve, so the newest frame's result is that of the whole
history, at a constant cost. Substituting back gives the earlier frames theirs.
"""

from collections import deque
from collections.abc import Sequence
from itertools import islice

import numpy as np

from hmr_ros.geometry import Array
from hmr_ros.geometry.least_squares import Quadratic

Tie = tuple[Array, Array, Array]  # Factors, a residual and a metric: the cost |residual + factors . steps|^2 / 2.


class Chain:
    def __init__(self, size: int, memory: int) -> None:
        """`memory` is how many frames before the newest two can still be read out."""
        self._size = size
        self._open = Quadratic(np.zeros((0, 0)), np.zeros(0))  # Over the newest two frames.
        self._closed: deque[Array] = deque(maxlen=memory)  # Each frame's step from the next two's, and 1.

    def extend(self, own: Quadratic, ties: Sequence[Tie]) -> None:
        """Add a frame with its own cost, and costs over as many of the newest frames as they have factors."""
        size, count = self._size, len(self._open.gradient) // self._size + 1
        hessian, gradient = np.zeros((count * size,) * 2), np.r_[self._open.gradient, own.gradient]
        hessian[:-size, :-size], hessian[-size:, -size:] = self._open.hessian, own.hessian
        blocks = hessian.reshape(count, size, count, size)
        for factors, residual, metric in ties:
            span = len(factors)
            blocks[-span:, :, -span:] += np.outer(factors, factors)[:, None, :, None] * metric[:, None]
            gradient[-span * size :] += np.outer(factors, metric @ residual).ravel()
        if count == 3:
            follow = -np.linalg.solve(hessian[:size, :size], np.c_[hessian[:size, size:], gradient[:size]])
            self._closed.append(follow)
            folded = hessian[size:, :size] @ follow
            hessian, gradient = hessian[size:, size:] + folded[:, :-1], gradient[size:] + folded[:, -1]
        self._open = Quadratic((hessian + hessian.T) / 2, gradient)

    def steps(self, count: int) -> Array:
        """(count, size): the best steps of the newest frames, oldest first."""
        steps = list(self._open.minimum().reshape(-1, self._size))
        for follow in islice(reversed(self._closed), max(count - len(steps), 0)):
            steps.insert(0, follow @ np.concatenate([*steps[:2], [1]]))
        return np.array(steps[-count:])
