"""Gives a result of format version 1 the arrays that version 2 added."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hmr_ros.geometry import Array
from hmr_ros.recordings.recording import RATE_HZ

LONGEST_FRAMES = 10**7
ADDED_TO_ROWS = ("coarse", "measured", "seen")


def period_of(frames: Array, stamps: Array) -> float:
    """The usual time from one frame to the next, given some frames' numbers and stamps."""
    gaps = np.diff(stamps) / np.diff(frames)
    return float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else 1 / RATE_HZ


def _measured(rows: Mapping[str, Array]) -> Array:
    """A prediction rests on the last row in which its person was seen."""
    measured, last = rows["stamp"].copy(), dict[str, float]()
    for row, id in enumerate(rows["id"].tolist()):
        if rows["predicted"][row]:
            measured[row] = last.get(id, measured[row])
        last[id] = measured[row]
    return measured


def _frame_stamps(rows: Mapping[str, Array], count: int) -> Array:
    """A frame with nobody in it had no stamp of its own, so it gets a likely one."""
    known, first = np.unique(rows["frame"], return_index=True)
    stamps = rows["stamp"][first]
    if not len(known):
        known, stamps = np.zeros(1, int), np.zeros(1)
    frames = np.arange(count)
    beyond = frames - frames.clip(known[0], known[-1])
    return np.maximum(np.interp(frames, known, stamps) + beyond * period_of(known, stamps), 0)


def from_version_1(rows: Mapping[str, Array], summary: Mapping[str, Any]) -> dict[str, Array]:
    """`rows` are in the order of their frames. Version 1 did not record who could see, so no frame is `watched`."""
    people = len(rows["id"])
    count = max(min(summary["frames"], LONGEST_FRAMES), rows["frame"].max(initial=-1) + 1)
    shots = np.zeros(count, int)
    shots[rows["frame"]] = rows["shot"]
    empty = ~np.isin(np.arange(count), rows["frame"])
    return dict(rows) | {
        "coarse": np.zeros(people, bool),
        "measured": _measured(rows),
        "seen": np.zeros((people, 24), bool),
        "cameras": np.zeros((people, 0), bool),
        "camera_names": np.zeros(0, str),
        "frame_cameras": np.zeros((count, 0), bool),
        "frame_stamp": _frame_stamps(rows, count),
        "frame_shot": np.maximum.accumulate(shots),
        "frame_watched": np.zeros(count, bool),
        "frame_blind": empty & bool(summary.get("faults")),  # After any fault, an empty frame may have been blind.
        "frame_rig_fault": np.zeros(count, str),
        "frame_forecast": np.zeros(count),
    }
