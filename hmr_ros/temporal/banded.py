"""Solves a banded least-squares problem over time, one frame after another.

Each frame's cost ties it to the two before. Eliminating the oldest of the three as each arrives
is the forward half of a block Cholesky solve, so the newest frame's result is that of the whole
history, at a constant cost. Substituting back gives the earlier frames theirs.

Gradients have several columns, and so have the steps: a constant, and a factor for each parameter
that all the frames share. Those parameters can then be chosen last.
"""

from collections import deque
from collections.abc import Sequence
from itertools import islice

import numpy as np

from hmr_ros.geometry import Array

Factor = tuple[Array, Array, Array]  # Factors, a residual and a metric: the cost |residual + factors . steps|^2 / 2.


class BandedSolver:
    def __init__(self, size: int, columns: int, memory: int) -> None:
        """`memory` is how many frames before the newest two can still be read out."""
        self._size = size
        self._hessian, self._gradient = np.zeros((0, 0)), np.zeros((0, columns))  # Over the newest two frames.
        self._closed: deque[Array] = deque(maxlen=memory)  # Each frame's step from the next two's, then its own.

    def extend(self, own_hessian: Array, own_gradient: Array, smoothness: Sequence[Factor]) -> None:
        """Add a frame with its own cost, and costs over as many of the newest frames as they have factors."""
        size, count = self._size, len(self._gradient) // self._size + 1
        hessian, gradient = np.zeros((count * size,) * 2), np.concatenate([self._gradient, own_gradient])
        hessian[:-size, :-size], hessian[-size:, -size:] = self._hessian, own_hessian
        blocks = hessian.reshape(count, size, count, size)
        for factors, residual, metric in smoothness:
            span = len(factors)
            blocks[-span:, :, -span:] += np.outer(factors, factors)[:, None, :, None] * metric[:, None]
            gradient[-span * size :, 0] += np.outer(factors, metric @ residual).ravel()
        if count == 3:
            follow = -np.linalg.inv(hessian[:size, :size]) @ np.hstack([hessian[:size, size:], gradient[:size]])
            self._closed.append(follow)
            folded = hessian[size:, :size] @ follow
            hessian, gradient = hessian[size:, size:] + folded[:, : 2 * size], gradient[size:] + folded[:, 2 * size :]
        self._hessian, self._gradient = (hessian + hessian.T) / 2, gradient

    def steps(self, count: int) -> Array:
        """(count, size, columns): the best steps of the newest frames, oldest first."""
        size = self._size
        steps = list(-np.linalg.solve(self._hessian, self._gradient).reshape(-1, size, self._gradient.shape[1]))
        for follow in islice(reversed(self._closed), max(count - len(steps), 0)):
            steps.insert(0, follow[:, : 2 * size] @ np.concatenate(steps[:2]) + follow[:, 2 * size :])
        return np.array(steps[-count:])
