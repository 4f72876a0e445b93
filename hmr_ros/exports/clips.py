"""A result as BVH and TRC need it: one person at a time, at a constant rate, with y up and short gaps filled."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.data.errors import HmrError
from hmr_ros.exports.amass import file_name
from hmr_ros.exports.result import Result
from hmr_ros.exports.upright import up_in_camera, up_in_world, y_up
from hmr_ros.geometry import Array, Bool, Float, Int
from hmr_ros.geometry.transforms import rigid
from hmr_ros.temporal.feet import contacts

LONGEST_GAP_S = 0.35  # Of missing time. A longer gap could hide a whole step.
LONGEST_GAP_FRAMES = 100  # This bounds a file's size, whatever the stamps are.
ON_TIME = 0.25  # Periods. A pose whose stamp is this near to a sample's time is written as it is.


@dataclass(frozen=True, eq=False)
class Clip:
    """One person's poses, evenly spaced in time."""

    rows: Int[Array, " samples"]  # The result's row that is nearest to each sample.
    filled: Bool[Array, " samples"]  # The pose is interpolated, and is not that row's.
    period: float
    poses: Pose  # In the file's axes.
    R_file_world: Float[Array, "3 3"]
    contacts: Float[Array, "samples 2"]  # Left and right: 1, 0, or NaN for unknown.


def files(suffix: str) -> re.Pattern[str]:
    return re.compile(rf"\w+_frame\d{{6,}}\.{suffix}(\.json)?")


def _stretches(result: Result, fitted: Array) -> Iterator[Array]:
    """Each person's fitted rows, split wherever a gap cannot be filled."""
    rows = result.arrays
    longest = result.period + min(LONGEST_GAP_S, LONGEST_GAP_FRAMES * result.period)
    for id in dict.fromkeys(rows["id"][fitted].tolist()):
        own = np.flatnonzero((rows["id"] == id) & fitted)
        gaps = np.diff(rows["stamp"][own])
        broken = (np.diff(rows["shot"][own]) != 0) | (gaps <= 0) | (gaps > longest)
        yield from np.split(own, np.flatnonzero(broken) + 1)


def _clip(result: Result, model: BodyModel, stretch: Array, up: Float[Array, " 3"]) -> Clip:
    stamps = result.arrays["stamp"][stretch] - result.arrays["stamp"][stretch[0]]
    steps = int(np.maximum(np.round(np.diff(stamps) / result.period), 1).sum())
    period = stamps[-1] / steps if steps else result.period
    times = period * np.arange(steps + 1)

    places = np.interp(times, stamps, np.arange(len(stretch)))  # Indices into the stretch, with fractions.
    nearest = places.round().astype(int)
    filled = np.abs(stamps[nearest] - times) > ON_TIME * period
    places = np.where(filled, places, nearest)
    before = result.pose(model, stretch[np.floor(places).astype(int)])
    after = result.pose(model, stretch[np.ceil(places).astype(int)])
    poses = before.plus((places % 1)[:, None] * after.minus(before))

    feet = contacts(stamps, result.arrays["joints"][stretch], up)[nearest]
    feet[np.abs(stamps[nearest] - times) > period / 2] = np.nan  # Nobody saw the feet during a gap.
    R_file_world = y_up(up)
    return Clip(
        stretch[nearest], filled, period, poses.transformed(rigid(R_file_world, np.zeros(3))), R_file_world, feet
    )


def clips(result: Result, model: BodyModel) -> Iterator[Clip]:
    rows = result.arrays
    fitted = ~rows["predicted"] & ~rows["coarse"]
    # Without calibration each shot has a world of its own, which is its camera's frame.
    worlds = np.zeros_like(rows["shot"]) if result.calibrated else rows["shot"]
    find_up = up_in_world if result.calibrated else up_in_camera
    ups = {world: find_up(rows["joints"][fitted & (worlds == world)]) for world in np.unique(worlds[fitted])}
    for stretch in _stretches(result, fitted):
        yield _clip(result, model, stretch, ups[worlds[stretch[0]]])


def _write_description(result: Result, clip: Clip, path: Path) -> None:
    """What neither format has a place for. The user's names appear only here, where JSON keeps them text."""
    rows, first = result.arrays, clip.rows[0]
    left, right = ([None if np.isnan(value) else bool(value) for value in foot] for foot in clip.contacts.T)
    description = {
        "id": str(rows["id"][first]),
        "frame_id": result.frame_id,
        "R_file_world": (clip.R_file_world + 0.0).tolist(),
        "start": float(rows["stamp"][first]),
        "rate": 1 / clip.period,
        "filled": clip.filled.tolist(),
        "frames": np.where(clip.filled, None, rows["frame"][clip.rows]).tolist(),  # type: ignore[call-overload]
        "left_contact": left,
        "right_contact": right,
    }
    path.write_text(json.dumps(description) + "\n")


def write_clips(
    result: Result, model: BodyModel, folder: Path, suffix: str, write: Callable[[Clip, BodyModel, Path], None]
) -> list[str]:
    """Writes each clip with `write`, and its description beside it. Returns what the user should know."""
    taken, ups = set[str](), set[str]()
    samples = filled = 0
    for clip in clips(result, model):
        name = file_name(result, clip.rows[0], f".{suffix}", taken)
        write(clip, model, folder / name)
        _write_description(result, clip, folder / f"{name}.json")
        samples += len(clip.filled)
        filled += clip.filled.sum()
        ups.add(", ".join(f"{value:g}" for value in clip.R_file_world[1].round(2) + 0.0))
    if not taken:
        raise HmrError(f"Nobody was seen well enough for a pose in {result.path}. Run on other footage.")
    up = f"({ups.pop()}) in the result's frame" if len(ups) == 1 else "found for each shot"
    return [
        f"{filled} of {samples} poses are interpolated. The .json beside each file marks them, and has foot contacts.",
        f"The files are in metres, with y up. Up is {up}.",
    ]
