"""`synth`, `train` and `adapt`."""

import multiprocessing
import os
import shutil
from argparse import Namespace
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import TYPE_CHECKING

from hmr_ros.body.files import load_body
from hmr_ros.cli.inputs import recording_of, settings_of
from hmr_ros.cli.progress import progress, tracked
from hmr_ros.data.assets import WEIGHTS
from hmr_ros.data.errors import HmrError
from hmr_ros.data.settings import Settings
from hmr_ros.inference.threads import one_blas_thread
from hmr_ros.paff.model import Paff
from hmr_ros.paff.weights import FEEDBACK_FILE, START_FILE, Weights, read_card, write_card
from hmr_ros.recordings.recording import Recording
from hmr_ros.recordings.results import LABELS_FILE, staged
from hmr_ros.training import recipe
from hmr_ros.training.evaluation import Evaluation
from hmr_ros.training.labelled import Labelled, dataset_in
from hmr_ros.training.sequences import fused_runs, recordings_in, training_plan
from hmr_ros.vision.pretrained import pretrained_files

if TYPE_CHECKING:
    from hmr_ros.training.parameters import Networks

CHECKPOINT_FILE, CHECKPOINT_STEPS = "checkpoint.pt", 250


def synth(options: Namespace) -> None:
    from hmr_ros.training.synth import Sources, write_recording, write_shard

    sources = Sources(options.motions, options.garments, tuple(options.backgrounds or recipe.BACKGROUNDS), options.test)
    if options.recordings is None:
        count = options.shards or (recipe.TEST_SHARDS if options.test else recipe.TRAINING_SHARDS)
        kind, write, size, suffix = "shards", write_shard, options.scenes or recipe.SCENES_PER_SHARD, ".npz"
        pretrained_files()
    else:
        count = options.recordings or (recipe.TEST_RECORDINGS if options.test else recipe.TRAINING_RECORDINGS)
        kind, write, size, suffix = "recordings", write_recording, options.frames or recipe.FRAMES_PER_RECORDING, ""
    options.out.mkdir(parents=True, exist_ok=True)
    paths = [options.out / f"{number:05}{suffix}" for number in range(count)]
    os.environ.update(LP_NUM_THREADS="0", OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")  # A core for each job.
    pool = ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn"))
    try:
        jobs = [
            pool.submit(write, sources, number, size, path) for number, path in enumerate(paths) if not path.exists()
        ]
        for job in tracked(as_completed(jobs), len(jobs), f"Rendering {kind}"):
            job.result()
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"{count} {kind} are in {options.out}")


def _train_paff(networks: "Networks", options: Namespace, folder: Path) -> None:
    from hmr_ros.training.export import export_paff
    from hmr_ros.training.trainer import Trainer

    datasets = [dataset_in(path, load_body(options.body_model)) for path in options.data]
    kept_aside, datasets[0] = datasets[0].split()
    steps = options.start_steps or recipe.START_STEPS, options.steps or recipe.FEEDBACK_STEPS
    trainer = Trainer(
        networks, *steps, recipe.REFINING_RATE if options.refine else recipe.PEAK_RATE, recipe.VIEW_COUNTS
    )
    checkpoint = options.out / CHECKPOINT_FILE
    if checkpoint.exists():
        trainer.resume(checkpoint)
    with progress() as bar:
        task = bar.add_task(f"Training on {trainer.device}", total=trainer.steps, completed=trainer.done)
        while trainer.done < trainer.steps:
            error = trainer.step(datasets)
            bar.update(task, advance=1, description=f"Training on {trainer.device}, {1000 * error:4.0f} mm")
            if trainer.done % CHECKPOINT_STEPS == 0 or trainer.done == trainer.steps:
                trainer.save(checkpoint)
    if not any((path / LABELS_FILE).exists() for path in options.data):
        networks.feedback.level_weights.data *= recipe.RENDERED_TRUST
    export_paff(networks, folder)
    write_card(folder, [1])
    write_card(folder, Evaluation(Paff(kept_aside.model, Weights.load(folder)), kept_aside.shards).inflation())


def _train_temporal(networks: "Networks", recordings: Sequence[Path], options: Namespace, folder: Path) -> None:
    from hmr_ros.training.export import export_temporal
    from hmr_ros.training.temporal_network import TemporalNetwork
    from hmr_ros.training.temporal_trainer import TemporalTrainer

    model, settings, runs = load_body(options.body_model), Settings(options.body_model, folder), []
    for number, path in enumerate(tracked(recordings, len(recordings), "Running PaFF")):
        for cameras, stride in training_plan(number):
            runs += fused_runs(Labelled.load(path, model), cameras, settings, stride)
    if not runs:
        raise HmrError(f"PaFF follows nobody in {recordings[0].parent}. Train it for longer, or check the labels.")
    networks.temporal, steps = TemporalNetwork(), options.temporal_steps or recipe.TEMPORAL_STEPS
    trainer = TemporalTrainer(networks.temporal, model, runs, steps, recipe.TEMPORAL_RATE)
    for _ in tracked(range(steps), steps, "Training t-HMMR"):
        trainer.step()
    inflation = read_card(folder).inflation.tolist()
    export_temporal(networks, folder)
    write_card(folder, inflation)


def train(options: Namespace) -> None:
    from hmr_ros.training.parameters import Networks

    if not options.data and not options.recordings:
        raise HmrError("Give shards to train PaFF on, --recordings to train t-HMMR on, or both.")
    recordings = recordings_in(options.recordings) if options.recordings else []
    networks = Networks.load(base := options.weights or WEIGHTS)
    with staged(options.out) as folder, one_blas_thread():
        if options.data:
            if not options.refine:
                networks.forget_paff()
            _train_paff(networks, options, folder)
        else:
            for name in (START_FILE, FEEDBACK_FILE):
                shutil.copy(base / name, folder)
            write_card(folder, read_card(base).inflation.tolist())
        if recordings:
            _train_temporal(networks, recordings, options, folder)
        networks.save(folder)
    print(f"The weights are in {options.out}. Use them with --weights.")


def adapt(options: Namespace) -> None:
    from hmr_ros.training import adaptation

    recordings = [recording_of(options), *(Recording(path, rate=options.rate) for path in options.also)]
    pretrained_files()
    with staged(options.out) as folder, one_blas_thread():
        verdict = adaptation.adapt(recordings, settings_of(options), folder, options.steps or adaptation.STEPS, tracked)
        if not verdict.better:
            for path in folder.iterdir():
                path.unlink()
    print(
        f"With {verdict.views} of the cameras, the frames kept aside lie {verdict.after:.1f} mm from the "
        f"pseudo-labels. They lay {verdict.before:.1f} mm from them before."
    )
    if verdict.better:
        kept = "" if verdict.temporal else " t-HMMR did no better, and is as it was."
        print(f"The weights are in {options.out}. Use them with --weights.{kept}")
    else:
        print("That is no better, so no weights were written. Record for longer, with more kinds of movement.")
