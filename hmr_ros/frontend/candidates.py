"""The boxes in one camera that may be people, and what the verifier has said of each."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.data.views import CHANGE, Depth, View
from hmr_ros.frontend.scanning import Scanner, tile_round
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.tracking.association import assign
from hmr_ros.vision import boxes, relief
from hmr_ros.vision.boxes import PART_OVERLAP, SAME_OVERLAP, Box, Detection
from hmr_ros.vision.detector import SUREST_LOGIT, Proposal, Tile

CHANGED = 0.15  # Of a box's cells. While fewer have changed, what was found there is still there.
STALE_S = 0.4  # A box whose pixels have changed stands for this long without being detected again.
REVERIFY_S = 1.0  # It is verified again after this long, and an unchanged person after ten times as long.
CLEARLY_SHOWN = 6  # The verifier is believed about a box that fills at least one part in so many of its tile.
WEAK, FILLED = 0.5, 0.25  # A score of the proposer, and a share of a box.
SAME_PICTURE = 0.85  # The correlation with the camera's first image above which a box shows nothing new.


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What is kept of the image that a detector works on, until its result has come."""

    camera: Camera
    stamp: float
    thumbnail: Array
    meshes: Mapping[int, Box]  # The fitted people's boxes, by key.
    depth: Depth | None
    surrounded: Collection[int] = ()  # The keys of the people whom three cameras or more see.

    def distance_m(self, box: Box) -> float | None:
        return relief.distance_m(self.depth, self.camera.lens.size, box) if self.depth else None


@dataclass(eq=False)
class Candidate:
    box: Box
    score: float  # The proposer's, which is under 1. A box from elsewhere has 1 or more.
    detected_in: Snapshot
    detected_at: float  # This and the other times are on the search's clock.
    key: int = 0  # If the box is that of a mesh which needs a verdict.
    logit: float | None = None
    verified_in: Snapshot | None = None
    verified_at: float = -np.inf
    turns: int = 0  # How the verifier's next tile is turned.
    fit_tried_at: float = -np.inf
    fit_wait_s: float = STALE_S
    novel: bool = False

    @property
    def person(self) -> bool:
        return self.logit is not None and self.logit > 0

    def takes_turn_to_fit(self, clock: float) -> bool:
        """A box that may be a person is tried when it is detected anew. A still person is tried ever more rarely."""
        if self.key or not (self.logit is None or self.person):
            return False
        if self.detected_at - self.fit_tried_at <= STALE_S:
            if not self.person or clock - self.fit_tried_at <= self.fit_wait_s:
                return False
            self.fit_wait_s *= 2
        self.fit_tried_at = clock
        return True

    def moved_to(self, box: Box, snapshot: Snapshot, clock: float) -> None:
        if snapshot.stamp >= self.detected_in.stamp:
            self.box = box
            self.detected_in = snapshot
        self.detected_at = clock

    def judged(self, logit: float, snapshot: Snapshot, clock: float) -> None:
        if logit > 0 and not self.person:
            self.fit_tried_at = -np.inf  # The verifier's box may aim the encoder better than the proposer's did.
        # The verifier repeats its errors, so verdicts are averaged and not added.
        self.logit = logit if self.logit is None else (logit + max(self.logit, 0)) / 2
        self.verified_in = snapshot
        self.verified_at = clock
        self.turns = 0


def _likeness(a: Box, b: Box) -> float:
    """Above `SAME_OVERLAP` where two boxes may be of one person, even if one holds only a part of them."""
    inside = max(boxes.share_inside(a, b), boxes.share_inside(b, a))
    return boxes.overlap(a, b) + SAME_OVERLAP * (inside > PART_OVERLAP)


def _is_part(box: Box, now: Snapshot, others: Sequence[Candidate]) -> bool:
    """A head or a leg on its own also passes for a person. A mesh may cover only half of someone who lies down."""
    larger = [other.box for other in others if boxes.area(other.box) > boxes.area(box)]
    least = 0.5 if boxes.is_wide(box) else PART_OVERLAP
    return any(boxes.share_inside(box, whole) > least for whole in [*now.meshes.values(), *larger])


