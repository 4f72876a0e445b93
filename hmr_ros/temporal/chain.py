"""Solves a banded least-squares problem over time, one frame after another.

Each frame's cost ties it to the two before. Eliminating the oldest of the three as each arrives
is the forward half of a block Cholesky solve, so the newest frame's result is that of the whole
history, at a constant cost. Substituting back gives the earlier frames theirs.
"""

from collections import deque

import numpy as np

from hmr_ros.geometry import Array
from hmr_ros.geometry.least_squares import Quadratic


class Chain:
    def __init__(self, size: int, memory: int) -> None:
        """`memory` is how many frames before the newest three can still be read out."""
        self._size = size
        self._open = Quadratic(np.zeros((0, 0)), np.zeros(0))  # Over the newest three frames, at most.
        self._closed: deque[Array] = deque(maxlen=memory)  # Each frame's step from the next two's, and 1.

    def extend(self, own: Quadratic) -> None:
        size, (hessian, gradient) = self._size, (self._open.hessian, self._open.gradient)
        if len(gradient) == 3 * size:
            follow = -np.linalg.solve(hessian[:size, :size], np.c_[hessian[:size, size:], gradient[:size]])
            self._closed.append(follow)
            folded = hessian[size:, :size] @ follow
            hessian, gradient = hessian[size:, size:] + folded[:, :-1], gradient[size:] + folded[:, -1]
            hessian = (hessian + hessian.T) / 2
        grown = np.zeros((len(gradient) + size,) * 2)
        grown[:-size, :-size], grown[-size:, -size:] = hessian, own.hessian
        self._open = Quadratic(grown, np.r_[gradient, own.gradient])

    def tie(self, factors: Array, now: Array, metric: Array) -> None:
        """Add the cost |now + sum of factors * steps|^2 / 2 in `metric`, over the newest frames."""
        tie = Quadratic(np.kron(np.outer(factors, factors), metric), np.kron(factors, metric @ now))
        self._open = self._open.with_cost(slice(-len(tie.gradient), None), tie)

    def steps(self, count: int) -> Array:
        """(count, size): the best steps of the newest frames, oldest first."""
        steps = list(self._open.minimum().reshape(-1, self._size))
        for follow in list(self._closed)[::-1][: max(count - len(steps), 0)]:
            steps.insert(0, follow @ np.r_[steps[0], steps[1], 1])
        return np.array(steps[-count:])
