"""The rules by which tracks change state.

search ─► TENTATIVE ─► FITTED ◄─► PREDICTED ─► ENDED ─► forgotten
              │           ▲                      │
              ▼           └── a new track is recognised as this person
           dropped
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import count

import numpy as np

from hmr_ros.data.limits import MOST_PEOPLE
from hmr_ros.data.views import elapsed_s
from hmr_ros.tracking.association import assign, body_distance
from hmr_ros.tracking.config import TrackingConfig
from hmr_ros.tracking.ids import Ids
from hmr_ros.tracking.track import Estimate, State, Track, absorb, extrapolated

CONFIRMATIONS = 2  # The most that a tentative track needs. One is enough where two views agreed both times.


class TrackManager:
    def __init__(self, config: TrackingConfig, ids: Ids) -> None:
        self.config = config
        self.tracks: list[Track] = []
        self.turned_away_at = -np.inf  # When there was last no room for a person.
        self._ids = ids
        self._keys = count(1)

    def in_state(self, *states: State) -> list[Track]:
        return [track for track in self.tracks if track.state in states]

    @property
    def published(self) -> list[Track]:
        return [track for track in self.tracks if track.published]

    @property
    def active(self) -> list[Track]:
        """The tracks to look for."""
        return [track for track in self.tracks if track.state is not State.ENDED]

    def clear(self) -> None:
        for track in list(self.tracks):
            self._forget(track)
        self._ids.forget_time()
        self.turned_away_at = -np.inf

    def cut(self) -> None:
        """Across a cut, everyone's colours and shape last, and nobody's position."""
        for track in list(self.tracks):
            track.located = False
            self._end(track)

    def start(self, estimates: Sequence[Estimate], stamp: float) -> None:
        """Starts a tentative track for each estimate that is not of a body that we have."""
        for estimate in estimates:
            if not self._coincides(estimate, self.in_state(State.FITTED, State.TENTATIVE)):
                self.tracks.append(Track(next(self._keys), estimate, stamp, stamp, placements=estimate.placements))

    def update(
        self, estimates: Mapping[Track, Estimate | None], stamp: float, unchanged: Collection[Track] = ()
    ) -> None:
        """Takes a frame's results. None means that the track was looked for and not found.

        The pixels of the `unchanged` tracks have not moved since their last estimate, which therefore stands.
        """
        for track in unchanged:
            track.seen = stamp
            track.velocity = 0 * track.velocity
        known = {track: own for track, own in estimates.items() if own and track.published}
        if accepted := self._plausible(known, unchanged, stamp):
            absorb(list(accepted), list(accepted.values()), stamp, self.config)
        for track in [track for track in estimates if track.published and track not in accepted]:
            self._miss(track, stamp)
        self._try({track: own for track, own in estimates.items() if track.state is State.TENTATIVE}, stamp)
        self._expire(stamp)

    def _coincides(self, estimate: Estimate, tracks: Sequence[Track]) -> bool:
        bodies = np.array([track.estimate.points for track in tracks])
        return bool(tracks) and bool(body_distance(estimate.points, bodies).min() < self.config.same_body_m)

    def _slip_m(self, track: Track, estimate: Estimate) -> float:
        one_view = min(len(track.estimate.cameras), len(estimate.cameras)) == 1
        return self.config.one_view_slip_m if one_view else self.config.slip_m

    def _plausible(
        self, estimates: dict[Track, Estimate], unchanged: Collection[Track], stamp: float
    ) -> dict[Track, Estimate]:
        """Leaves out the estimates that have jumped to someone else. Of two tracks on one body, the older keeps it."""
        if not estimates:
            return {}
        config = self.config
        positions = np.array([estimate.pose.position for estimate in estimates.values()])
        distances = np.linalg.norm(positions - extrapolated(list(estimates), stamp).position, axis=-1)
        jumps = dict(zip(estimates, distances, strict=True))
        ranked = [*unchanged, *sorted(estimates, key=lambda track: (jumps[track] > config.slip_m / 2, track.born))]
        bodies = np.array([estimates.get(track, track.estimate).points for track in ranked])
        coincide = body_distance(bodies[:, None], bodies) < config.same_body_m
        kept = list(range(len(unchanged)))
        for row, track in list(enumerate(ranked))[len(unchanged) :]:
            reach = self._slip_m(track, estimates[track]) + config.fastest_m_s * (stamp - track.seen)
            if jumps[track] < reach and not coincide[row, kept].any():
                kept.append(row)
        return {ranked[row]: estimates[ranked[row]] for row in kept[len(unchanged) :]}

    def _miss(self, track: Track, stamp: float) -> None:
        track.state = State.PREDICTED
        found = [other for other in self.in_state(State.FITTED) if other.seen == stamp]
        if elapsed_s(track.seen, stamp) > self.config.hold_s or self._coincides(track.estimate, found):
            self._end(track)

    def _try(self, estimates: Mapping[Track, Estimate | None], stamp: float) -> None:
        """The one rule for new tracks: crops aimed by a tentative body must show that body again."""
        confirmed: list[Track] = []
        for track, estimate in estimates.items():
            if estimate is None:
                self._end(track)
                continue
            twice_in_stereo = min(len(track.estimate.cameras), len(estimate.cameras)) > 1
            track.estimate = estimate
            track.placements = track.placements | estimate.placements
            track.seen = stamp
            track.confirmations += 1
            if twice_in_stereo or track.confirmations >= CONFIRMATIONS:
                duplicate = self._coincides(estimate, [*self.in_state(State.FITTED), *confirmed])
                if estimate.confidence > self.config.birth_confidence and not duplicate:
                    confirmed.append(track)
                else:
                    self._end(track)
        if confirmed:
            self._admit(confirmed, stamp)

    def _admit(self, confirmed: list[Track], stamp: float) -> None:
        missing = self.in_state(State.PREDICTED, State.ENDED)
        costs = [[self._association_cost(old, new.estimate, stamp) for old in missing] for new in confirmed]
        returned = {confirmed[row]: missing[column] for row, column in assign(np.array(costs))}
        for new in confirmed:
            old = returned.get(new)
            room = len(self.published) < self.config.people or (old is not None and old.published)
            id = (old.id if old else self._ids.take(stamp)) if room else None
            if id is None:
                self.turned_away_at = stamp
                self._end(new)
                continue
            new.id = id
            if old:
                new.born, new.colours, new.shape_evidence = old.born, old.colours, old.shape_evidence
                new.estimate = new.estimate.with_shape(old.shape)
                self.tracks.remove(new)
                self.tracks[self.tracks.index(old)] = new
            absorb([new], [new.estimate], stamp, self.config)

    def _association_cost(self, track: Track, new: Estimate, stamp: float) -> float:
        """Under 1 where the new person can be the one whom the track has lost."""
        config = self.config
        away = stamp - track.seen
        slip = self._slip_m(track, new) + config.slip_m
        distance = np.linalg.norm(new.pose.position - extrapolated([track], stamp).position) if track.located else 0
        colours = track.colours.gap(new.colours) if track.colours and new.colours else None
        costs = [np.inf]
        if track.located and away <= config.position_memory_s:
            unlike = 0.5 if colours is None else colours / config.other_clothes
            costs.append(np.hypot(distance / (slip + config.walking_m_s * away), unlike))
        if colours is not None and distance < slip + config.fastest_m_s * away:
            costs.append(colours / config.same_clothes)
        return float(min(costs))

    def _end(self, track: Track) -> None:
        if track.state is State.TENTATIVE:
            self._forget(track)
        track.state = State.ENDED

    def _forget(self, track: Track) -> None:
        self.tracks.remove(track)
        if track.id:
            self._ids.give_back(track.id, track.seen)

    def _expire(self, stamp: float) -> None:
        for track in self.in_state(State.TENTATIVE):
            if stamp - track.born > self.config.trial_s:
                self._end(track)
        # As many ids may wait as may be in use, which together fill the live pool.
        for number, track in enumerate(sorted(self.in_state(State.ENDED), key=lambda track: -track.seen)):
            if stamp - track.seen > self.config.id_memory_s or number >= MOST_PEOPLE:
                self._forget(track)
