"""Searches the images for people whom no mesh explains.

The proposer scans what has changed, where people have been lost, along the rays of people whom one camera sees, and
slowly everything else. Its boxes become candidates. The encoder tries each, and the verifier judges those that no
mesh has explained, with the probe where it is unsure. The detectors work in the background, and are collected a fixed
number of frames later.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from threading import Thread

import numpy as np

from hmr_ros.data.limits import MOST_PEOPLE
from hmr_ros.data.views import View, period_of
from hmr_ros.frontend.candidate import STALE_S, Candidate, Snapshot
from hmr_ros.frontend.candidates import Candidates
from hmr_ros.frontend.crop_encoder import CropEncoder
from hmr_ros.frontend.scanning import REST_S, Scanner, sweep, tiles_for
from hmr_ros.frontend.trials import Trials
from hmr_ros.geometry import Array, transforms
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.transforms import invert
from hmr_ros.inference.sessions import waiting_for_networks
from hmr_ros.inference.threads import Background, parallel_map
from hmr_ros.tracking.association import unexplained
from hmr_ros.tracking.prediction import Prediction
from hmr_ros.tracking.track import State
from hmr_ros.vision import boxes
from hmr_ros.vision.boxes import Box, Detection
from hmr_ros.vision.detector import SUREST_LOGIT, Detector, Proposal, Tile, distinct
from hmr_ros.vision.observations import CropObservation
from hmr_ros.vision.pretrained import PROBE_PX, PROPOSER_PX, VERIFIER_PX
from hmr_ros.vision.relief import is_flat

TILES_PER_S = 30  # At most, for the proposer,
SWEPT_PER_S = 0.5  # of which so many go round the rest of the images.
VERDICTS_PER_S, VERDICTS_AT_ONCE = 3, 5  # The verifier's budget, and how much of it can be saved up.
VERDICT_S = 0.13  # The time that the verifier is given. Frames that come more slowly simply wait for both detectors.
PROBE_S = 0.08  # The time that the probe is given after that.
LATE_S = 0.2  # How much longer either may take before a live search waits for it.
REVISIT_S = (0.3, 4.0)  # The time between searches for one person doubles from the first to the second.


@dataclass(eq=False)
class _Watch:
    """What the search keeps of one camera."""

    scanner: Scanner
    candidates: Candidates
    seen_at: float
    compared_at: float
    revisits: dict[int, tuple[float, float]] = field(default_factory=dict)  # By key: when next, and the wait before.
    wanted: list[Tile] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class _Question:
    watch: _Watch
    target: Candidate
    snapshot: Snapshot
    close_up: Tile  # The probe's tile,
    pixels: Array  # and what it holds.


@dataclass(frozen=True, eq=False)
class _Verdict:
    """DETR's or the probe's."""

    asked: _Question
    tile: Tile
    due_at: float
    found: Background[list[Proposal]]


def _points_in(camera: Camera, prediction: Prediction) -> Array:
    """The person in this camera's world. Without a calibration, each person has a world of their own."""
    placed = prediction.cameras[camera.name]
    if placed is camera:
        return prediction.points
    return transforms.apply(invert(camera.T_camera_world) @ placed.T_camera_world, prediction.points)


def _meshes(camera: Camera, known: Sequence[Prediction]) -> dict[int, Array]:
    """By key, the meshes whose place in this image is known. That of a mesh which one other camera sees is not."""
    return {
        own.key: _points_in(camera, own)
        for own in known
        if own.state in (State.FITTED, State.TENTATIVE) and camera.name in own.cameras
        if own.origin is None or camera.name in own.seen_by
    }


def mesh_boxes(camera: Camera, known: Sequence[Prediction]) -> dict[int, Box]:
    found = {key: boxes.box_of(camera, points) for key, points in _meshes(camera, known).items()}
    return {key: box for key, box in found.items() if boxes.area(box)}


def _snapshot(view: View, known: Sequence[Prediction]) -> Snapshot:
    depth = view.depth and replace(view.depth, pixels=view.depth.pixels.copy())  # The caller may use its buffer again.
    surrounded = [own.key for own in known if len(own.seen_by) > 2]
    return Snapshot(view.camera, view.stamp, view.image.thumbnail, mesh_boxes(view.camera, known), depth, surrounded)


