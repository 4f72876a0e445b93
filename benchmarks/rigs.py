"""Measures `check`, `calibrate` and `adapt` on rendered rigs, in motions and clothes that training never saw.

    .venv/bin/python benchmarks/rigs.py cmu/ makehuman/ [check] [calibrate] [sigmas] [adapt]

The two folders are those of docs/training.md.
"""

import argparse
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import interfaces
import numpy as np
from footage import arrays_of
from run import table

from hmr_ros import HmrError, Pipeline, Recording, Settings, load_rig
from hmr_ros.body.files import load_body
from hmr_ros.calibration import calibrating, checking
from hmr_ros.calibration.collecting import collect
from hmr_ros.calibration.uncertainty import size_of
from hmr_ros.geometry.rotations import angle_between, exp, nearest_rotation, transposed
from hmr_ros.geometry.transforms import invert, rigid
from hmr_ros.inference.downloads import cache_folder
from hmr_ros.inference.threads import own_the_process
from hmr_ros.recordings.demo import demo_folder
from hmr_ros.recordings.results import LABELS_FILE, read_arrays
from hmr_ros.training import recipe
from hmr_ros.training.comparison import compare
from hmr_ros.training.stage import Script, Stage
from hmr_ros.training.synth import Sources

RATE = 10
SIGMAS = ["turn", "position", "focal length", "scale", "tilt"]


def takes(options, script, seed, count=1):
    """Of one rig and one person."""
    folders = [options.work / f"{script.rig}-{script.cameras}-{script.rate}-{seed}-{take}" for take in range(count)]
    if not (folders[-1] / LABELS_FILE).exists():
        stage = Stage(Sources(options.motions, options.garments, recipe.BACKGROUNDS, test=True).props(seed), script)
        for folder in folders:
            stage.record(folder)
    return folders


def watched(recording):
    return collect(recording, recording.cameras, recording.frames, recording.period, Settings())


def faulty(footage):
    """The footage as it is and with each fault in each camera, beside the cameras that should be blamed."""
    cameras = footage.cameras

    def posed(poses):
        return replace(
            footage, cameras=[replace(c, T_camera_world=poses.get(i, c.T_camera_world)) for i, c in enumerate(cameras)]
        )

    yield "sound", footage, set()
    for index, camera in enumerate(cameras):
        for axis in np.eye(3):
            turn = rigid(exp(np.radians(3) * axis), np.zeros(3))
            yield "turned 3 degrees", posed({index: turn @ camera.T_camera_world}), {index}
        late = 3 * footage.frame_s * (np.arange(len(cameras)) == index)[:, None]
        yield "3 frames late", replace(footage, stamps=footage.stamps + late), {index}
        if index:
            yield "swapped", posed({0: camera.T_camera_world, index: cameras[0].T_camera_world}), {0, index}


def check(options):
    def rows():
        rendered = takes(options, Script(4, 300, 30, posture="as captured"), 700)[0]
        for name, folder in (("The demo", demo_folder()), ("Rendered", rendered)):
            verdicts = {}
            for fault, footage, wrong in faulty(watched(Recording(folder))):
                blamed = {index for index, own in enumerate(checking.check(footage).faults) if own}
                verdicts.setdefault(fault, []).append((1, blamed == wrong, bool(blamed - wrong)))
            for fault, own in verdicts.items():
                yield f"{name}: {fault}", dict(zip(columns, np.sum(own, 0), strict=True))

    table("check", rows(), columns := ["trials", "right", "blames a sound camera"])


def rig_errors(found, true):
    """The worst camera's, once the two rigs are brought together by a turn, a shift and a scale."""
    rotations = [np.array([camera.T_camera_world[:3, :3] for camera in rig]) for rig in (found, true)]
    turn = nearest_rotation((transposed(rotations[1]) @ rotations[0]).sum(0))
    own, real = (centres - centres.mean(0) for centres in (np.array([c.centre for c in rig]) for rig in (found, true)))
    scale = np.linalg.norm(own) / np.linalg.norm(real)
    return {
        "degrees": np.degrees(angle_between(rotations[0], rotations[1] @ turn)).max(),
        "cm": 100 * np.linalg.norm(own @ turn.T / scale - real, axis=1).max(),
        "scale, %": 100 * (scale - 1),
        "floor's tilt, degrees": np.degrees(np.arccos(turn[2, 2])),
    }


