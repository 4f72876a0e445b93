"""`causal` smoothing of fusion's frames, as they come. Nothing flows back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hmr_ros.body.describing import Describer
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.data.bodies import Body, Frame
from hmr_ros.inference.threads import one_blas_thread
from hmr_ros.paff.weights import TemporalWeights
from hmr_ros.temporal.objective import Weighting
from hmr_ros.temporal.people import LONGEST_GAP_S, Member, People


class CausalSmoother:
    def __init__(
        self, model: BodyModel, weights: TemporalWeights, lag: int = 0, weighting: Weighting | None = None
    ) -> None:
        """t-HMMR sees `lag` frames past the one that it reads out."""
        self._describer, self._lag = Describer(model), lag
        self._people = People(self._describer, weights.network, weights.reads, weighting or Weighting(), 1)

    def step(self, frame: Frame) -> Frame | None:
        """The frame that came `lag` before this one. Those that waited through a break are dropped as stale."""
        waiting = self._people.waiting
        if waiting and not 0 < frame.stamp - waiting[-1][0].stamp <= LONGEST_GAP_S:
            waiting.clear()
        with one_blas_thread():
            self._people.add(frame)
            for due, members in self._people.due(self._lag):
                return replace(due, bodies=self._smoothed(due.bodies, members))
        return None

    def _smoothed(self, bodies: Sequence[Body], members: Sequence[Member]) -> tuple[Body, ...]:
        """A person whose pose is an older frame's keeps it as it was smoothed then. A coarse body passes through."""
        new = {
            person: body
            for body, (person, tokens) in zip(bodies, members, strict=True)
            if person and (tokens or not person.smoothed)
        }
        if new:
            paths = [person.smoother.path(1, 1) for person in new]
            poses = Pose.stack([path.poses[0] for path in paths])
            moved = self._describer.moved(list(new.values()), poses, np.array([path.velocities[0] for path in paths]))
            for person, body in zip(new, moved, strict=True):
                person.smoothed = body
        smoothed = []
        for body, (member, _) in zip(bodies, members, strict=True):
            if member and member.smoothed:
                smoothed.append(member.smoothed if member in new else body.held_as(member.smoothed))
            else:
                smoothed.append(body)
        return tuple(smoothed)
