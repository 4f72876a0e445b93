"""AMASS's layout: a file for each person and each unbroken stretch in which their pose was measured."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from hmr_ros.body.model import BodyModel
from hmr_ros.data.errors import HmrError
from hmr_ros.exports.result import Result
from hmr_ros.geometry import Array
from hmr_ros.rig.topics import topic_name

FILES = re.compile(r"\w+_frame\d{6,}_poses\.npz")
POSE_NUMBERS, BETAS, DMPLS = 156, 16, 8  # SMPL-H's, whose first 22 joints are SMPL's.
LONGEST_GAP = 1.75  # Periods. AMASS has one rate, so a frame that the cameras dropped ends a stretch.
LONGEST_NAME = 40
SAME_M = 0.001


def _stretches(result: Result) -> Iterator[Array]:
    rows = result.arrays
    for id in dict.fromkeys(rows["id"].tolist()):
        seen = np.flatnonzero((rows["id"] == id) & ~rows["predicted"] & ~rows["coarse"])
        frames, shots, gaps = (np.diff(rows[name][seen]) for name in ("frame", "shot", "stamp"))
        broken = (frames != 1) | (shots != 0) | (gaps <= 0) | (gaps > LONGEST_GAP * result.period)
        yield from filter(len, np.split(seen, np.flatnonzero(broken) + 1))


def _write(result: Result, model: BodyModel, stretch: Array, path: Path) -> float:
    """Returns how far the stretch's one shape moves any joint."""
    own, count = result.pose(model, stretch), len(stretch)
    betas, stamps = np.median(own.betas, 0), result.arrays["stamp"][stretch]
    pose = replace(own, betas=np.tile(betas, (count, 1)))
    orient, angles, transl = model.to_smpl(pose)
    poses = np.c_[orient, angles]
    np.savez(
        path,
        poses=np.pad(poses, ((0, 0), (0, POSE_NUMBERS - poses.shape[1]))),
        trans=transl,
        betas=np.pad(betas, (0, BETAS - len(betas))),
        dmpls=np.zeros((count, DMPLS)),
        gender="neutral",
        mocap_framerate=(count - 1) / (stamps[-1] - stamps[0]) if count > 1 else 1 / result.period,
        body_model=result.body_model,
        frame_id=result.frame_id,
        id=result.arrays["id"][stretch[0]],
        frames=result.arrays["frame"][stretch],
        stamps=stamps,
    )
    return float(np.linalg.norm(model.posed(pose).joints - result.arrays["joints"][stretch], axis=-1).max())


def file_name(result: Result, row: int, ending: str, taken: set[str]) -> str:
    """After this row's person and frame, and unlike those `taken`, even where letter case does not count."""
    person = topic_name(result.arrays["id"][row])[:LONGEST_NAME]
    while (name := f"{person}_frame{result.arrays['frame'][row]:06}{ending}").casefold() in taken:
        person += "_"
    taken.add(name.casefold())
    return name


def write_amass(result: Result, model: BodyModel, folder: Path) -> list[str]:
    """Returns what the user should know."""
    taken, moved = set[str](), 0.0
    for stretch in _stretches(result):
        name = file_name(result, stretch[0], "_poses.npz", taken)
        moved = max(moved, _write(result, model, stretch, folder / name))
    if not taken:
        raise HmrError(f"Nobody was seen well enough for a pose in {result.path}. Run on other footage.")
    notes = [f"The betas belong to the body {result.body_model}. On any other they give another shape."]
    if moved > SAME_M:
        notes.append(f"One shape for each file moves joints by up to {1000 * moved:.0f} mm. --temporal full has one.")
    return notes