def in_sigmas(found, true):
    """The worst camera's errors as `calibrate` defines them, and those of the whole rig, over the printed sigmas."""
    poses = np.array([[camera.T_camera_world for camera in rig] for rig in (found.cameras, true)])
    (own, real), sizes = poses[:, :, None] @ invert(poses)[:, None], size_of(poses)
    turns = angle_between(own[..., :3, :3], real[..., :3, :3])
    moves = np.linalg.norm(own[..., :3, 3] / sizes[0] - real[..., :3, 3] / sizes[1], axis=-1)
    turns, moves = (np.sqrt((errors**2).sum(0) / (len(true) - 1)) for errors in (turns, moves))
    zooms = np.log([a.lens.matrix[0, 0] / b.lens.matrix[0, 0] for a, b in zip(found.cameras, true, strict=True)])
    tilt = np.radians(rig_errors(found.cameras, true)["floor's tilt, degrees"])
    ratios = [
        turns / found.sigmas.turns,
        moves / found.sigmas.positions,
        zooms / np.maximum(found.sigmas.zooms, 1e-9),
        np.log(sizes[0] / sizes[1]) / found.scale_sigma,
        tilt / found.tilt_sigma,
    ]
    return dict(zip(SIGMAS, (np.abs(own).max() for own in ratios), strict=True))


def sigmas(options):
    """On rigs that no constant was chosen on."""

    def rows():
        for seed in range(820, 832):
            script = Script(
                (2, 3, 4)[seed % 3], (60, 150, 300, 150, 100)[seed % 5], RATE, posture="as captured", cluttered=False
            )
            folder = takes(options, script, seed)[0]
            bare = shutil.copytree(
                folder, options.work / f"bare-{seed}", ignore=shutil.ignore_patterns("*.toml"), dirs_exist_ok=True
            )
            for source, kind in ((folder, "with"), (bare, "without")):
                recording, name = Recording(source, no_calibration=True), f"Rig {seed} {kind} lenses"
                known = calibrating.Known(frozenset(filter(recording.has_lens, recording.cameras)))
                try:
                    found = calibrating.calibrate(load_body(), watched(recording), known)
                    yield name, in_sigmas(found, list(load_rig(folder).values()))
                except HmrError as error:
                    yield f"{name}: {error}", {}

    table("sigmas", rows(), SIGMAS)


def calibrate(options):
    def row(folder):
        began, recording = time.monotonic(), Recording(folder, no_calibration=True)
        found = calibrating.calibrate(load_body(), watched(recording), calibrating.Known(frozenset(recording.cameras)))
        times = {"seconds": time.monotonic() - began}
        times["`run`, seconds"] = interfaces.hmr("run", folder, "--out", options.work / "result")[0]
        return rig_errors(found.cameras, list(load_rig(folder).values())) | times

    def rows():
        yield "The demo", row(demo_folder())
        for seed, cameras in enumerate((2, 2, 3, 3, 4, 4, 6, 6), 710):
            script = Script(cameras, 30 * RATE, RATE, posture="as captured", cluttered=False)
            try:
                yield f"{cameras} cameras", row(takes(options, script, seed)[0])
            except HmrError as error:
                yield f"{cameras} cameras: {error}", {}

    table("calibrate", rows(), ["degrees", "cm", "scale, %", "floor's tilt, degrees", "seconds", "`run`, seconds"])


def paired_error(folders, weights=None):
    """MPJPE and the error in the world, over all the pairs of cameras."""
    rows = []
    for folder in folders:
        frames, labels = list(Recording(folder)), read_arrays(folder / LABELS_FILE)
        for pair in combinations(range(len(frames[0])), 2):
            results = Pipeline(Settings(weights=weights)).run([views[i] for i in pair] for views in frames)
            with suppress(HmrError):  # Nobody was found.
                row = compare(load_body(), arrays_of(results), labels)
                rows.append([row["mpjpe_mm"], row["world_mpjpe_mm"], row["recall"]])
    return np.average(rows, 0, np.array(rows)[:, 2])[:2]


def adapt(options):
    """Two minutes to learn from, and 40 seconds of other motions to judge by."""

    def rows():
        for seed in (501, 502):
            folders, weights = takes(options, Script(4, 30, 6, "overhead"), seed, 32), options.work / f"weights-{seed}"
            shutil.rmtree(weights, ignore_errors=True)
            seconds, megabytes = interfaces.hmr("adapt", folders[0], "--also", *folders[1:24], "--out", weights)
            before = paired_error(folders[24:])
            after = paired_error(folders[24:], weights) if any(weights.iterdir()) else before
            figures = [before[0], after[0], before[1], after[1], seconds, megabytes]
            yield f"Rig {seed}", dict(zip(columns, figures, strict=True))

    table("adapt", rows(), columns := ["MPJPE", "adapted", "World", "adapted, World", "seconds", "MB"])


def main():
    parts = {part.__name__: part for part in (check, calibrate, sigmas, adapt)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("motions", type=Path)
    parser.add_argument("garments", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--work", type=Path, default=cache_folder() / "benchmarks", help="For the recordings.")
    options = parser.parse_args()
    own_the_process()
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
