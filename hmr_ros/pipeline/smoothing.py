"""The second stage: smooths each person in fusion's frames. Nothing flows back."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

import numpy as np

from hmr_ros.body.describing import Describer
from hmr_ros.body.model import BodyModel
from hmr_ros.data.bodies import Body, Frame
from hmr_ros.inference.threads import one_blas_thread
from hmr_ros.temporal.multishot import Smoother

LOOK_AHEAD = 30  # Frames that `full` sees past each frame, at least.
LONGEST_GAP_S = 1.0  # Past this, the frames before say nothing.


class Smoothing:
    def __init__(self, model: BodyModel, window: int = 1) -> None:
        self._describer, self._window = Describer(model), window
        self._smoothers: dict[str, Smoother] = {}
        self._stamp = -np.inf
        self._last: list[tuple[Body, Body]] = []  # The last frame's bodies, before and after.

    def _add(self, frame: Frame, held: Container[str] = ()) -> dict[str, Smoother]:
        """Returns the smoothers of the frame's people. Someone who was missing starts afresh."""
        if frame.blind:
            return {}
        known = self._smoothers if 0 < frame.stamp - self._stamp <= LONGEST_GAP_S else {}
        self._smoothers = {b.id: known.get(b.id) or Smoother(self._describer, self._window) for b in frame.bodies}
        self._stamp = frame.stamp
        with one_blas_thread():
            for body in frame.bodies:
                if body.id not in held:
                    self._smoothers[body.id].add(body, frame.stamp, frame.shot)
        return self._smoothers

    def step(self, frame: Frame) -> Frame:
        """`causal`: from this frame and the earlier ones. A measurement that fusion repeats is no news."""
        held = {
            body.id: replace(smoothed, velocities=0 * smoothed.velocities)
            for body in frame.bodies
            for raw, smoothed in self._last
            if body.id == raw.id and not body.predicted and np.array_equal(body.joints, raw.joints)
            if 0 < frame.stamp - self._stamp <= LONGEST_GAP_S
        }
        bodies = tuple(held.get(id) or smoother.bodies(1, 1)[0] for id, smoother in self._add(frame, held).items())
        self._last = self._last if frame.blind else list(zip(frame.bodies, bodies, strict=True))
        return replace(frame, bodies=bodies)

    @classmethod
    def looking_ahead(cls, model: BodyModel, frames: Iterable[Frame]) -> Iterator[Frame]:
        """`full`: the same frames, each once `LOOK_AHEAD` later ones have come."""
        smoothing = cls(model, 2 * LOOK_AHEAD)
        waiting: list[tuple[Frame, list[Smoother]]] = []

        def release(count: int) -> Iterator[Frame]:
            held, due = (Counter(s for _, smoothers in part for s in smoothers) for part in (waiting, waiting[:count]))
            bodies = {smoother: iter(smoother.bodies(held[smoother], wanted)) for smoother, wanted in due.items()}
            for frame, smoothers in waiting[:count]:
                yield replace(frame, bodies=tuple(next(bodies[smoother]) for smoother in smoothers))
            del waiting[:count]

        for frame in frames:
            waiting.append((frame, list(smoothing._add(frame).values())))
            if len(waiting) == 2 * LOOK_AHEAD:
                yield from release(LOOK_AHEAD)
        yield from release(len(waiting))
