"""Measures smoothing on runs: t-HMMR beside a One Euro filter, and the paper's comparison of objectives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hmr_ros.body.landmarks import COCO, sampled_points
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.data.bodies import Body
from hmr_ros.geometry import Array
from hmr_ros.paff.weights import TemporalWeights
from hmr_ros.temporal.causal import CausalSmoother
from hmr_ros.temporal.objective import Weighting
from hmr_ros.temporal.offline import smooth_offline
from hmr_ros.training import metrics
from hmr_ros.training.evaluation import Row
from hmr_ros.training.sequences import FILM, Run, beside

WHOLE = Weighting()
OPTIMISER = replace(WHOLE, learned=0, joints=1 / 0.7**2, angles=1 / 5.0**2)  # As tuned with no t-HMMR beside it.
ALONE = replace(WHOLE, learned=1e8, evidence=0, joints=0, angles=0, drift=0)
UNSMOOTHED = replace(OPTIMISER, joints=0, angles=0, drift=0)
OBJECTIVES = {
    "tracked, with no smoothness": UNSMOOTHED,
    "single-shot": replace(OPTIMISER, across_cuts=False),
    "multi-shot": OPTIMISER,
    "multi-shot, joints' smoothness alone": replace(OPTIMISER, angles=0, drift=0),
    "multi-shot, parameters' smoothness alone": replace(OPTIMISER, joints=0),
    "multi-shot with t-HMMR": WHOLE,
}
CUTOFFS_HZ, SPEED_GAINS = np.geomspace(0.3, 12, 12), np.r_[0, np.geomspace(1, 100, 8)]
SPEED_CUTOFF_HZ = 1.0


def one_euro(points: Array, stamps: Array, cutoff_hz: Array, speed_gain: Array) -> Array:
    """Casiez et al.'s filter (2012) of points (N, P, 3), for settings (..., 1, 1). Gives (N, ..., P, 3)."""
    filtered, speed = [points[0] + 0 * (cutoff_hz + speed_gain)], np.zeros(3)
    for new, span in zip(points[1:], np.diff(stamps), strict=True):
        speed = speed + ((new - filtered[-1]) / span - speed) / (1 + 1 / (2 * np.pi * SPEED_CUTOFF_HZ * span))
        cutoff = cutoff_hz + speed_gain * np.linalg.norm(speed, axis=-1, keepdims=True)
        filtered.append(filtered[-1] + (new - filtered[-1]) / (1 + 1 / (2 * np.pi * cutoff * span)))
    return np.array(filtered)


