"""Times hmr_ros, with the peer beside it, and prints Markdown tables.

    .venv/bin/ros-env python benchmarks/run.py [PART ...]

With no part: all but edges and gpu, in about fifteen minutes on two cores. The part `drivers` needs ROS.
It needs the `train` extra to render, and installs the peer into an environment of its own in the cache.
"""

import argparse
import shutil
import sys
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import footage
import interfaces
import numpy as np

from hmr_ros import HmrError, Pipeline, Recording, Settings
from hmr_ros.inference.downloads import cache_folder
from hmr_ros.inference.threads import own_the_process

FRAMES = 100
FORMATS = ("amass", "bvh", "trc", "csv", "bag")
# Cameras, people and size. Each differs from the first in one way.
CASES = [(4, 1, "720p"), (1, 1, "720p"), (2, 1, "720p"), (8, 1, "720p"), (4, 3, "720p"), (4, 6, "720p")]
CASES += [(4, 1, "480p"), (4, 1, "1080p"), (4, 1, "4K")]
COLUMNS = ["frames/s", "delay, ms", "99%", "answered, %", "start, s", "MB", "error, mm", "found, %"]
LIVE = ["answered, %", "delay, ms", "99%", "CPU, %"]


def table(title, rows, columns=COLUMNS):
    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}", flush=True)
    for name, row in rows:
        cells = [f"{row[key]:.{int(row[key] < 100 and row[key] % 1 > 0)}f}" if key in row else "" for key in columns]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def every_interface(label, folder, cameras, work):
    yield f"{label}: command line", interfaces.command_line(folder, cameras, work / "result")
    yield f"{label}: Python", interfaces.python(folder, cameras)
    if find_spec("rclpy"):
        from topics import through_nodes

        yield f"{label}: topics", through_nodes(folder, cameras)
    if len(cameras) > 1:
        yield f"{label}: the peer", interfaces.peer(folder, cameras, work)


def demo(work):
    def rows():
        for size in ("720p", "1080p"):
            folder = footage.demo(work, size, 3 * FRAMES)
            yield from every_interface(size, folder, cameras := Recording(folder).cameras, work)
        for options in (["--views", "2"], ["--thorough"], ["--temporal", "full"]):
            yield f"1080p: `{' '.join(options)}`", interfaces.command_line(folder, cameras, work / "result", *options)
        if find_spec("rclpy"):
            from topics import through_nodes

            yield "720p: topics, with markers", through_nodes(footage.demo(work, "720p", 3 * FRAMES), cameras, True)

    table("The demo", rows())


