"""Passes each person in each frame through t-HMMR, and on to their smoother."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count

import numpy as np

from hmr_ros.body.describing import Describer
from hmr_ros.data.bodies import Body, Frame
from hmr_ros.inference.sessions import Session
from hmr_ros.inference.threads import Background
from hmr_ros.temporal.feet import planted
from hmr_ros.temporal.multishot import FrameCost, FrameCosts, Smoother
from hmr_ros.temporal.objective import Weighting
from hmr_ros.temporal.thmmr import History, Tokens, Window, corrections

LONGEST_GAP_S = 1.0  # Past this, the frames before say nothing.
BATCH = 8  # Bodies. The arrays of more would not stay in the cache.


@dataclass(eq=False)
class Person:
    """For as long as they are seen with no long gap."""

    number: int
    smoother: Smoother
    history: History = field(default_factory=History)
    stamp: float = -np.inf
    shot: int = 0
    measured: float = -np.inf  # The stamp of the last image from which fusion measured them.
    smoothed: Body | None = None
    by_paff: bool = False  # t-HMMR has learned PaFF's errors, and would add to those of a fit to keypoints.


# A frame, and for each body its person and their frames round this one: none if their pose is an older frame's.
# A coarse body has neither.
Member = tuple[Person | None, Window | None]
Entry = tuple[Frame, list[Member]]


class People:
    def __init__(self, describer: Describer, network: Session, reads: str, weighting: Weighting, window: int) -> None:
        """The network `reads` the features of the weights with that digest. `window` frames can be read out."""
        self._points, self._network, self._reads = describer.sampled_and_joints, network, reads
        self._weighting, self._window, self._numbers = weighting, window, count()
        self._people: dict[str, Person] = {}
        self.waiting: deque[tuple[Frame, list[tuple[Person | None, Tokens | None]]]] = deque()

    def _lasts(self, person: Person, frame: Frame) -> bool:
        same_shot = self._weighting.across_cuts or person.shot == frame.shot
        return same_shot and 0 < frame.stamp - person.stamp <= LONGEST_GAP_S

    def add(self, frame: Frame) -> None:
        self._people = {id: person for id, person in self._people.items() if self._lasts(person, frame)}
        members: list[tuple[Person | None, Tokens | None]] = []
        for body in frame.bodies:
            if body.coarse:  # A placeholder is not smoothed, and smoothing starts afresh after it.
                self._people.pop(body.id, None)
                members.append((None, None))
                continue
            if not (person := self._people.get(body.id)):
                smoother = Smoother(self._weighting, self._window)
                person = self._people[body.id] = Person(next(self._numbers), smoother)
            repeated = not body.predicted and body.measured <= person.measured
            person.stamp = frame.stamp
            person.shot = frame.shot
            person.measured = body.measured
            person.by_paff |= bool(body.evidence and len(body.evidence.feature))
            readable = body if frame.weights == self._reads else replace(body, evidence=None)
            members.append((person, None if repeated else person.history.add(readable, frame.stamp, frame.shot)))
        self.waiting.append((frame, members))

    def due(self, lag: int) -> list[Entry]:
        """The frames that have `lag` others after them. Each must then be handed to `smoothed`, in order."""
        due = [self.waiting.popleft() for _ in range(len(self.waiting) - lag)]
        return [(frame, [(person, self._window_of(person, tokens)) for person, tokens in own]) for frame, own in due]

    def _window_of(self, person: Person | None, tokens: Tokens | None) -> Window | None:
        if not person or not tokens:
            return None
        return person.history.window(tokens, person.by_paff and bool(self._weighting.learned))

    def smoothed(self, entries: Sequence[Entry]) -> Iterator[Entry]:
        """Gives each entry back as soon as it is the newest in its people's smoothers."""
        new = [
            (body, window)
            for frame, members in entries
            for body, (_, window) in zip(frame.bodies, members, strict=True)
            if window
        ]
        costs = chain.from_iterable(self._costs(new[start : start + BATCH]) for start in range(0, len(new), BATCH))
        for frame, members in entries:
            for person, window in members:
                if person and window:
                    # Without the frames to come, a foot would be held for too long after it has lifted.
                    feet = planted(window.tokens, window.at) if self._window > 1 else None
                    person.smoother.add(next(costs), frame.stamp, frame.shot, feet)
            yield frame, members

    def _costs(self, new: Sequence[tuple[Body, Window]]) -> list[FrameCost]:
        learned = [window for _, window in new if window.wanted]
        preparing = Background(FrameCosts, self._points, [body for body, _ in new])
        moves = dict(zip(learned, corrections(self._network, learned), strict=True))
        return preparing.result().completed([moves.get(window) for _, window in new], self._weighting)
