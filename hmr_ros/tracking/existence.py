"""The probability that a track is a person. It alone decides who is published."""

from dataclasses import dataclass

import numpy as np

from hmr_ros.tracking.config import TrackingConfig
from hmr_ros.vision.boxes import Detection


@dataclass
class Existence:
    """Each term is a log of odds. Errors last from frame to frame, so more frames of the same add nothing."""

    fit: float = 0  # From how well the mesh fits.
    verdict: float | None = None  # From the verifier, or from views that agree, which no picture or thing can give.
    novel: bool = False  # Whether it has moved, or come since the cameras began.
    least_verdict: float = -np.inf  # It is raised by a mesh that has moved and fitted well.
    empty_views: float = 0  # How many other cameras have its place in view and find nobody there.
    proof: float = 0  # From 0 to 1, by how surely and for how long it was seen. It is the share of `hold_s` earned.

    def add_fit(self, confidence: float, views: int, config: TrackingConfig) -> None:
        odds = np.clip(confidence, 1e-3, 1 - 1e-3) / np.clip(1 - confidence, 1e-3, 1)
        self.fit = float(np.clip(np.log(odds) - config.fit_offset, -config.poorest_fit, config.best_fit))
        if self.novel and self.fit > 0:  # The verifier misses people in odd postures.
            self.least_verdict = config.poorest_fit
        if views > 1:
            self.verdict = max(self.verdict or 0, config.stereo_logit + self.fit)
            self.novel |= self.fit > 0

    def add_no_mesh(self, detections: list[Detection], config: TrackingConfig) -> None:
        """That no mesh fits says little of legs alone, of someone on the floor, or of a proven person."""
        excused = self.proof == 1 or any(own.low or own.cut_sides[1] for own in detections)
        self.fit = -config.poorest_fit if excused else -config.no_mesh_logit

    def add_detections(self, detections: list[Detection]) -> None:
        """What two cameras detect in one place counts as no picture, also once only one of them does."""
        self.novel |= any(own.novel for own in detections) or len({own.camera.name for own in detections}) > 1
        self.verdict = max(own.logit for own in detections)

    def add_time(self, seconds: float, config: TrackingConfig) -> None:
        probability = self.probability(config)
        if probability > 0.5:
            self.proof = 1 if probability > config.certain else min(self.proof + seconds / config.proving_s, 1)

    def inherit(self, older: "Existence") -> None:
        self.novel |= older.novel
        self.proof = max(self.proof, older.proof)
        if older.verdict is not None:
            self.verdict = max(older.verdict, self.verdict if self.verdict is not None else -np.inf)

    @property
    def seen_logit(self) -> float:
        """What the cameras that see it say, without those that do not."""
        return self.fit + max(self.verdict or 0, self.least_verdict)

    def probability(self, config: TrackingConfig) -> float:
        # Furniture hides people, so an empty view says little of someone who is known to be no picture.
        against = self.empty_views * (config.hidden_logit if self.novel else config.picture_logit)
        return float(1 / (1 + np.exp(against - min(self.seen_logit, config.surest_logit))))
