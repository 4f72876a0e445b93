"""The rules by which tracks change state.

    a new mesh ─► TENTATIVE ─► FITTED ◄─► PREDICTED ─► ENDED ─► forgotten
                                  ▲          ▲ │
    a new box ─────────────────► COARSE ◄────┴─┘

A track gets an id, and is published, once it is more likely a person than not. A new track that proves to be of a
known person takes that person's id, which is how a coarse body becomes fitted and an ended one returns.
"""

from collections.abc import Collection, Mapping, Sequence
from itertools import count
from weakref import WeakKeyDictionary

import numpy as np

from hmr_ros.body.points import Points
from hmr_ros.body.prior import ANYBODY
from hmr_ros.data.limits import MOST_PEOPLE
from hmr_ros.data.views import elapsed_s
from hmr_ros.geometry.cameras import Camera
from hmr_ros.tracking import coarse, identity
from hmr_ros.tracking.association import assign, body_distance
from hmr_ros.tracking.config import TrackingConfig
from hmr_ros.tracking.coverage import empty_views, is_leaving, is_walking_out
from hmr_ros.tracking.ids import Ids
from hmr_ros.tracking.track import Estimate, State, Track, absorb, absorb_coarse
from hmr_ros.vision.boxes import Detection

CONFIRMATIONS = 2  # The most that a tentative track needs. One is enough where two views agreed both times.


