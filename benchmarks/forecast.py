"""How near the forecast's wrists come, beside standing still and constant velocity, and what its ellipsoids hold.

python benchmarks/forecast.py MOTIONS [RECORDING...]

The motions' test subjects are reported with simulated noise, and checked against the capture. A recording is checked
against the pipeline's own later output.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hmr_ros import Body, Frame, Pipeline, Recording, Settings
from hmr_ros.body.files import load_body
from hmr_ros.body.pose import Pose
from hmr_ros.body.skeleton import JOINT
from hmr_ros.geometry import Array
from hmr_ros.temporal.forecast import Forecaster
from hmr_ros.temporal.recent_motion import interpolated
from hmr_ros.training.forecast_data import SHORTEST_FRAMES, reported
from hmr_ros.training.metrics import coverage
from hmr_ros.training.motion_files import RATE_HZ
from hmr_ros.training.synth import Sources

SECONDS = 0.4
WRISTS = [JOINT["left_wrist"], JOINT["right_wrist"]]
# For each row, constant velocity gets the best of the bodies' own velocities and those over these spans.
VELOCITY_SPANS_S = np.array([0.033, 0.067, 0.1, 0.2, 0.4])
PIECE_FRAMES = 300
LONGEST_GAP_S = 0.2  # In the output that stands for the truth.
HEADER = (
    "| Motion | Forecasts | Still | Constant velocity | Forecast | Nearer by | Wrists inside | All joints inside |\n"
    "|---|---|---|---|---|---|---|---|"
)


@dataclass(frozen=True, eq=False)
class Sample:
    body: Body
    velocities: Array  # (kinds, 24, 3)
    truth: Array


def tracks(frames: Iterable[Frame], seconds: float) -> Iterator[tuple[Array, list[Body]]]:
    """Each person's stamps and fitted bodies."""
    found = defaultdict(list)
    for frame in map(Forecaster(seconds).step, frames):
        for body in frame.bodies:
            if body.fitted:
                found[frame.shot, body.id].append((frame.stamp, body))
    for own in found.values():
        yield np.array([stamp for stamp, _ in own]), [body for _, body in own]


def samples(stamps: Array, bodies: Sequence[Body], times: Array, truth: Array, seconds: float) -> Iterator[Sample]:
    joints = np.array([body.joints for body in bodies])
    for stamp, body in zip(stamps, bodies, strict=True):
        after = np.searchsorted(times, stamp + seconds)
        if after < len(times) and times[after] - times[after - 1] <= LONGEST_GAP_S:
            spans = np.minimum(VELOCITY_SPANS_S, stamp - stamps[0])
            velocities = (body.joints - interpolated(stamps, joints, stamp - spans)) / spans.clip(1e-6)[:, None, None]
            velocities = np.concatenate([velocities, body.velocities[None]])
            yield Sample(body, velocities, interpolated(times, truth, np.array(stamp + seconds)))


def simulated(stamps: Array, joints: Array, sigmas: Array) -> Iterator[Frame]:
    unused = np.zeros(0)
    velocities = np.diff(joints, axis=0, prepend=joints[:1]) / np.diff(stamps, prepend=-1)[:, None, None]
    for stamp, own, sigma, velocity in zip(stamps, joints, sigmas, velocities, strict=True):
        covariance = sigma[:, None, None] ** 2 * np.eye(3)
        yield Frame(stamp, (Body("p1", unused, unused, unused, unused, own, unused, covariance, velocity),))


def of_motions(clips: Sequence[Pose], rate_hz: float, seconds: float) -> Iterator[Sample]:
    rng = np.random.default_rng(0)
    for clip in clips:
        joints = load_body().posed(clip).joints
        for start in range(0, len(joints) - SHORTEST_FRAMES, PIECE_FRAMES):
            truth = joints[start : start + PIECE_FRAMES]
            times = np.arange(len(truth)) / RATE_HZ
            report = reported(times, truth, rate_hz, rng)
            for stamps, bodies in tracks(simulated(report.stamps, report.joints, report.sigmas), seconds):
                yield from samples(stamps, bodies, times, truth, seconds)


def of_frames(frames: Iterable[Frame], seconds: float) -> Iterator[Sample]:
    for stamps, bodies in tracks(frames, seconds):
        yield from samples(stamps, bodies, stamps, np.array([body.joints for body in bodies]), seconds)


def as_coarse(found: Iterable[Sample], seconds: float) -> Iterator[Sample]:
    """With the plain forecast, which a body gets whose motion is unknown."""
    forecaster = Forecaster(seconds)
    for sample in found:
        yield replace(sample, body=forecaster.step(Frame(0, (replace(sample.body, coarse=True),))).bodies[0])


def row(name: str, found: Sequence[Sample], seconds: float) -> str:
    truth = np.array([sample.truth for sample in found])
    joints, forecast, covariance = (
        np.array([getattr(sample.body, field) for sample in found])
        for field in ("joints", "forecast_joints", "forecast_covariance")
    )

    def miss_mm(guess: Array) -> float:
        return 1000 * float(np.linalg.norm((guess - truth)[:, WRISTS], axis=-1).mean())

    velocities = np.stack([sample.velocities for sample in found], 1)
    still, constant, ours = (
        miss_mm(joints),
        min(miss_mm(joints + seconds * own) for own in velocities),
        miss_mm(forecast),
    )
    errors = truth - forecast
    return (
        f"| {name} | {len(found)} | {still:.0f} mm | {constant:.0f} mm | {ours:.0f} mm "
        f"| {1 - ours / min(still, constant):.0%} | {coverage(errors[:, WRISTS], covariance[:, WRISTS]):.1f}% "
        f"| {coverage(errors, covariance):.1f}% |"
    )


def milliseconds(bodies: Sequence[Body], people: int) -> float:
    """The median for a frame at 30 Hz."""
    forecaster, spent = Forecaster(SECONDS), []
    for number, body in enumerate(bodies):
        frame = Frame(number / 30, tuple(replace(body, id=f"p{person}") for person in range(people)))
        started = time.perf_counter()
        forecaster.step(frame)
        spent.append(time.perf_counter() - started)
    return 1000 * float(np.median(spent))


def main(motions: Path, recordings: Sequence[Path]) -> None:
    clips = Sources(motions, None, (), test=True).clips()
    print(HEADER)
    usual = list(of_motions(clips, 30, SECONDS))
    print(row("Held out, 30 Hz", usual, SECONDS))
    for rate_hz, seconds in ((6, SECONDS), (12, SECONDS), (60, SECONDS), (30, 0.15), (30, 0.5)):
        print(row(f"Held out, {rate_hz} Hz, {seconds} s", list(of_motions(clips, rate_hz, seconds)), seconds))
    print(row("Held out, the plain forecast", list(as_coarse(usual, SECONDS)), SECONDS))
    for folder in recordings:
        found = list(of_frames(Pipeline(Settings()).run(Recording(folder)), SECONDS))
        print(row(str(folder), found, SECONDS))
        # From one camera, the later output mostly shows how the estimate wanders along the ray.
        if 0 < len(placed := [sample for sample in found if len(sample.body.cameras) > 1]) < len(found):
            print(row(f"{folder}, in two or more views", placed, SECONDS))
    for people in (1, 6):
        print(f"{people} in view: {milliseconds([sample.body for sample in usual[:300]], people):.2f} ms a frame.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(argument) for argument in sys.argv[2:]])
