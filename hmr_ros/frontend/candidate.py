"""One box that may be a person, and what has been said of it so far."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from hmr_ros.data.views import Depth
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.vision import boxes, relief
from hmr_ros.vision.boxes import Box
from hmr_ros.vision.detector import Proposal

STALE_S = 0.4  # A box whose pixels have changed stands for this long without being detected again.
WEAK = 0.5  # A score of the proposer.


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
    first_opinion: float | None = None  # DETR's logit, while the probe's is awaited.
    probe_only: bool = False  # Whether its verdict is the probe's, since DETR saw nobody,
    kept_from_detr: bool = False  # or was not even asked.
    fit_tried_at: float = -np.inf
    fit_wait_s: float = STALE_S
    novel: bool = False

    @property
    def person(self) -> bool:
        return self.logit is not None and self.logit > 0

    @property
    def pending(self) -> bool:
        return self.first_opinion is not None

    @property
    def slight(self) -> bool:
        """A weak, low box is a thing or someone on the floor, and DETR would refuse either."""
        return self.score < WEAK and not boxes.is_tall(self.box)

    @property
    def may_fit(self) -> bool:
        """Whether it has no mesh, and has not been refused."""
        return not self.key and (self.logit is None or self.person)

    def takes_turn_to_fit(self, clock: float) -> bool:
        """A box that may be a person is tried when it is detected anew. A still person is tried ever more rarely."""
        if not self.may_fit:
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

    def renewed(self, box: Box, score: float, snapshot: Snapshot, clock: float) -> None:
        """Someone who comes in at the image's edge starts as a slight box, and is shown to DETR once it has grown."""
        self.moved_to(box, snapshot, clock)
        self.score = max(self.score, score)
        if self.kept_from_detr and not (self.slight or self.pending):
            self.logit = self.logit if self.person else None
            self.verified_in, self.kept_from_detr = None, False

    def found_as(self, result: Proposal, snapshot: Snapshot, clock: float) -> None:
        """A mesh keeps its own box. So does a person of whom a tile's edge has left less, for a moment."""
        if not self.key:
            whole = not result.cut_off or boxes.area(result.box) > boxes.area(self.box)
            whole |= snapshot.stamp - self.detected_in.stamp > 2 * STALE_S
            self.moved_to(result.box if whole else self.box, snapshot if whole else self.detected_in, clock)

    def judged(self, logit: float, snapshot: Snapshot, clock: float) -> None:
        if logit > 0 and not self.person:
            self.fit_tried_at = -np.inf  # The verifier's box may aim the encoder better than the proposer's did.
        # The verifier repeats its errors, so verdicts are averaged and not added.
        self.logit = logit if self.logit is None else (logit + max(self.logit, 0)) / 2
        self.verified_in = snapshot
        self.verified_at = clock
        self.probe_only = self.first_opinion is not None and self.first_opinion <= 0
        self.first_opinion = None
