"""`run`, `demo` and `models`."""

import json
import os
import signal
import sys
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from hmr_ros.body.files import load_body
from hmr_ros.body.model import BodyModel
from hmr_ros.cameras.coverage import Coverage
from hmr_ros.cli.inputs import recording_of, settings_of, zones_for
from hmr_ros.cli.progress import tracked
from hmr_ros.data.assets import OPEN_BODY
from hmr_ros.data.bodies import Frame
from hmr_ros.data.errors import HmrError
from hmr_ros.data.settings import Settings
from hmr_ros.inference.downloads import cache_folder
from hmr_ros.inference.threads import own_the_process
from hmr_ros.pipeline.pipeline import Pipeline
from hmr_ros.recordings.demo import demo_folder
from hmr_ros.recordings.recording import RESULT_VIDEO, Recording
from hmr_ros.recordings.results import BODIES_FILE, SUMMARY_FILE, Table, set_aside, staged
from hmr_ros.render.overlay import Mosaic, video_writer
from hmr_ros.vision.pretrained import hand_file, load_verifiers, pretrained_files, pretrained_sessions

WRONG_S = 4.0  # `run` gives up on a wrong rig after this long. One wrong camera of several is set aside sooner.
BATCH = 16  # Frames.

_Item = TypeVar("_Item")


class _Job:
    """Writes a recording's result. The first Ctrl-C ends the input, and keeps the frames so far."""

    def __init__(self, recording: Recording, model: BodyModel, out: Path, overlay: bool) -> None:
        self._recording, self._model, self._out, self._overlay = recording, model, out, overlay
        self._interrupted = False

    def taken(self, items: Iterable[_Item]) -> Iterator[_Item]:
        return takewhile(lambda _: not self._interrupted, tracked(items, self._recording.frames, "Recovering bodies"))

    def _interrupt(self, *_: object) -> None:
        self._interrupted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def _drawn(self, frames: Iterable[Frame], path: Path) -> Iterator[Frame]:
        """Decoding again costs less than holding the images that `full` smoothing waits on."""
        frames, recording = list(frames), self._recording
        with video_writer(path, recording.period) as writer:
            mosaic = Mosaic(self._model, recording.cameras)
            for frame, views in tracked(zip(frames, recording, strict=False), len(frames), "Drawing the overlay"):
                if self._interrupted:
                    break
                writer.write(mosaic.draw(views, frame))
        return iter(frames)

    def write(self, frames: Iterable[Frame], facts: Callable[[], dict[str, Any]]) -> None:
        """`facts` gives what else the summary says, once the frames are done."""
        table, started, faults, recording = (
            Table(self._recording.cameras),
            time.perf_counter(),
            Counter[str](),
            self._recording,
        )
        frame_id, breaks = recording.frame_id, 0
        with staged(self._out) as folder, ExitStack() as stack:
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, self._interrupt))
            for frame in self._drawn(frames, folder / RESULT_VIDEO) if self._overlay else frames:
                table.add(frame)
                frame_id, breaks = frame_id if frame.calibrated else recording.cameras[0], frame.shot
                faults.update(f"{report.name} was {report.fault}" for report in frame.cameras if report.fault)
                faults.update({report.doubt.rstrip(".") for report in frame.cameras if report.doubt})
                faults.update(["the calibration was wrong. Run `hmr-ros check`"] * bool(frame.rig_fault))
                faults.update(["there were more people than --people"] * frame.crowded)
            interrupted = self._interrupted  # A later Ctrl-C finds the result whole.
            if interrupted and not table.frames:
                raise KeyboardInterrupt
            arrays = table.arrays(frame_id, self._model.name)
            np.savez(folder / BODIES_FILE, **arrays)  # type: ignore[arg-type]
            people = dict(Counter(arrays["id"].tolist()))
            summary = {"frames": table.frames, "people": people, "cameras": recording.cameras, "frame_id": frame_id}
            summary |= {
                "shots": breaks + 1,
                "faults": faults,
                "interrupted": interrupted,
                "source": recording.source,
            }
            summary |= {"wall_seconds": round(time.perf_counter() - started, 2), **facts()}
            (folder / SUMMARY_FILE).write_text(json.dumps(summary, indent=2) + "\n")
            out = set_aside(folder, self._out) if interrupted else self._out
        for fault, times in faults.items():
            print(f"In {times} frames {fault}.")
        count = f"{len(people)} {'person' if len(people) == 1 else 'people'}"
        print(f"{count} in {table.frames} frames, in the frame `{frame_id}`: {out / BODIES_FILE}")
        if interrupted:
            earlier = "" if out == self._out else f", and so is the earlier result in {self._out}"
            print(f"Stopped early. The frames so far are kept{earlier}.")
            raise KeyboardInterrupt
        if self._overlay:
            print(f"The overlay is {(self._out / RESULT_VIDEO).resolve()}")


def _on_a_sound_rig(frames: Iterable[Frame], recording: Recording, settings: Settings) -> Iterator[Frame]:
    """Fails if the rig is wrong in most of the frames with people. A camera that is bumped late loses no result."""
    balance, fault = 0, ""
    for frame in frames:
        balance += 1 if frame.rig_fault else -bool(frame.bodies)
        fault = frame.rig_fault or fault
        if balance * recording.period > WRONG_S:
            break
        yield frame
    if balance > 0:
        from hmr_ros.cli.checking import explained

        raise explained(recording, settings, fault)


def _run(recording: Recording, settings: Settings, out: Path, overlay: bool) -> None:
    if recording.keypoints and len(recording.cameras) < 2:
        raise HmrError("Keypoints alone need two calibrated cameras or more. For less, run on the videos.")
    zones_for(recording, settings)
    views = iter(recording)  # The first frames are decoded while the networks load.
    if not recording.keypoints:
        pretrained_files()  # Any download comes before our own progress bar.
        if settings.hands:
            hand_file()
    pipeline = Pipeline(settings)

    def facts() -> dict[str, Any]:
        seconds = {stage: round(spent, 2) for stage, spent in pipeline.timer.seconds.items()}
        inside = pipeline.timer.in_networks["fusion"] + pipeline.timer.in_networks["temporal"]
        outside = pipeline.timer.seconds["fusion"] + pipeline.timer.seconds["temporal"] - inside
        networks = {"inside": round(inside, 2), "outside": round(outside, 2)}
        device = "cpu" if recording.keypoints else pretrained_sessions(settings.device)[0].device
        return {"device": device, "weights": pipeline.card.digest, "seconds": seconds, "network_seconds": networks}

    job = _Job(recording, pipeline.model, out, overlay)
    frames = map(Coverage(recording.cameras).step, pipeline.run(job.taken(views), BATCH))
    job.write(_on_a_sound_rig(frames, recording, settings), facts)


def run(options: Namespace) -> None:
    _run(recording_of(options, options.no_calibration), settings_of(options), options.out, options.overlay)


def demo(options: Namespace) -> None:
    own_the_process()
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
    job = _Job(recording, load_body(), options.out, overlay=True)
    job.write(job.taken(through_nodes(folder, recording.cameras)), lambda: {"through": "the three nodes"})


def models(options: Namespace) -> None:
    if options.body:
        print(OPEN_BODY)
        return
    pretrained_files(repair=True)
    hand_file(repair=True)
    load_verifiers("cpu")  # That optimises them for this machine.
    if options.demo or (cache_folder() / "demo").exists():
        demo_folder(repair=True)
    print(f"The pretrained files are in {cache_folder()}")
