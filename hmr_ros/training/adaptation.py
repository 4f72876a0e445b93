"""Fine-tunes the networks on a user's rig. Pseudo-labels from all the cameras teach them to manage with fewer."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from hmr_ros.data.assets import WEIGHTS
from hmr_ros.data.errors import HmrError
from hmr_ros.data.settings import Settings
from hmr_ros.paff.model import Paff
from hmr_ros.paff.weights import TemporalWeights, Weights, read_card, write_card
from hmr_ros.pipeline.pipeline import Pipeline
from hmr_ros.recordings.recording import Recording
from hmr_ros.recordings.results import Table
from hmr_ros.training.evaluation import error_with_fewer_views
from hmr_ros.training.export import export_paff, export_temporal
from hmr_ros.training.labelled import Labelled, as_shards, scenes_of
from hmr_ros.training.parameters import Networks
from hmr_ros.training.sequences import fused_runs
from hmr_ros.training.shards import Dataset, Samples
from hmr_ros.training.temporal_evaluation import TemporalEvaluation
from hmr_ros.training.temporal_trainer import TemporalTrainer
from hmr_ros.training.trainer import Trainer

MOST_FRAMES, MOST_SCENES, MOST_TEMPORAL_FRAMES = 1800, 700, 600  # Of all the recordings together.
FEWEST_SCENES = 20
STEPS, RATE = 1200, 8e-4
VIEW_COUNTS = {1: 0.1, 2: 0.6, 3: 0.1, 4: 0.2}
BETTER = 0.99

Track = Callable[[Iterable[Any], int, str], Iterable[Any]]  # Shows the progress through so many items.


@dataclass(frozen=True)
class Verdict:
    """Errors in millimetres against the pseudo-labels, in the frames that were kept aside."""

    views: int
    before: float
    after: float
    temporal: bool = False  # Whether the fine-tuned t-HMMR did better too, and was kept.

    @property
    def better(self) -> bool:
        return self.after < BETTER * self.before


def _pseudo_labelled(recording: Recording, settings: Settings, frames: int, track: Track) -> Labelled:
    if recording.keypoints or len(recording.cameras) < 2:
        raise HmrError("`adapt` learns from the images of two calibrated cameras or more. Give such a recording.")
    pipeline = Pipeline(replace(settings, temporal="full", thorough=True))
    table = Table()
    for frame in pipeline.run(track(islice(recording, frames), min(frames, recording.frames), "Labelling")):
        table.add(replace(frame, bodies=tuple(body for body in frame.bodies if body.fitted and len(body.cameras) > 1)))
    return Labelled(recording, table.arrays("", pipeline.model.name), pipeline.model, "the pseudo-labels")


def _kept_aside(source: Labelled) -> set[int]:
    """The last fifth, since a frame's neighbours would give it away."""
    return {frame for frame in range(source.frames) if 5 * frame >= 4 * source.frames}


def _scenes(sources: Sequence[Labelled], track: Track) -> tuple[list[Samples], list[Samples]]:
    """To learn from, and to judge by."""
    parts: tuple[list[Samples], list[Samples]] = [], []
    stride = -(-sum(len(source.numbers) for source in sources) // MOST_SCENES) or 1
    for source in sources:
        wanted, aside = range(0, source.frames, stride), _kept_aside(source)
        for number, scene in track(scenes_of(source, wanted), int(np.isin(source.numbers, wanted).sum()), "Encoding"):
            if scene.views > 1:
                parts[number in aside].append(scene)
    if len(parts[0]) < FEWEST_SCENES or not parts[1]:
        raise HmrError(
            f"Two cameras see a person in only {sum(map(len, parts))} frames, or only for a moment. Record someone "
            "moving about in view for a minute."
        )
    return parts


def _tune_temporal(
    networks: Networks, sources: Sequence[Labelled], settings: Settings, steps: int, track: Track
) -> bool:
    """On what the new PaFF, in `settings.weights`, makes of fewer cameras."""
    folder, model, taught, judged = settings.weights, sources[0].model, [], []
    assert folder
    inflation = read_card(folder).inflation.tolist()
    for source in track(sources, len(sources), "Running with fewer cameras"):
        aside, cameras = _kept_aside(source), min(len(source.recording.cameras) - 1, 2)
        rest = [frame for frame in range(source.frames) if frame not in aside][: MOST_TEMPORAL_FRAMES // len(sources)]
        taught += fused_runs(source, cameras, settings, numbers=rest)
        judged += fused_runs(source, cameras, settings, numbers=sorted(aside))

    def error() -> float:
        export_temporal(networks, folder)
        write_card(folder, inflation)
        if not judged:
            return np.inf
        evaluation = TemporalEvaluation(model, TemporalWeights.load(folder), judged)
        row = evaluation.row(judged, evaluation.causal)
        return row["mpjpe_mm"] + row["acceleration_mm"]

    original, before = copy.deepcopy(networks.temporal), error()
    if not taught:
        return False
    trainer = TemporalTrainer(networks.temporal, model, taught, steps, RATE)
    for _ in track(range(steps), steps, "Fine-tuning t-HMMR"):
        trainer.step()
    if error() < before:
        return True
    networks.temporal = original
    error()
    return False


def adapt(recordings: Sequence[Recording], settings: Settings, folder: Path, steps: int, track: Track) -> Verdict:
    """Leaves whole weights in `folder` if they are better."""
    networks = Networks.load(settings.weights or WEIGHTS)
    sources = [_pseudo_labelled(one, settings, MOST_FRAMES // len(recordings), track) for one in recordings]
    (taught, judged), model = _scenes(sources, track), sources[0].model
    data = Dataset(model, as_shards(taught, "the pseudo-labels"))
    # The start network is left alone, since it would learn these poses by heart.
    trainer = Trainer(networks, 0, steps, RATE, VIEW_COUNTS)
    for _ in track(range(trainer.steps), trainer.steps, f"Fine-tuning PaFF on {trainer.device}"):
        trainer.step([data])
    export_paff(networks, folder)
    write_card(folder, read_card(settings.weights).inflation.tolist())
    views = min(max(scene.views for scene in judged) - 1, 2)
    before, after = (
        error_with_fewer_views(Paff(model, Weights.load(weights)), judged, views)
        for weights in (settings.weights, folder)
    )
    if (verdict := Verdict(views, before, after)).better:
        tuned = _tune_temporal(networks, sources, replace(settings, weights=folder), max(steps // 3, 1), track)
        networks.save(folder)
        return replace(verdict, temporal=tuned)
    return verdict
