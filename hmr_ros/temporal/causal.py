"""`causal` smoothing of fusion's frames, as they come. Nothing flows back."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hmr_ros.body.describing import Describer
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.data.bodies import Body, Frame
from hmr_ros.inference.threads import one_blas_thread
from hmr_ros.paff.weights import TemporalWeights
from hmr_ros.temporal.objective import Weighting
from hmr_ros.temporal.people import LONGEST_GAP_S, Entry, Member, People
from hmr_ros.temporal.thmmr import Window


class CausalSmoother:
    def __init__(
        self, model: BodyModel, weights: TemporalWeights, lag: int = 0, weighting: Weighting | None = None
    ) -> None:
        """t-HMMR sees `lag` frames past the one that it reads out."""
        self._describer, self._lag = Describer(model), lag
        self._people = People(self._describer, weights.network, weights.reads, weighting or Weighting(), 1)

    def step(self, frame: Frame) -> Frame | None:
        """The frame that came `lag` before this one. Those that waited through a break are dropped as stale."""
        return next(iter(self.steps([frame])), None)

    def steps(self, frames: Iterable[Frame]) -> list[Frame]:
        """The results of a `step` for each of these frames, in less time."""
        entries, waiting = [], self._people.waiting
        for frame in frames:
            if waiting and not 0 < frame.stamp - waiting[-1][0].stamp <= LONGEST_GAP_S:
                waiting.clear()
            self._people.add(frame)
            entries += self._people.due(self._lag)
        with one_blas_thread():
            moved = self._moved(entries)
        return [
            replace(frame, bodies=tuple(map(partial(_published, moved), frame.bodies, members)))
            for frame, members in entries
        ]

    def _moved(self, entries: Sequence[Entry]) -> dict[Window, Body]:
        """The smoothed form of each body that has a new pose."""
        bodies, paths = {}, []
        for frame, members in self._people.smoothed(entries):
            for body, (person, window) in zip(frame.bodies, members, strict=True):
                if person and window:
                    bodies[window] = body
                    paths.append(person.smoother.path(1, 1))
        if not bodies:
            return {}
        poses = Pose.stack([path.poses[0] for path in paths])
        moved = self._describer.moved(list(bodies.values()), poses, np.array([path.velocities[0] for path in paths]))
        return dict(zip(bodies, moved, strict=True))


def _published(moved: dict[Window, Body], body: Body, member: Member) -> Body:
    """A person whose pose is an older frame's keeps it as it was smoothed then. A coarse body passes through."""
    person, window = member
    if person and window:
        person.smoothed = moved[window]
        return person.smoothed
    return body.held_as(person.smoothed) if person and person.smoothed else body
