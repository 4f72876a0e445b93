"""Times one recording through the command line, from Python, and through the peer."""

import json
import os
import subprocess
import sys
import time
import venv
from itertools import islice
from pathlib import Path

import numpy as np
from footage import arrays_of, error_of

from hmr_ros import Pipeline, Recording, Settings
from hmr_ros.inference.downloads import cache_folder
from hmr_ros.inference.sessions import network_seconds

PEER = ("mediapipe==0.10.21", "aniposelib==0.8.0")
FIRST_BODY = """
import sys, hmr_ros
views = next(iter(hmr_ros.Recording(sys.argv[1], cameras=sys.argv[2:])))
hmr_ros.Pipeline().step(views)
"""
MOST_PIXELS = 1e9  # Held in memory.


def timed(*command, codes=(0,)):
    """Seconds and peak megabytes. It starts from a small shell, since a child inherits its parent's peak."""
    script = "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:], stdout=2); "
    script += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(code)"
    began = time.monotonic()
    done = subprocess.run([sys.executable, "-S", "-c", script, *map(str, command)], capture_output=True, text=True)
    if done.returncode not in codes:
        sys.exit(done.stderr)
    return time.monotonic() - began, int(done.stdout) / 1024


def hmr(*arguments, **options):
    return timed(sys.executable, "-m", "hmr_ros", *arguments, **options)


def command_line(folder, cameras, out, *options):
    _, megabytes = hmr("run", folder, "--cameras", ",".join(cameras), "--temporal", "causal", "--out", out, *options)
    summary, (start_up, _) = (
        json.loads((out / "summary.json").read_text()),
        timed(sys.executable, "-c", FIRST_BODY, folder, *cameras),
    )
    row = {"frames/s": summary["frames"] / summary["wall_seconds"], "start, s": start_up, "MB": megabytes}
    return row | error_of(dict(np.load(out / "bodies.npz")), folder)


def in_memory(folder, cameras):
    recording = Recording(folder, cameras=cameras)
    pixels = sum(np.prod(view.image.size) for view in next(iter(recording)))
    return list(islice(recording, int(MOST_PIXELS / pixels)))


def python(folder, cameras, **settings):
    """From decoded images: the rate of `run`, and the delay of `step`, both after the first frame."""
    frames, pipeline, delays = in_memory(folder, cameras), Pipeline(Settings(**settings)), []
    outside = []
    for views in frames:
        began, networks = time.monotonic(), network_seconds()
        pipeline.step(views)
        delays.append(time.monotonic() - began)
        outside.append(delays[-1] - (network_seconds() - networks))
    results = Pipeline(Settings(**settings)).run(frames)
    first, began = next(results), time.monotonic()
    results = [first, *results]
    rate, (median, worst) = (len(frames) - 1) / (time.monotonic() - began), 1000 * np.percentile(delays[1:], [50, 99])
    row = {"frames/s": rate, "delay, ms": median, "99%": worst, "outside the networks, ms": 1000 * np.mean(outside[1:])}
    return row | error_of(arrays_of(results), folder)


def peer(folder, cameras, out):
    interpreter = Path(os.environ.get("HMR_PEER_PYTHON") or cache_folder() / "peer/bin/python")
    if not interpreter.exists():
        venv.create(interpreter.parents[1], with_pip=True)
        subprocess.run([interpreter, "-I", "-m", "pip", "-q", "install", *PEER], check=True)
    script = Path(__file__).with_name("peer.py")
    _, megabytes = timed(interpreter, "-I", script, folder, ",".join(cameras), out / "peer.npz")
    arrays = dict(np.load(out / "peer.npz"))
    return {"frames/s": float(arrays["rate"]), "MB": megabytes} | error_of(arrays, folder)