class TrackManager:
    def __init__(self, config: TrackingConfig, ids: Ids, points: Points) -> None:
        self.config = config
        self.tracks: list[Track] = []
        self.turned_away_at = -np.inf  # When there was last no room for a person.
        self.locked = ""  # The id that is kept for its person, however long they are gone.
        self._ids = ids
        self._points = points
        self._placeholders = WeakKeyDictionary[Track, coarse.Placeholder]()
        self._keys = count(1)
        self._stamp = np.inf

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
        self.locked = ""
        self.turned_away_at = -np.inf

    def cut(self) -> None:
        """Across a cut, everyone's colours and shape last, and nobody's position."""
        for track in list(self.tracks):
            track.located = False
            self._end(track)

    def distrust(self, cameras: Collection[str], alone: bool = False) -> None:
        """Ends the tracks that rest only on these cameras, or with `alone`, only on one of them."""
        for track in self.active:
            if set(track.estimate.cameras) <= set(cameras) and not (alone and len(track.estimate.cameras) > 1):
                self._end(track)

    def start(self, estimates: Sequence[Estimate], stamp: float) -> None:
        """Starts a tentative track for each estimate that is not of a body that we have."""
        for estimate in estimates:
            if not self._coincides(estimate, self.in_state(State.FITTED, State.TENTATIVE)):
                self.tracks.append(Track(next(self._keys), estimate, stamp, stamp, placements=estimate.placements))

    def update(
        self, estimates: Mapping[Track, Estimate | None], stamp: float, unchanged: Collection[Track] = ()
    ) -> None:
        """Takes the estimator's results. None means that the track's mesh was looked for and not found.

        The pixels of the `unchanged` tracks have not moved since their last estimate, which therefore stands.
        """
        for track in unchanged:
            track.seen = stamp
            track.velocity = 0 * track.velocity
        new = {track: estimate for track, estimate in estimates.items() if track.state is State.TENTATIVE}
        known = [track for track in estimates if track not in new]
        near = {
            track: own
            for track in known
            if (own := estimates[track]) and not identity.has_jumped(track, own, stamp, self.config)
            if not identity.is_a_stranger(track, own, stamp, self.config)
        }
        seen = {track: track.estimate for track in unchanged} | near
        near = {track: own for track, own in near.items() if not identity.is_eclipsed(track, own, seen, self.config)}
        if near:
            absorb(list(near), list(near.values()), stamp, self._points.model, self.config)
        for track in known:
            if track not in near:
                track.lose()
        self._try(new, stamp)
        self._merge()

    def conclude(
        self, detections: Sequence[Detection], working: Mapping[str, Camera], known: Mapping[str, Camera], stamp: float
    ) -> None:
        """Ends the frame: takes the verified boxes, and decides who is published and who has gone.

        `working` has the cameras that could see in this frame, and `known` all that we know of.
        """
        for track in self.tracks:
            track.locked = bool(track.id) and track.id == self.locked
        self._add_boxes(detections, stamp)
        elapsed = min(max(stamp - self._stamp, 0), self.config.grace_s)
        self._stamp = stamp
        for track in self.active:
            track.missed_s = track.missed_s + min(elapsed, self.config.least_hold_s / 2) if track.seen < stamp else 0
            if track.state in (State.FITTED, State.COARSE):
                track.existence.empty_views = empty_views(track, working)
                track.probability = track.existence.probability(self.config)
                track.existence.add_time(elapsed, self.config)
                if track.probability > 0.5 and not track.id:
                    self._name(track, stamp)
            elif heir := self._heir(track, stamp):
                self._hand_over(track, heir)
            elif self._has_gone(track, known, stamp):
                self._end(track)
        # As many ids may wait as may be in use, which together fill the live pool.
        for number, track in enumerate(sorted(self.in_state(State.ENDED), key=lambda track: -track.seen)):
            if not track.locked and (stamp - track.seen > self.config.id_memory_s or number >= MOST_PEOPLE):
                self._forget(track)

    def _coincides(self, estimate: Estimate, tracks: Sequence[Track]) -> bool:
        bodies = np.array([track.estimate.points for track in tracks])
        return bool(tracks) and bool(body_distance(estimate.points, bodies).min() < self.config.same_body_m)

    def _try(self, estimates: Mapping[Track, Estimate | None], stamp: float) -> None:
        """The one rule for new meshes: crops aimed by a tentative body must show that body again."""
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
                absorb([track], [estimate], stamp, self._points.model, self.config)
                confirmed.append(track)
        if confirmed:
            self._merge()
            confirmed = [track for track in confirmed if track.state is State.FITTED and not track.id]
            unknown = {track.id for track in self.published if not track.colours and not track.locked}
            self._recognise(confirmed, self.in_state(State.PREDICTED, State.COARSE), stamp)
            for track in confirmed:
                if track.id in unknown and track.colours:
                    self._recall(track, stamp)

    def _recall(self, track: Track, stamp: float) -> None:
        """Someone who returns as a box gets a new id, and their first mesh shows their colours.

        They get their own id back if that comes soon, or if a robot is waiting for them.
        """
        soon = stamp - track.born < 2 * self.config.grace_s
        self._recognise([track], [own for own in self.in_state(State.ENDED) if soon or own.locked], stamp)

    def _merge(self) -> None:
        """Of two tracks on one person, the better seen body goes on. It takes the older name, unless they were two."""
        fitted = sorted(self.in_state(State.FITTED), key=lambda track: (-len(track.estimate.cameras), track.born))
        for better, other in identity.duplicates(fitted, self.config):
            if better.state is State.FITTED and other.state is State.FITTED:
                older = other.id and not better.locked and (not better.id or other.born < better.born)
                if (other.locked or older) and not (better.id and identity.known_apart(better, other, self.config)):
                    self._hand_over(other, better)
                else:
                    self._end(other)

    def _recognise(self, new: Sequence[Track], missing: Sequence[Track], stamp: float) -> None:
        costs = [[identity.association_cost(old, track, stamp, self.config) for old in missing] for track in new]
        for row, column in assign(np.reshape(costs, (len(new), len(missing)))):
            self._hand_over(missing[column], new[row])

    def _hand_over(self, old: Track, new: Track) -> None:
        """The new track goes on as the old one's person, in their place in the order."""
        if new.id:
            self._ids.give_back(new.id, new.seen)
        new.inherit(old)
        self.tracks.remove(new)
        self.tracks[self.tracks.index(old)] = new
        old.state = State.ENDED

    def _add_boxes(self, detections: Sequence[Detection], stamp: float) -> None:
        """A verdict on a mesh goes to its track. The other boxes keep coarse bodies alive, or start them."""
        for track in self.in_state(State.FITTED):
            if own := [detection for detection in detections if detection.key == track.key]:
                track.existence.add_detections(own)
        left = [detection for detection in detections if not detection.key]
        found: dict[Track, list[Detection]] = {}
        for name in sorted({own.camera.name for own in left}):
            own = [detection for detection in left if detection.camera.name == name]
            # A mesh that one other camera sees may be at the wrong distance, so a box on its ray is its own.
            tracks = [
                t
                for t in self.active
                if t.state is not State.FITTED or (t.estimate.origin is not None and name not in t.estimate.cameras)
            ]
            tracks = [t for t in tracks if t.state is not State.TENTATIVE]
            costs = [[identity.box_cost(track, detection, stamp, self.config) for track in tracks] for detection in own]
            owners_by_row = {row: tracks[column] for row, column in assign(np.reshape(costs, (len(own), len(tracks))))}
            for row, detection in enumerate(own):
                if row not in owners_by_row:
                    placeholder = coarse.Placeholder(self._points)
                    track = Track(
                        next(self._keys), placeholder.estimate([detection], stamp), stamp, stamp, State.COARSE
                    )
                    self._placeholders[track] = placeholder
                    self.tracks.append(track)
                found.setdefault(owners_by_row.get(row, self.tracks[-1]), []).append(detection)
        for track in self.in_state(State.COARSE):
            track.state = State.PREDICTED
        for track, own in found.items():
            if track.state is State.FITTED:
                track.existence.novel = True  # A picture is in one camera's view, or fits in two.
            else:
                track.existence.add_detections(own)
                track.existence.add_no_mesh(own, self.config)
                # The heading still fades, since they may have stopped there.
                heading, leaving = track.heading * np.exp(track.seen - stamp), is_walking_out(track, own)
                absorb_coarse(track, self._placeholder(track).estimate(own, stamp), stamp, self.config)
                track.heading = heading if leaving else track.heading

    def _placeholder(self, track: Track) -> coarse.Placeholder:
        """It starts afresh whenever a mesh has been fitted in between."""
        if track not in self._placeholders or not track.estimate.coarse:
            fitted = None if track.estimate.coarse else track.estimate.pose
            shape = track.shape if track.shape_evidence.sized else ANYBODY
            self._placeholders[track] = coarse.Placeholder(self._points, fitted, shape)
        return self._placeholders[track]

    def _name(self, track: Track, stamp: float) -> None:
        if len(self.published) >= self.config.people:
            self.turned_away_at = stamp
            return
        # A box has already had its chance with those who are held, and has no colours to tell them from a stranger.
        held = [] if track.estimate.coarse else [own for own in self.in_state(State.PREDICTED) if own.id]
        self._recognise([track], held + self.in_state(State.ENDED), stamp)
        track.id = track.id or self._ids.take(stamp) or ""
        if not track.id:
            self.turned_away_at = stamp

    def _heir(self, lost: Track, stamp: float) -> Track | None:
        """A mesh that fits for a moment takes its person's id, and their box then starts a new track in that place."""
        new = (own for own in self.in_state(State.COARSE) if own.published and stamp - own.born < self.config.grace_s)
        heirs = (own for own in new if not own.locked and identity.replaces(own, lost, self.config))
        return next(heirs, None) if lost.published and not lost.locked else None

    def _has_gone(self, track: Track, cameras: Mapping[str, Camera], stamp: float) -> bool:
        unseen, config = elapsed_s(track.seen, stamp), self.config
        if track.state is State.TENTATIVE or not track.published:
            return unseen > config.grace_s
        seen = [other for other in self.published if other.state is not State.PREDICTED]
        if unseen > config.hold_s or any(identity.replaces(other, track, config) for other in seen):
            return True
        if unseen > track.existence.proof * config.hold_s and track.missed_s > config.least_hold_s:
            return True
        return unseen > config.grace_s and is_leaving(track, cameras)

    def _end(self, track: Track) -> None:
        track.state = State.ENDED
        if not track.id:
            self._forget(track)

    def _forget(self, track: Track) -> None:
        self.tracks.remove(track)
        if track.id:
            self._ids.give_back(track.id, track.seen)