class PersonSearch:
    def __init__(self, detector: Detector, encoder: CropEncoder, stills: bool, live: bool) -> None:
        """With `stills` there is no next frame, so every candidate is verified at once.

        A `live` search goes on without a verdict that is late, which would hold up the people whom we know.
        """
        self._detector = detector
        self._encoder = encoder
        self._stills = stills
        self._live = live
        self.reset()

    def reset(self) -> None:
        self._watches: dict[str, _Watch] = {}
        self._trials = Trials(self._encoder)
        self._clock = 0.0  # It advances by one period in each frame, so a dropped frame earns no extra work.
        self._tile_credit = 0.0
        self._sweep_credit = 0.0
        self._swept = 0
        self._verdict_credit = float(MOST_PEOPLE if self._stills else VERDICTS_AT_ONCE)
        self._slow = False  # Whether there is time for both detectors in each frame.
        self._waits = False  # Whether this frame waits for the detectors.
        self._scan: tuple[list[tuple[_Watch, Snapshot]], Background[list[list[Proposal]]]] | None = None
        self._verdict: _Verdict | None = None

    def search(self, views: Sequence[View], known: Sequence[Prediction]) -> list[CropObservation]:
        """Scans for boxes, and gives the crops of those in which the encoder sees a person."""
        period = min(period_of(views), 1)
        self._clock += period
        if self._verdict_credit < VERDICTS_AT_ONCE:
            self._verdict_credit += VERDICTS_PER_S * period
        self._collect_scan()
        tiles = [(view, tile) for view in views if self._begins(view) for tile in sweep(view.image.size)]
        self._slow = period > VERDICT_S or self._stills
        self._waits = bool(tiles) or self._slow
        self._start_scan(tiles or self._choose(views, known, period), known)
        if self._waits:
            self._collect_scan()
        if self._stills:  # There is no second try, so the verifier sees each whole image, and aims the encoder.
            for view in views:
                whole = Candidate(np.array([0.0, 0, *view.image.size]), np.inf, _snapshot(view, known), self._clock)
                self._watches[view.camera.name].candidates.all.append(whole)
            self.detect(views, known)
        return self._try_meshes(views, known)

    def detect(self, views: Sequence[View], known: Sequence[Prediction]) -> list[Detection]:
        """Verifies the boxes that are left once tracking has made what it can of the crops."""
        late = self._live and self._verdict is not None and not self._verdict.found.done
        if self._verdict and self._clock >= self._verdict.due_at + LATE_S * late:
            self._collect_verdict()
        # Once the cameras have given us somebody, a first frame no longer waits for verdicts on the rest.
        waits = self._slow or (self._waits and not any(own.origin is None for own in known))
        watched = []
        for view in views:
            watch = self._watches[view.camera.name]
            doubtful = [own for own in known if own.origin is not None and not (own.verified and own.published)]
            unverified = [own.key for own in doubtful if own.seen_by[0] == view.camera.name]
            if unverified or watch.candidates.need_attention(self._clock):
                now = _snapshot(view, known)
                watch.candidates.refresh(view, now, [key for key in unverified if key in now.meshes], self._clock)
                watched.append((view, watch, now))
        while self._verdict is None and self._verdict_credit >= 1 and self._start_verdict(watched):
            while waits and self._verdict:
                self._collect_verdict()
        return [own for view, watch, now in watched for own in watch.candidates.detections(view, now, self._clock)]

    def _begins(self, view: View) -> bool:
        """Whether the camera is new, or has come back after a fault."""
        watch = self._watches.get(view.camera.name)
        if watch and watch.scanner.size == view.image.size and self._clock - watch.seen_at < STALE_S + view.period:
            watch.seen_at = self._clock
            return False
        scanner = Scanner(view)
        candidates = Candidates(scanner, self._stills)
        self._watches[view.camera.name] = _Watch(scanner, candidates, self._clock, self._clock)
        return True

    def _choose(self, views: Sequence[View], known: Sequence[Prediction], period: float) -> list[tuple[View, Tile]]:
        """As many tiles as the period earns: for changes first, then for people who are wanted, then the sweep."""
        count, self._tile_credit = divmod(self._tile_credit + min(TILES_PER_S * period, 8) + 1e-3, 1)
        self._sweep_credit = min(self._sweep_credit + SWEPT_PER_S * period, 1)
        chosen: list[tuple[View, Tile]] = []
        for view in sorted(views, key=lambda view: self._watches[view.camera.name].compared_at):
            watch = self._watches[view.camera.name]
            self._revisit(view, watch, known)
            if len(chosen) < count and self._clock - watch.compared_at >= REST_S[0]:
                watch.compared_at = self._clock
                if tile := watch.scanner.changed(view, _snapshot(view, known).meshes.values(), self._clock):
                    chosen.append((view, tile))
        for view in views:
            wanted = self._watches[view.camera.name].wanted
            while wanted and len(chosen) < count:
                chosen.append((view, wanted.pop(0)))
        if self._sweep_credit >= 1 and len(chosen) < count:
            self._sweep_credit = 0
            self._swept += 1
            view = views[self._swept % len(views)]
            chosen.append((view, next(self._watches[view.camera.name].scanner.sweep)))
        return chosen

    def _revisit(self, view: View, watch: _Watch, known: Sequence[Prediction]) -> None:
        """Asks for the tiles in which this camera may find someone who is lost, or whom only one other camera sees."""
        name, revisits = view.camera.name, {}
        for own in (own for own in known if own.credible):
            lost_here = own.state is State.PREDICTED and name == own.seen_by[0]
            elsewhere = own.state is State.PREDICTED or (own.origin is not None and name not in own.seen_by)
            if not lost_here and not (elsewhere and own.cameras.get(name) is view.camera):
                continue
            due_at, wait = watch.revisits.get(own.key, (0, REVISIT_S[0] / 2))
            if self._clock >= due_at and not watch.wanted:
                watch.wanted = list(tiles_for(view, own))
                if lost_here and boxes.area(box := boxes.box_of(view.camera, own.points)):
                    # The verifier finds people whom the proposer misses.
                    watch.candidates.look_at(box, _snapshot(view, known), self._clock)
                wait = min(2 * wait, REVISIT_S[1])
                due_at = self._clock + wait
            revisits[own.key] = due_at, wait
        watch.revisits = revisits

    def _start_scan(self, tiles: Sequence[tuple[View, Tile]], known: Sequence[Prediction]) -> None:
        if not tiles:
            return
        views, own = zip(*tiles, strict=True)
        pixels = np.array(parallel_map(lambda view, tile: tile.cut(view.image, PROPOSER_PX), views, own))
        sources = {view: (self._watches[view.camera.name], _snapshot(view, known)) for view in set(views)}
        sizes = [view.image.size for view in views]
        scanning = Background(self._detector.propose, pixels, own, sizes, start=not self._waits)
        self._scan = [sources[view] for view in views], scanning

    def _collect_scan(self) -> None:
        if self._scan is None:
            return
        sources, scanning = self._scan
        self._scan = None
        with waiting_for_networks():
            results = scanning.result()
        for watch, snapshot in dict(sources).items():
            found = [own for (other, _), tile in zip(sources, results, strict=True) if other is watch for own in tile]
            for proposal in distinct(found)[:MOST_PEOPLE]:
                if not (snapshot.depth and is_flat(snapshot.depth, snapshot.camera.lens.size, proposal.box)):
                    watch.candidates.propose(proposal, snapshot, self._clock)

    def _try_meshes(self, views: Sequence[View], known: Sequence[Prediction]) -> list[CropObservation]:
        candidates = [(view, self._watches[view.camera.name].candidates.all) for view in views]
        observations = self._trials.step(candidates, self._clock, self._waits)
        return [
            observation
            for view in (views if observations else ())
            for observation in unexplained(
                [own for own in observations if own.camera is view.camera], list(_meshes(view.camera, known).values())
            )
        ]

    def _start_verdict(self, watched: Sequence[tuple[View, _Watch, Snapshot]]) -> bool:
        due = [(own, *row) for row in watched for own in row[1].candidates.to_verify(row[0], row[2], self._clock)]
        if not due:
            return False
        target, view, watch, now = max(due, key=lambda row: (row[0].person, row[0].logit is None, row[0].score))
        (tile, close_up), image = watch.candidates.tiles_for(target), view.image
        self._verdict_credit -= 1
        asked = _Question(watch, target, now, close_up, close_up.cut(image, PROBE_PX))
        target.kept_from_detr = target.slight and not target.person
        if target.kept_from_detr:
            target.first_opinion = -SUREST_LOGIT
            self._start_probe(asked)
        else:
            found = self._asking(self._detector.verify, tile.cut(image, VERIFIER_PX), tile, image.size)
            self._verdict = _Verdict(asked, tile, self._clock + VERDICT_S, found)
        return True

    def _start_probe(self, asked: _Question) -> None:
        size, taken = asked.snapshot.camera.lens.size, asked.watch.candidates.others(asked.target, asked.snapshot)
        found = self._asking(self._detector.probe, asked.pixels, asked.close_up, size, taken)
        self._verdict = _Verdict(asked, asked.close_up, self._clock + PROBE_S, found)

    def _asking(self, judge: Callable[..., list[Proposal]], *arguments: object) -> Background[list[Proposal]]:
        """A live verdict has a thread of its own, and leaves the workers to the frames."""
        found = Background(judge, *arguments, start=not self._live)
        if self._live:
            Thread(target=found.take_over, daemon=False).start()
        return found

    def _collect_verdict(self) -> None:
        """If DETR's leaves the target in doubt, the probe's follows, on the same image."""
        verdict, self._verdict = self._verdict, None
        assert verdict
        asked = verdict.asked
        candidates, target, then = asked.watch.candidates, asked.target, asked.snapshot
        with waiting_for_networks():
            found = verdict.found.result()
        if then.depth:
            found = [own for own in found if not is_flat(then.depth, then.camera.lens.size, own.box)]
        judge = candidates.judge_again if target.pending else candidates.judge
        judge(target, verdict.tile, found, then, self._clock)
        if target.pending and target in candidates.all:
            self._start_probe(asked)
