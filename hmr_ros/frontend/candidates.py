"""The boxes in one camera that may be people, and what the verifier has said of each."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hmr_ros.data.views import CHANGE, View
from hmr_ros.frontend.candidate import STALE_S, WEAK, Candidate, Snapshot
from hmr_ros.frontend.matching import is_clear, joined, likeness, matched
from hmr_ros.frontend.scanning import Scanner, tile_round
from hmr_ros.geometry import Array
from hmr_ros.vision import boxes
from hmr_ros.vision.boxes import PART_OVERLAP, SAME_OVERLAP, Box, Detection
from hmr_ros.vision.detector import FIRMEST_REFUSAL, SUREST_LOGIT, UNDISPUTED, Proposal, Tile, joint_logit

CHANGED = 0.15  # Of a box's cells. While fewer have changed, what was found there is still there.
REVERIFY_S = 1.0  # It is verified again after this long, and an unchanged person after ten times as long.
REFUSED_S = 3.0  # A refusal weighs for this long on a doubtful verdict in the same place.
CLEARLY_SHOWN = 6  # The verifier is believed about a box that fills at least one part in so many of its tile.
FILLED = 0.25  # A share of a box.
PROBE_CONTEXT = 1.6  # The probe's patches are coarse, so its tile is only this many times as large as the box.
SQUAT = 0.6  # A box whose width is more than this share of its height may be of someone on the floor.
SAME_PICTURE = 0.85  # The correlation with the camera's first image above which a box shows nothing new.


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
    def __init__(self, scanner: Scanner, stills: bool = False) -> None:
        self.all: list[Candidate] = []
        self._scanner = scanner
        self._refreshed_at = -np.inf
        self._refusals = deque[tuple[Box, float]](maxlen=64)
        # The logit from which DETR is believed of a box beside its target. Photographs are what it was trained on.
        self._believed = FIRMEST_REFUSAL if stills else UNDISPUTED

    def need_attention(self, clock: float) -> bool:
        """Boxes that the verifier has refused are looked after only now and then."""
        live = (own.key or own.logit is None or own.person or own.pending for own in self.all)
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
            limb = proposal.cut_off and boxes.share_inside(box, mesh) > 0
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
            moved = self._changed(same.box, same.detected_in, snapshot.thumbnail)
            if proposal.cut_off or (same.logit is not None and not moved):
                same.renewed(same.box, proposal.score, same.detected_in if moved else snapshot, clock)
            else:
                same.renewed(box, proposal.score, snapshot, clock)
            if same.person:
                self._scanner.wake(same.box)
        else:
            self.all.append(Candidate(box, proposal.score, snapshot, clock))

    def look_at(self, box: Box, snapshot: Snapshot, clock: float) -> None:
        """Has the place verified where someone was lost. That is no sighting, so it renews no older box."""
        taken = [*snapshot.meshes.values(), *(own.box for own in self.all)]
        if not any(boxes.overlap(box, other) > SAME_OVERLAP for other in taken):
            self.all.append(Candidate(box, 1, snapshot, clock))

    def refresh(self, view: View, now: Snapshot, unverified: Sequence[int], clock: float) -> None:
        """Drops the boxes that have gone or that a mesh has taken over, and keeps one on each `unverified` mesh."""
        self._refreshed_at = clock
        keyed = {own.key: own for own in self.all}
        for key in set(unverified) - keyed.keys():  # A new mesh takes over the verdict on the box that it came from.
            source = max(self.all, key=lambda own: boxes.overlap(own.box, now.meshes[key]), default=None)
            inherits = source and source.person and boxes.overlap(source.box, now.meshes[key]) > SAME_OVERLAP
            keyed[key] = (
                replace(source, key=key, first_opinion=None)
                if source and inherits
                else Candidate(now.meshes[key], 1, now, clock, key)
            )
        self.all = [
            own
            for own in self.all
            if not own.key
            and not (own.logit is None and _is_part(own.box, now, []) and clock > own.detected_at + STALE_S)
            if own.logit is not None or not _is_echo(own.box, own.score, now)
            if own.pending or not self._stale(own, view, clock, REVERIFY_S if own.person else STALE_S)
            if not self._taken_over(own, now)
        ]
        for key in unverified:
            self.all.append(keyed[key])
            self.all[-1].moved_to(now.meshes[key], now, clock)

    def _taken_over(self, own: Candidate, now: Snapshot) -> bool:
        """A mesh lies on the box, or has appeared at its side while the box's person has moved."""
        if any(boxes.overlap(own.box, mesh) > SAME_OVERLAP for mesh in now.meshes.values()):
            return True
        new = (mesh for key, mesh in now.meshes.items() if key not in own.detected_in.meshes)
        beside = any(boxes.share_inside(own.box, mesh) for mesh in new)
        return beside and self._changed(own.box, own.detected_in, now.thumbnail)

    def to_verify(self, view: View, now: Snapshot, clock: float) -> list[Candidate]:
        def due(own: Candidate) -> bool:
            if not own.key and _is_part(own.box, now, []):
                return False
            if own.verified_in is None:
                return True
            waited = clock - own.verified_at
            if own.person and (waited > 10 * REVERIFY_S or (waited > STALE_S and self._stale(own, view, clock))):
                return True
            patience = STALE_S if own.key else REVERIFY_S  # A refused mesh may be of someone who was only bent over.
            return waited > patience and self._changed(own.box, own.verified_in, view.image.thumbnail)

        return list(filter(due, self.all))

    def tiles_for(self, own: Candidate) -> tuple[Tile, Tile]:
        """DETR's and the probe's. DETR needs the surroundings: shown a small patch blown up, it imagines people."""
        size = self._scanner.size
        return tile_round(own.box, size, min(size) / 2), tile_round(own.box, size, min(size) / 3, PROBE_CONTEXT)

    def others(self, target: Candidate, now: Snapshot) -> list[Box]:
        """The boxes of the upright people beside this candidate. One who lies may reach well past their box."""
        meshes = [box for key, box in now.meshes.items() if key != target.key]
        verified = [own.box for own in self.all if own.person and not own.key and own is not target]
        others = meshes + [box for box in verified if boxes.overlap(box, target.box) < SAME_OVERLAP]
        return list(filter(boxes.is_tall, others))

    def judge(self, target: Candidate, tile: Tile, found: Sequence[Proposal], then: Snapshot, clock: float) -> None:
        """Takes DETR's boxes in a tile. They settle its target, and any other box that it showed well."""
        least = tile.side / CLEARLY_SHOWN
        found = [own for own in found if is_clear(own.box, target, least)]
        shown = [
            own
            for own in self.all
            if own is target or (boxes.share_inside(own.box, tile.box) > 0.9 and boxes.sides(own.box).max() > least)
        ]
        results, strangers = matched(shown, found, then)
        for own, result in results.items():
            own.found_as(result, then, clock)
        strangers = [own for own in strangers if own.score >= self._believed or not self._was_refused(own.box, clock)]
        new = {Candidate(own.box, 1, then, clock): own for own in strangers if not own.cut_off}
        self.all += new
        results |= new
        # The image is some frames old, so that it lacks a box which has come since is no refusal.
        since = [own for own in shown if own.key not in then.meshes and own.detected_in.stamp > then.stamp]
        for own in [*(own for own in shown if own is target or own in results or own not in since), *new]:
            logit = results[own].score if own in results else -SUREST_LOGIT
            part = any(boxes.share_inside(own.box, other.box) > PART_OVERLAP for other in found if other.score > 0)
            width, height = boxes.sides(own.box)
            # DETR's refusal does not settle someone who may lie down, nor a mesh.
            disputed = logit <= 0 and not part and (width > SQUAT * height or bool(own.key))
            if own is target and (disputed or 0 < logit < UNDISPUTED):
                own.first_opinion = logit
            elif 0 < logit < self._believed and not own.person:
                # It needs a verdict of its own, as does a `disputed` one, unless it has had one as it now is.
                if own.verified_in and self._changed(own.box, own.verified_in, then.thumbnail):
                    own.logit = own.verified_in = None
            elif logit >= self._believed or (logit <= 0 and not disputed):
                own.logit = None if part and own not in results else own.logit
                own.judged(min(logit, SUREST_LOGIT), then, clock)
        self._drop_refused(clock)

    def judge_again(
        self, target: Candidate, tile: Tile, found: Sequence[Proposal], then: Snapshot, clock: float
    ) -> None:
        """Takes the probe's regions, in the same image. One that shows a person who has a box already goes to that."""
        assert target.first_opinion is not None
        found = [own for own in found if is_clear(own.box, target, tile.side / CLEARLY_SHOWN)]
        refused = target.first_opinion <= 0
        rivals = [own for own in self.all if refused and own.person and not own.key and own is not target]
        results, _ = matched([target, *rivals], found, then)
        if refused:  # Otherwise DETR's box stands, which is the finer.
            for own, result in results.items():
                own.found_as(result, then, clock)
        doubted = (own.score for own in found if own.score <= 0 and likeness(own.box, target.box) > SAME_OVERLAP)
        logit = results[target].score if target in results else max(doubted, default=-SUREST_LOGIT)
        if any(boxes.share_inside(target.box, own) > 0.5 for own in self.others(target, then)):
            logit = max(logit, 0)  # The probe was not shown most of it.
        if not refused and target.logit is None and self._was_refused(target.box, clock):
            target.logit = 0  # A thing that moves is verified again and again, and in the end passes by chance.
        target.judged(joint_logit(target.first_opinion, logit, target.box), then, clock)
        if target.person:  # Someone who falls leaves behind the box in which they were last seen.
            beside = [own for own in rivals if own not in results and boxes.share_inside(own.box, target.box)]
            older = [own for own in beside if then.stamp - own.detected_in.stamp > STALE_S / 2]
            left = [own for own in older if self._changed(own.box, own.detected_in, then.thumbnail)]
            self.all = [own for own in self.all if own not in left]
        self._drop_refused(clock)

    def _was_refused(self, box: Box, clock: float) -> bool:
        return any(likeness(box, own) > SAME_OVERLAP for own, at in self._refusals if clock - at < REFUSED_S)

    def _drop_refused(self, clock: float) -> None:
        """Only the proposer's mistakes are kept, so as not to verify them again. They must not hide who returns."""
        self._refusals += [(own.box, clock) for own in self.all if own.verified_at == clock and not own.person]
        self.all = [
            own for own in self.all if own.score < 1 or own.key or own.pending or own.logit is None or own.person
        ]

    def detections(self, view: View, now: Snapshot, clock: float) -> list[Detection]:
        """The verdicts that hold in this image."""
        detections = []
        holding = [own for own in self.all if (own.key or own.person) and not self._stale(own, view, clock)]
        for own, box in joined(holding).items():
            if own.logit is None or (not own.key and _is_part(box, now, holding)):
                continue
            # Someone who passes in front changes the pixels too.
            if not any(boxes.share_inside(box, mesh) for key, mesh in now.meshes.items() if key != own.key):
                cells = self._scanner.cells(box)
                a, b = (image[cells] - image[cells].mean() for image in (now.thumbnail, self._scanner.first))
                own.novel = bool((a * b).sum() < SAME_PICTURE * np.sqrt((a * a).sum() * (b * b).sum()) + 1e-9)
            then = own.detected_in  # The camera may have moved since.
            if now.depth and now.camera.same_as(then.camera) and not self._changed(box, then, now.thumbnail):
                then = now
            distance = then.distance_m(box)
            detections.append(
                Detection(then.camera, then.stamp, box, own.logit, own.novel, own.key, distance, then.depth)
            )
        return detections