def scaling(work):
    def rows():
        for cameras, people, size in CASES:
            rig = 8 if (people, size) == (1, "720p") else cameras
            folder = footage.rendered(work, rig, people, size, FRAMES // 3 if size == "4K" else FRAMES)
            yield from every_interface(
                f"{cameras}, {people}, {size}", folder, Recording(folder).cameras[:cameras], work
            )

    table("Rendered: cameras, people, size", rows())


def thorough(work):
    def rows():
        for people in (1, 6):
            folder = footage.rendered(work, 4, people, "720p", FRAMES)
            yield people, interfaces.python(folder, Recording(folder).cameras, thorough=True)

    table("`thorough` from Python: people", rows(), ["frames/s", "delay, ms", "outside the networks, ms", "error, mm"])


def drivers(work):
    from rclpy.qos import qos_profile_sensor_data
    from topics import at_camera_rate, images_of, running

    from hmr_ros.nodes import messages

    def rows():
        folder = footage.rendered(work, 4, 1, "720p", FRAMES)
        cameras = Recording(folder).cameras
        walk = images_of(folder, cameras)
        room = [[messages.image(walk[0][0].header, own)] * 4 for own in footage.empty_room("720p")]
        for name, frames, rate, qos in (
            ("One person, reliable, 15 Hz", walk[::2], 15, 10),
            ("One person, reliable, 30 Hz", walk, 30, 10),
            ("One person, best effort, 30 Hz", walk, 30, qos_profile_sensor_data),
            ("An empty room, reliable, 30 Hz", room, 30, 10),
        ):
            with running(folder, cameras, frames[0], qos=qos) as (sender, nodes, _):
                yield name, at_camera_rate(sender, nodes, footage.there_and_back(frames, 150), rate)[1]

    table("Four raw 720p topics", rows(), LIVE)


def features(work):
    zones = work / "zones.yaml"
    zones.write_text("watch: {near: {centre: [0, 0], radius: 1, z: [0, 2]}, all: {min: [-2, -2, 0], max: [2, 2, 2]}}")
    options = {"none": {}, "`floor`": {"floor": 0.0}, "`zones`": {"zones": zones}, "`forecast`": {"forecast": 0.4}}
    options["`hands`"] = {"hands": True}
    crowds = {"one person, ms": 1, "six people, ms": 6}
    folders = {name: footage.rendered(work, 4, people, "720p", FRAMES) for name, people in crowds.items()}
    frames = {name: interfaces.in_memory(own, Recording(own).cameras)[:50] for name, own in folders.items()}

    def frame_ms(own, settings):
        results = Pipeline(Settings(**settings)).run(own)
        next(results)
        began = time.monotonic()
        count = len(list(results))
        return 1000 * (time.monotonic() - began) / count

    rows = ((label, {name: frame_ms(own, given) for name, own in frames.items()}) for label, given in options.items())
    table("A frame from Python, with the option", rows, list(crowds))


def tools(work):
    from hmr_ros.training.scenes import Studio

    clip, result = footage.rendered(work, 4, 1, "480p", FRAMES), work / "result"
    shutil.rmtree(result, ignore_errors=True)
    commands = {
        "run": ["run", clip, "--out", result],
        "run --overlay": ["run", clip, "--out", result, "--overlay"],
        "check": ["check", clip],
        "calibrate": ["calibrate", clip, "--out", result / "rig.toml"],
        **{f"export --format {kind}": ["export", result, "--format", kind] for kind in FORMATS},
        "view --save": ["view", result, "--save", result / "view.rrd"],
        "eval --reference": ["eval", result, "--reference", clip / "labels.npz"],
        "eval --sequences": ["eval", clip, "--sequences"],
    }

    def rows():
        for name, arguments in commands.items():
            yield f"`{name}`", dict(zip(("seconds", "MB"), interfaces.hmr(*arguments), strict=True))
        props, began = footage.props(), time.monotonic()
        studio = Studio(props)
        for _ in range(FRAMES):
            studio.scene(4)
        yield "`synth`'s rendering of as many scenes", {"seconds": time.monotonic() - began}

    table(f"{FRAMES} frames of four 480p cameras", rows(), ["seconds", "MB"])


def length(work):
    def rows():
        for frames in (3 * FRAMES, 30 * FRAMES):
            figures = interfaces.hmr("run", footage.demo(work, "480p", frames), "--out", work / "result")
            yield frames, dict(zip(("seconds", "MB"), figures, strict=True))

    table("`run` with `full` smoothing: frames of the demo at 480p", rows(), ["seconds", "MB"])


def adapt(work):
    figures = interfaces.hmr("adapt", footage.demo(work, "720p", 3 * FRAMES), "--out", work / "weights")
    table("The demo at 720p", [("`adapt`", dict(zip(("seconds", "MB"), figures, strict=True)))], ["seconds", "MB"])


def edges(work):
    from edges import FPS, across_links

    folder = footage.rendered(work, 8, 1, "720p", FRAMES)
    cameras = Recording(folder).cameras[:4]
    rows = across_links(folder, cameras)
    stride = footage.RATE // FPS
    frames = interfaces.in_memory(folder, cameras)[::stride]
    arrays = footage.arrays_of(Pipeline().run([replace(view, period=1 / FPS) for view in views] for views in frames))
    arrays |= {"frame": stride * arrays["frame"], "asked": slice(None, None, stride)}
    rows["one process"] = footage.error_of(arrays, folder)
    table(f"Four 720p edges at {FPS} Hz", rows.items(), list(rows["sound"]))


def gpu(work):
    """Tracking feeds on its own crops, so the devices are compared on stills, where both start from the same."""
    folder = footage.demo(work, "1080p", 3 * FRAMES)
    cameras = Recording(folder).cameras
    stills, settings = interfaces.in_memory(folder, cameras)[:50:10], Settings(stills=True, thorough=True)

    def joints(device):
        return np.array([frame.bodies[0].joints for frame in Pipeline(replace(settings, device=device)).run(stills)])

    def rows():
        for device in ("cpu", "cuda", "tensorrt", "torch"):
            try:
                apart = 1000 * np.linalg.norm(joints(device) - joints("cpu"), axis=-1).mean()
                yield device, interfaces.python(folder, cameras, device=device) | {"from the CPU's, mm": apart}
            except (HmrError, ModuleNotFoundError) as error:
                print(f"No {device}: {error}", file=sys.stderr)

    table("Four 1080p views from memory", rows(), ["frames/s", "delay, ms", "99%", "error, mm", "from the CPU's, mm"])


def main():
    parts = {
        part.__name__: part for part in (demo, scaling, thorough, drivers, features, tools, length, adapt, edges, gpu)
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--work", type=Path, default=cache_folder() / "benchmarks", help="For the recordings.")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no part {', '.join(unknown)}")
    own_the_process()
    for name in options.parts or [name for name in parts if name not in ("edges", "gpu")]:
        parts[name](options.work)


if __name__ == "__main__":
    main()
