"""`synth`, `train` and `eval`."""

import json
import multiprocessing
import os
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from rich.console import Console
from rich.table import Table

from hmr_ros.body.files import load_body
from hmr_ros.cli.progress import progress
from hmr_ros.data.errors import HmrError
from hmr_ros.inference.threads import one_blas_thread
from hmr_ros.paff.fusion import Paff
from hmr_ros.paff.weights import Weights, write_card
from hmr_ros.recordings.results import read_arrays, staged
from hmr_ros.training import recipe
from hmr_ros.training.comparison import compare
from hmr_ros.training.evaluation import Evaluation
from hmr_ros.training.labelled import LABELS_FILE, labelled_shards
from hmr_ros.training.shards import Dataset, load_shards
from hmr_ros.vision.pretrained import pretrained_files

CHECKPOINT_FILE, CHECKPOINT_STEPS = "checkpoint.pt", 250
COLUMNS = {
    "mpjpe_mm": "MPJPE", "pa_mpjpe_mm": "PA-MPJPE", "pve_mm": "PVE", "world_mpjpe_mm": "World", "pck": "PCK",
    "auc": "AUC", "orientation_deg": "O Err", "translation_mm": "T Err", "coverage": "In 95%", "recall": "Recall",
}  # fmt: skip


def synth(options: Namespace) -> None:
    from hmr_ros.training.synth import Sources, write_shard

    sources = Sources(options.motions, options.garments, tuple(options.backgrounds or recipe.BACKGROUNDS), options.test)
    count = options.shards or (recipe.TEST_SHARDS if options.test else recipe.TRAINING_SHARDS)
    options.out.mkdir(parents=True, exist_ok=True)
    missing = [number for number in range(count) if not (options.out / f"{number:05}.npz").exists()]
    pretrained_files()
    os.environ.update(LP_NUM_THREADS="0", OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")  # A core for each job.
    pool = ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn"))
    try:
        scenes = options.scenes or recipe.SCENES_PER_SHARD
        jobs = [
            pool.submit(write_shard, sources, number, scenes, options.out / f"{number:05}.npz") for number in missing
        ]
        with progress() as bar:
            for job in bar.track(as_completed(jobs), len(jobs), description="Rendering shards"):
                job.result()
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"{count} shards are in {options.out}")


def _dataset(folder: Path, body_model: Path | None) -> Dataset:
    if (folder / LABELS_FILE).exists():
        return Dataset(load_body(body_model), labelled_shards(folder, load_body(body_model)))
    return Dataset(load_body(), load_shards(folder))


def train(options: Namespace) -> None:
    from hmr_ros.training.export import export
    from hmr_ros.training.trainer import Trainer

    datasets = [_dataset(folder, options.body_model) for folder in options.data]
    kept_aside, datasets[0] = datasets[0].split()
    steps = options.start_steps or recipe.START_STEPS, options.steps or recipe.FEEDBACK_STEPS
    trainer, checkpoint = Trainer(*steps), options.out / CHECKPOINT_FILE
    with staged(options.out) as folder, one_blas_thread():
        if checkpoint.exists():
            trainer.resume(checkpoint)
        with progress() as bar:
            task = bar.add_task(f"Training on {trainer.device}", total=trainer.steps, completed=trainer.done)
            while trainer.done < trainer.steps:
                error = trainer.step(datasets)
                bar.update(task, advance=1, description=f"Training on {trainer.device}, {1000 * error:4.0f} mm")
                if trainer.done % CHECKPOINT_STEPS == 0 or trainer.done == trainer.steps:
                    trainer.save(checkpoint)
        export(trainer.start, trainer.feedback, folder, not any((path / LABELS_FILE).exists() for path in options.data))
        write_card(folder, [1])
        write_card(folder, Evaluation(Paff(kept_aside.model, Weights.load(folder)), kept_aside.shards).inflation())
    print(f"The weights are in {options.out}. Use them with --weights.")


def evaluate(options: Namespace) -> None:
    if options.reference:
        rows = {
            "result": compare(
                load_body(options.body_model), read_arrays(options.subject), read_arrays(options.reference)
            )
        }
    else:
        data = _dataset(options.subject, options.body_model)
        if data.model.name != load_body(options.body_model).name:
            raise HmrError("Rendered shards are of the open body. Leave --body-model out.")
        evaluation = Evaluation(Paff(data.model, Weights.load(options.weights)), data.shards, options.scenes)
        with progress() as bar, one_blas_thread():
            rows = dict(bar.track(evaluation.rows(options.ablations), description="Measuring"))
    if options.json:
        print(
            json.dumps(
                {name: {key: round(float(value), 2) for key, value in row.items()} for name, row in rows.items()},
                indent=2,
            )
        )
        return
    columns = [key for key in COLUMNS if any(key in row for row in rows.values())]
    table = Table("", *(COLUMNS[key] for key in columns), box=None, caption="Millimetres, degrees and percent.")
    for name, row in rows.items():
        table.add_row(name, *(f"{row[key]:.1f}" if key in row else "" for key in columns))
    Console(width=120).print(table)
