"""How near `calibrate` puts each camera to its true pose in the robot's frame, on rendered rigs with a rendered marker.

python benchmarks/robot_frame.py [--rigs N] [CASE...]
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from hmr_ros import HmrError, Image, Settings, View
from hmr_ros.body.files import load_body
from hmr_ros.calibration import tying
from hmr_ros.calibration.calibrating import Known, calibrate
from hmr_ros.calibration.collecting import collect
from hmr_ros.calibration.marker import SIZE_M
from hmr_ros.calibration.marker_fit import PersonRig
from hmr_ros.calibration.sightings import sightings_in
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rotations import angle_between, exp
from hmr_ros.geometry.transforms import rigid
from hmr_ros.inference.threads import one_blas_thread
from hmr_ros.recordings.bag_trajectory import Trajectory

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from support import markers, scenes
from support.footage import roaming

ARM_S, ARM_IMAGES, LYING_IMAGES, PERSON_IMAGES = 30, 50, 5, 60
GOAL_M, GOAL_DEGREES = 0.02, 0.5


@dataclass(frozen=True)
class Case:
    carried: bool
    width: int = 1280
    person: bool = False  # The last camera is then not shown the marker.
    flawed: bool = False  # The lenses are off by 0.3% and 2 pixels, and TF by 1 mm and 0.1 degrees.


CASES = {
    "lying": Case(False),
    "lying-vga": Case(False, 640),
    "lying-person": Case(False, person=True),
    "lying-flawed": Case(False, flawed=True),
    "flange": Case(True),
    "flange-vga": Case(True, 640),
    "flange-flawed": Case(True, flawed=True),
}


def random_rig(rng: np.random.Generator, width: int) -> list[Camera]:
    """Three or four cameras, 2 to 3.2 m from the middle and 1.6 to 2.6 m up."""
    count, size = rng.integers(3, 5), (width, 720 if width == 1280 else 480)
    rig = []
    for index in range(count):
        bearing, reach = 2 * np.pi * (index + rng.uniform(-0.25, 0.25)) / count, rng.uniform(2, 3.2)
        centre = reach * np.cos(bearing), reach * np.sin(bearing), rng.uniform(1.6, 2.6)
        distortion = rng.uniform(-0.2, 0.05), rng.uniform(0, 0.05), *rng.normal(0, 0.001, 2), 0
        focal, roll = width * rng.uniform(0.62, 0.8), rng.normal(0, 0.05)
        rig.append(scenes.camera("abcd"[index], centre, size, focal, distortion, roll=roll, at=(0, 0, 0.7)))
    return rig


def believed(camera: Camera, rng: np.random.Generator, flawed: bool) -> Camera:
    matrix = camera.lens.matrix.copy()
    matrix[:2, :2] *= 1 + flawed * rng.normal(0, 0.003)
    matrix[:2, 2] += flawed * rng.normal(0, 2, 2)
    return replace(camera.at_origin, lens=replace(camera.lens, matrix=matrix))


def reported_arm(rng: np.random.Generator, flawed: bool) -> Trajectory:
    stamps = np.arange(-1, ARM_S + 1, 0.02)
    poses = np.array([markers.flange_at(stamp) for stamp in stamps])
    errors = flawed * np.sqrt(2 / 3) * np.sin(poses[:, :3, 3] @ rng.normal(0, 3, (3, 6)) + rng.uniform(0, 7, 6))
    return Trajectory(stamps, poses @ rigid(exp(np.radians(0.1) * errors[:, :3]), 0.001 * errors[:, 3:]))


def person_rig(rig: list[Camera], known: list[Camera]) -> PersonRig:
    frames = (
        scenes.views_of([scenes.photograph(camera, {0: roaming(n / 8)}) for camera in rig], n / 8, known)
        for n in range(PERSON_IMAGES)
    )
    names = [camera.name for camera in rig]
    footage = collect(frames, names, PERSON_IMAGES, 1 / 8, Settings())
    return PersonRig.of(calibrate(load_body(), footage, Known(frozenset(names))))


def trial(case: Case, seed: int) -> Array:
    """For each camera: the errors in metres and degrees, and their sigmas."""
    rng = np.random.default_rng(seed)
    rig = random_rig(rng, case.width)
    known = [believed(camera, rng, case.flawed) for camera in rig]
    looks = [
        {"blur_px": rng.uniform(0.5, 1.1), "noise": rng.uniform(1, 4), "gamma": rng.uniform(1.6, 2.4)} for _ in rig
    ]
    lags = rng.uniform(0, 0.15, len(rig))
    mount = rigid(exp(rng.normal(0, [0.15, 0.15, 2])), rng.normal(0, 0.06, 3))
    lying = rigid(exp(np.array([0, 0, rng.uniform(0, 7)])), np.r_[rng.uniform(-0.4, 0.4, 2), rng.choice([0, 0.75])])

    def frames() -> Iterator[list[View]]:
        for stamp in np.linspace(0, ARM_S, ARM_IMAGES if case.carried else LYING_IMAGES):
            views = []
            for camera, lens_of, look, lag in zip(rig, known, looks, lags, strict=True):
                T_world_marker = markers.flange_at(stamp - lag) @ mount if case.carried else lying
                grey = markers.photograph(camera, T_world_marker, rng, **look)[..., 1]
                jpeg = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
                views.append(View(lens_of, Image.packed(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE)), stamp))
            yield views

    sightings = sightings_in(frames(), [camera.name for camera in rig], 1)
    if case.person:
        sightings[-1] = sightings[-1][np.zeros(0, int)]
    if case.carried:
        by_marker = tying.carried(sightings, reported_arm(rng, case.flawed), SIZE_M)
    else:
        by_marker = tying.lying(sightings, lying, SIZE_M)
    tied = tying.tied(by_marker, person_rig(rig, known) if case.person else None)
    pairs = list(zip(tied.cameras, rig, strict=True))
    metres = [np.linalg.norm(found.centre - true.centre) for found, true in pairs]
    turns = [angle_between(found.T_camera_world[:3, :3], true.T_camera_world[:3, :3]) for found, true in pairs]
    return np.c_[metres, np.degrees(turns), tied.solution.position_sigmas, np.degrees(tied.solution.turn_sigmas)]


def row(name: str, rigs: list[Array], refused: int) -> str:
    if not rigs:
        return f"| {name} | {refused} of {refused} | | | | |"
    cameras = np.concatenate(rigs)
    errors, ratios = cameras[:, :2] * [100, 1], cameras[:, :2] / cameras[:, 2:]
    cm, degrees = (f"{np.median(own):.2f}, {own.max():.2f}" for own in errors.T)
    met = (cameras[:, :2] <= [GOAL_M, GOAL_DEGREES]).all(1).sum()
    sigmas = f"{np.sqrt((ratios**2).mean()):.1f}, {ratios.max():.1f}"
    return f"| {name} | {refused} of {refused + len(rigs)} | {met} of {len(cameras)} | {cm} | {degrees} | {sigmas} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--rigs", type=int, default=10)
    options = parser.parse_args()
    print("| Case | Rigs refused | Cameras within 2 cm and 0.5 degrees | cm: median, worst | Degrees: median, worst "
          "| Error in sigmas: RMS, worst |\n|---|---|---|---|---|---|")  # fmt: skip
    for name in options.cases:
        rigs = []
        for seed in range(options.rigs):
            try:
                with one_blas_thread():
                    rigs.append(trial(CASES[name], seed))
            except HmrError as error:
                print(f"{name}, rig {seed}: {error}", file=sys.stderr)
        refused = options.rigs - len(rigs)
        if CASES[name].person:
            print(row(f"{name}, by the person alone", [own[-1:] for own in rigs], refused))
            rigs = [own[:-1] for own in rigs]
        print(row(name, rigs, refused), flush=True)


if __name__ == "__main__":
    main()