class TemporalEvaluation:
    def __init__(self, model: BodyModel, weights: TemporalWeights, runs: Sequence[Run]) -> None:
        self._model, self._weights, self._runs = model, weights, runs

    def causal(self, run: Run, weighting: Weighting = WHOLE, lag: int = 0) -> list[Body]:
        smoothing = CausalSmoother(self._model, self._weights, lag, weighting)
        return [out.bodies[0] for frame in run.frames if (out := smoothing.step(frame))]

    def full(self, run: Run, weighting: Weighting = WHOLE) -> list[Body]:
        return [frame.bodies[0] for frame in smooth_offline(self._model, self._weights, run.frames, weighting)]

    def single_frame(self, run: Run) -> list[Body]:
        """Where a frame alone shows nobody, the tracked body stands in."""
        bodies = self.full(run, UNSMOOTHED)
        for index, still in run.stills.items():
            (bodies[index],) = self.full(replace(run, frames=[still]), UNSMOOTHED)
        return bodies

    def _joint_row(self, runs: Sequence[Run], found: Sequence[Array]) -> Row:
        truths = [self._model.posed(run.truth).joints for run in runs]
        stamps = [np.array([frame.stamp for frame in run.frames]) for run in runs]
        joints, truth = np.concatenate(found), np.concatenate(truths)
        row = metrics.point_metrics(joints, truth, joints[:, 0], truth[:, 0])
        kept = {name: row[name] for name in ("mpjpe_mm", "pa_mpjpe_mm", "world_mpjpe_mm")}
        return kept | metrics.motion_metrics(found, truths, stamps)

    def row(self, runs: Sequence[Run], method: Callable[[Run], list[Body]]) -> Row:
        bodies = [method(run) for run in runs]
        found = [np.array([body.joints for body in own]) for own in bodies]
        errors = np.concatenate(found) - np.concatenate([self._model.posed(run.truth).joints for run in runs])
        covariance = np.array([body.covariance for own in bodies for body in own])
        return self._joint_row(runs, found) | {"coverage": metrics.coverage(errors, covariance)}

    def _one_euro_row(self, runs: Sequence[Run], jitter_mm: float) -> Row:
        """Tuned on these very runs: the least error among the settings that shake no more."""
        settings = [grid.reshape(-1, 1, 1) for grid in np.meshgrid(CUTOFFS_HZ, SPEED_GAINS)]
        found = [
            one_euro(np.array([f.bodies[0].joints for f in r.frames]), np.array([f.stamp for f in r.frames]), *settings)
            for r in runs
        ]
        rows = [self._joint_row(runs, [own[:, index] for own in found]) for index in range(len(settings[0]))]
        return min(rows, key=lambda row: (max(row["jitter_mm"], jitter_mm), row["mpjpe_mm"]))

    def film_row(self, runs: Sequence[Run], method: Callable[[Run], list[Body]]) -> Row:
        """Cross-shot PCK, and PA-MPJPE in the two frames on each side of a cut."""
        keypoints, hits, errors = sampled_points(self._model)[: len(COCO)], [], []
        for run in runs:
            poses = Pose.stack([self._model.pose_of(body) for body in method(run)])
            found, truth = (self._model.posed(own).joints for own in (poses, run.truth))
            aligned = metrics.distances(metrics.procrustes(found, truth), truth).mean(1)
            shots, stamps = np.array([(frame.shot, frame.stamp) for frame in run.frames]).T
            for cut in np.flatnonzero((np.diff(shots) > 0) & (np.diff(stamps) < 1.5 * np.median(np.diff(stamps)))):
                errors += aligned[beside(int(cut))].tolist()
                here, there = poses[[cut, cut + 1]], poses[[cut + 1, cut]]
                crossed = replace(here, angles=there.angles, betas=there.betas)
                both = (keypoints.positions(self._model.posed(own)) for own in (crossed, run.truth[[cut, cut + 1]]))
                hits.append(metrics.image_pck(*both))
        return {"cross_shot_pck": float(np.mean(hits)), "pa_mpjpe_mm": 1000 * float(np.mean(errors))} if hits else {}

    def rows(self, ablations: bool) -> Iterator[tuple[str, Row]]:
        for cameras in sorted({run.cameras for run in self._runs} - {FILM}, reverse=True):
            runs, label = [run for run in self._runs if run.cameras == cameras], f"{cameras} views"
            yield f"{label}: off", self.row(runs, lambda run: [frame.bodies[0] for frame in run.frames])
            yield f"{label}: causal", self.row(runs, self.causal)
            yield f"{label}: full", self.row(runs, self.full)
            if ablations:
                yield f"{label}: causal, t-HMMR alone", (alone := self.row(runs, partial(self.causal, weighting=ALONE)))
                yield f"{label}: One Euro, as steady", self._one_euro_row(runs, alone["jitter_mm"])
                yield f"{label}: causal, no t-HMMR", self.row(runs, partial(self.causal, weighting=OPTIMISER))
                yield f"{label}: full, no t-HMMR", self.row(runs, partial(self.full, weighting=OPTIMISER))
        if films := [run for run in self._runs if run.cameras == FILM and run.frames[0].shot != run.frames[-1].shot]:
            yield "film: off", self.film_row(films, lambda run: [frame.bodies[0] for frame in run.frames])
            if ablations:
                yield "film: single-frame", self.film_row(films, self.single_frame)
            for name, weighting in OBJECTIVES.items() if ablations else [("full", WHOLE)]:
                yield f"film: {name}", self.film_row(films, partial(self.full, weighting=weighting))