def _is_echo(box: Box, score: float, now: Snapshot) -> bool:
    """A weak box that a known person partly fills is mostly their doing. Other cameras see better who is behind."""
    meshes = (mesh for key, mesh in now.meshes.items() if key in now.surrounded)
    return score < WEAK and any(boxes.share_inside(box, mesh) > FILLED for mesh in meshes)


class Candidates:
    def __init__(self, scanner: Scanner) -> None:
        self.all: list[Candidate] = []
        self._scanner = scanner
        self._refreshed_at = -np.inf

    def need_attention(self, clock: float) -> bool:
        """Boxes that the verifier has refused are looked after only now and then."""
        live = (own.key or own.logit is None or own.person or own.turns for own in self.all)
        return any(live) or (bool(self.all) and clock - self._refreshed_at > STALE_S / 2)

    def _changed(self, box: Box, then: Snapshot, now: Array) -> bool:
        cells = self._scanner.cells(box)
        return bool(np.count_nonzero(np.abs(now[cells] - then.thumbnail[cells]) > CHANGE) > CHANGED * now[cells].size)

    def _stale(self, own: Candidate, view: View, clock: float, after_s: float = STALE_S) -> bool:
        return clock - own.detected_at > after_s and self._changed(own.box, own.detected_in, view.image.thumbnail)

    def propose(self, proposal: Proposal, snapshot: Snapshot, clock: float) -> None:
        """A proposal that overlaps a candidate renews it, and so inherits its verdict."""
        box = proposal.box
        if _is_echo(box, proposal.score, snapshot):
            return
        for mesh in snapshot.meshes.values():
            # A tile's edge cuts the feet or an arm off a followed person, and the proposer takes them for another.
            limb = proposal.cut_off and proposal.score < 1 and boxes.share_inside(box, mesh) > 0
            if limb or boxes.overlap(box, mesh) > SAME_OVERLAP:
                return
        free = [own for own in self.all if not own.key]
        same = max(
            free,
            key=lambda own: (boxes.overlap(own.box, box) > SAME_OVERLAP, own.person, boxes.overlap(own.box, box)),
            default=None,
        )
        if same and boxes.overlap(same.box, box) > SAME_OVERLAP:
            # The verifier's box is the better one, for as long as nothing has moved.
            keep = proposal.cut_off or (
                same.logit is not None and not self._changed(same.box, same.detected_in, snapshot.thumbnail)
            )
            same.moved_to(same.box if keep else box, snapshot, clock)
            if same.person:
                self._scanner.wake(same.box)
        else:
            self.all.append(Candidate(box, proposal.score, snapshot, clock))

    def refresh(self, view: View, now: Snapshot, unverified: Sequence[int], clock: float) -> None:
        """Drops the boxes that have gone or that a mesh has taken over, and keeps one on each `unverified` mesh."""
        self._refreshed_at = clock
        keyed = {own.key: own for own in self.all}
        for key in set(unverified) - keyed.keys():  # A new mesh takes over the verdict on the box that it came from.
            source = max(self.all, key=lambda own: boxes.overlap(own.box, now.meshes[key]), default=None)
            inherits = source and source.person and boxes.overlap(source.box, now.meshes[key]) > SAME_OVERLAP
            keyed[key] = (
                replace(source, key=key) if source and inherits else Candidate(now.meshes[key], 1, now, clock, key)
            )
        self.all = [
            own
            for own in self.all
            if not own.key
            and not (own.logit is None and _is_part(own.box, now, []) and clock > own.detected_at + STALE_S)
            if own.logit is not None or not _is_echo(own.box, own.score, now)
            if not self._stale(own, view, clock, REVERIFY_S if own.person else STALE_S)
            if not any(boxes.overlap(own.box, mesh) > SAME_OVERLAP for mesh in now.meshes.values())
        ]
        for key in unverified:
            self.all.append(keyed[key])
            self.all[-1].moved_to(now.meshes[key], now, clock)

    def to_verify(self, view: View, now: Snapshot, clock: float) -> list[Candidate]:
        def due(own: Candidate) -> bool:
            if not own.key and _is_part(own.box, now, []):
                return False
            if own.verified_in is None or own.turns:
                return True
            waited = clock - own.verified_at
            if own.person and (waited > 10 * REVERIFY_S or (waited > STALE_S and self._stale(own, view, clock))):
                return True
            patience = STALE_S if own.key else REVERIFY_S  # A refused mesh may be of someone who was only bent over.
            return waited > patience and self._changed(own.box, own.verified_in, view.image.thumbnail)

        return list(filter(due, self.all))

    def tile_for(self, own: Candidate) -> Tile:
        """The verifier needs to see a box's surroundings. Shown a small patch blown up, it imagines people."""
        tile = tile_round(own.box, self._scanner.size, min(self._scanner.size) / 2)
        return Tile(tile.x, tile.y, tile.side, own.turns)

    def judge(self, target: Candidate, tile: Tile, found: Sequence[Proposal], then: Snapshot, clock: float) -> None:
        """Takes the verifier's boxes in a tile. They settle its target, and any other box that it showed well."""
        frame = np.array([tile.x, tile.y] * 2) + np.array([-0.5, -0.5, 0.5, 0.5]) * tile.side
        found = [
            own
            for own in found
            if boxes.sides(own.box).max() > tile.side / CLEARLY_SHOWN
            or boxes.overlap(own.box, target.box) > SAME_OVERLAP
        ]
        shown = [
            own
            for own in self.all
            if own is target or (not tile.turns and boxes.share_inside(own.box, frame) > 0.9)
            if own is target or boxes.sides(own.box).max() > tile.side / CLEARLY_SHOWN
        ]
        # Each mesh takes the box that it overlaps most, so that no box of a followed person starts a second track.
        keys = list(then.meshes)
        costs = [
            [2 - _likeness(own.box, then.meshes[key]) / SAME_OVERLAP - own.score / 40 for key in keys] for own in found
        ]
        owners = {keys[column]: found[row] for row, column in assign(np.reshape(costs, (len(found), len(keys))))}
        results = {own: owners[own.key] for own in shown if own.key in owners}
        unclaimed = [own for own in shown if not own.key]
        for other in sorted(found, key=lambda own: -own.score):
            if other in owners.values() or other.score <= 0:
                continue
            alike = [own for own in unclaimed if _likeness(own.box, other.box) > SAME_OVERLAP]
            best = max(alike, key=lambda own: (own.person, boxes.overlap(own.box, other.box)), default=None)
            if best:
                unclaimed.remove(best)
                whole = not other.cut_off or boxes.area(other.box) > boxes.area(best.box)
                best.moved_to(other.box if whole else best.box, then, clock)
                results[best] = other
            elif not other.cut_off and not tile.turns:
                self.all.append(Candidate(other.box, 1, then, clock))
                results[self.all[-1]] = other
        for own in dict.fromkeys([*shown, *results]):
            logit = results[own].score if own in results else -SUREST_LOGIT
            part = any(boxes.share_inside(own.box, other.box) > PART_OVERLAP for other in found if other.score > 0)
            width, height = boxes.sides(own.box)
            if logit <= 0 and width > height and own.turns != 3 and not part:
                # The verifier knows few people who lie down, so a wide box is also shown to it turned either way.
                own.turns = 3 if own.turns else 1
            else:
                own.logit = None if part and own not in results else own.logit
                own.judged(logit, then, clock)
        # A refusal is kept so that the proposer's mistake is not verified again. It must not hide someone who returns.
        self.all = [own for own in self.all if own.score < 1 or own.key or own.turns or own.logit is None or own.person]

    def detections(self, view: View, now: Snapshot, clock: float) -> list[Detection]:
        """The verdicts that hold in this image."""
        detections = []
        holding = [own for own in self.all if (own.key or own.person) and not self._stale(own, view, clock)]
        for own in holding:
            if own.logit is None or (not own.key and _is_part(own.box, now, holding)):
                continue
            # Someone who passes in front changes the pixels too.
            if not any(boxes.share_inside(own.box, box) for key, box in now.meshes.items() if key != own.key):
                cells = self._scanner.cells(own.box)
                a, b = (image[cells] - image[cells].mean() for image in (now.thumbnail, self._scanner.first))
                own.novel = bool((a * b).sum() < SAME_PICTURE * np.sqrt((a * a).sum() * (b * b).sum()) + 1e-9)
            then = own.detected_in  # The camera may have moved since.
            distance = then.distance_m(own.box)
            detections.append(
                Detection(then.camera, then.stamp, own.box, own.logit, own.novel, own.key, distance, then.depth)
            )
        return detections
