"""`eval`."""

import json
from argparse import Namespace

from rich.console import Console
from rich.table import Table

from hmr_ros.body.files import load_body
from hmr_ros.cli.inputs import settings_of
from hmr_ros.cli.progress import tracked
from hmr_ros.data.errors import HmrError
from hmr_ros.inference.threads import one_blas_thread
from hmr_ros.paff.model import Paff
from hmr_ros.paff.weights import TemporalWeights, Weights
from hmr_ros.recordings.results import read_arrays
from hmr_ros.training.comparison import compare
from hmr_ros.training.evaluation import Evaluation, Row
from hmr_ros.training.labelled import Labelled, dataset_in
from hmr_ros.training.sequences import FILM, fused_runs, recordings_in, with_stills
from hmr_ros.training.temporal_evaluation import TemporalEvaluation

COLUMNS = {
    "mpjpe_mm": "MPJPE", "pa_mpjpe_mm": "PA-MPJPE", "pve_mm": "PVE", "world_mpjpe_mm": "World", "pck": "PCK",
    "auc": "AUC", "orientation_deg": "O Err", "translation_mm": "T Err", "jitter_mm": "Jitter",
    "acceleration_mm": "Accel", "lag_ms": "Lag ms", "cross_shot_pck": "Cross PCK", "coverage": "In 95%",
    "recall": "Recall",
}  # fmt: skip


def _rows(options: Namespace) -> dict[str, Row]:
    model = load_body(options.body_model)
    if options.reference:
        return {"result": compare(model, read_arrays(options.subject), read_arrays(options.reference))}
    evaluation: Evaluation | TemporalEvaluation
    if options.sequences:
        paths, settings, runs = recordings_in(options.subject)[: options.scenes], settings_of(options), []
        for path in tracked(paths, len(paths), "Running PaFF"):
            source = Labelled.load(path, model)
            for cameras in {len(source.recording.cameras), min(len(source.recording.cameras), 2), FILM}:
                own, stills = fused_runs(source, cameras, settings), options.ablations and cameras == FILM
                runs += [with_stills(run, source, settings) if stills else run for run in own]
        evaluation = TemporalEvaluation(model, TemporalWeights.load(options.weights), runs)
    else:
        data = dataset_in(options.subject, model)
        if data.model.name != model.name:
            raise HmrError("Rendered shards are of the open body. Leave --body-model out.")
        evaluation = Evaluation(Paff(model, Weights.load(options.weights)), data.shards, options.scenes)
    return dict(tracked(evaluation.rows(options.ablations), None, "Measuring"))


def evaluate(options: Namespace) -> None:
    with one_blas_thread():
        rows = {
            name: {key: round(float(value), 2) for key, value in row.items()} for name, row in _rows(options).items()
        }
    if options.json:
        print(json.dumps(rows, indent=2))
        return
    columns = [key for key in COLUMNS if any(key in row for row in rows.values())]
    table = Table("", *(COLUMNS[key] for key in columns), box=None, caption="Millimetres, degrees and percent.")
    for name, row in rows.items():
        table.add_row(name, *(f"{row[key]:.1f}" if key in row else "" for key in columns))
    Console(width=140).print(table)
