"""`run`, `demo` and `models`."""

import json
import os
import sys
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from hmr_ros.body.files import load_body
from hmr_ros.body.model import BodyModel
from hmr_ros.cli.progress import progress
from hmr_ros.data.assets import OPEN_BODY
from hmr_ros.data.bodies import Frame
from hmr_ros.data.errors import HmrError
from hmr_ros.data.settings import Settings
from hmr_ros.inference.downloads import cache_folder
from hmr_ros.pipeline.joined import Pipeline
from hmr_ros.recordings.demo import demo_folder
from hmr_ros.recordings.recording import RESULT_VIDEO, Recording
from hmr_ros.recordings.results import BODIES_FILE, SUMMARY_FILE, Table, staged
from hmr_ros.render.overlay import Mosaic, video_writer
from hmr_ros.vision.pretrained import pretrained_files

WORLD = "world"
SWITCH_S = 0.0005  # A worker that needs the interpreter for a moment should not wait the usual 5 ms.


def _write(
    frames: Iterable[Frame],
    recording: Recording,
    model: BodyModel,
    out: Path,
    overlay: bool,
    facts: Iterator[dict[str, Any]],
) -> None:
    """`facts` gives what else the summary says, once the frames are done."""
    table, started, faults, frame_id = Table(), time.perf_counter(), Counter[str](), WORLD
    with staged(out) as folder, ExitStack() as stack:
        bar = stack.enter_context(progress())
        if overlay:  # Decoding again costs less than holding the images that `full` smoothing waits on.
            writer = stack.enter_context(video_writer(folder / RESULT_VIDEO, recording.period))
            mosaic, views = Mosaic(model, recording.cameras), iter(recording)
        for frame in bar.track(frames, recording.frames or None, description="Recovering bodies"):
            table.add(frame)
            frame_id = WORLD if frame.calibrated else recording.cameras[0]
            faults.update(f"{report.name} was {report.fault}" for report in frame.cameras if report.fault)
            faults.update(["there were more people than --people"] * frame.crowded)
            if overlay:
                writer.write(mosaic.draw(next(views), frame))
        arrays = table.arrays(frame_id, model.name)
        np.savez(folder / BODIES_FILE, **arrays)  # type: ignore[arg-type]
        people = dict(Counter(arrays["id"].tolist()))
        summary = {"frames": table.frames, "people": people, "cameras": recording.cameras, "frame_id": frame_id}
        summary |= {"faults": faults, "wall_seconds": round(time.perf_counter() - started, 2), **next(facts)}
        (folder / SUMMARY_FILE).write_text(json.dumps(summary, indent=2) + "\n")
    for fault, times in faults.items():
        print(f"In {times} frames {fault}.")
    count = f"{len(people)} {'person' if len(people) == 1 else 'people'}"
    print(f"{count} in {table.frames} frames, in the frame `{frame_id}`: {out / BODIES_FILE}")
    if overlay:
        print(f"The overlay is {(out / RESULT_VIDEO).resolve()}")


def _run(recording: Recording, settings: Settings, out: Path, overlay: bool) -> None:
    cv2.setNumThreads(0)  # Crops are too small to split, and our own threads fill the cores.
    sys.setswitchinterval(SWITCH_S)
    pipeline = Pipeline(settings)

    def facts() -> Iterator[dict[str, Any]]:
        seconds = {stage: round(spent, 2) for stage, spent in pipeline.seconds.items()}
        yield {"device": pipeline.fusion.device, "weights": pipeline.fusion.card.digest, "seconds": seconds}

    if not recording.keypoints:
        pretrained_files()  # Any download comes before our own progress bar.
    _write(pipeline.run(recording), recording, pipeline.model, out, overlay, facts())


def run(options: Namespace) -> None:
    settings = Settings(**{item.name: getattr(options, item.name) for item in fields(Settings)})
    recording = Recording(
        *options.inputs,
        calibration=options.calibration,
        cameras=options.cameras,
        no_calibration=settings.no_calibration,
        rate=options.rate,
    )
    _run(recording, settings, options.out, options.overlay)


def demo(options: Namespace) -> None:
    if not options.ros:
        return _run(Recording(demo_folder()), Settings(temporal="full"), options.out, overlay=True)
    try:
        from hmr_ros.nodes.session import through_nodes
    except ImportError as error:
        if (ros_env := Path(sys.executable).with_name("ros-env")).exists() and "HMR_ROS_ENV" not in os.environ:
            os.execv(
                ros_env, [str(ros_env), sys.executable, "-m", "hmr_ros", "demo", "--ros", "--out", str(options.out)]
            )
        raise HmrError(
            f"--ros needs ROS 2 and our messages ({error}). Run `make demo`, or source the colcon install."
        ) from error
    pretrained_files()
    recording = Recording(folder := demo_folder())
    facts = iter([{"through": "the player, fusion and temporal nodes"}])
    _write(through_nodes(folder, recording.cameras), recording, load_body(), options.out, True, facts)


def models(options: Namespace) -> None:
    if options.body:
        print(OPEN_BODY)
        return
    pretrained_files(repair=True)
    if options.demo or (cache_folder() / "demo").exists():
        demo_folder(repair=True)
    print(f"The pretrained files are in {cache_folder()}")
