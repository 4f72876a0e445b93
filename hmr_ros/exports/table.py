"""CSV: a row for each person in each frame."""

import csv
from pathlib import Path

import numpy as np

from hmr_ros.body.landmarks import COCO
from hmr_ros.body.skeleton import JOINT_NAMES
from hmr_ros.exports.result import Result

DECIMALS = 6
POINTS = [*JOINT_NAMES, *(f"coco_{name}" for name in COCO)]
COLUMNS = ["frame", "stamp", "id", "predicted", "shot", "confidence", "frame_id"]
COLUMNS += [f"{point}_{axis}" for point in POINTS for axis in "xyz"]
COLUMNS += ["coarse", "measured", "watched"]  # These come last, for readers that count the columns.
FORECAST_COLUMNS = ["forecast", *(f"forecast_{joint}_{axis}" for joint in JOINT_NAMES for axis in "xyz")]


def _text(name: str) -> str:
    """A spreadsheet would take most other starts for a formula, a number or a date."""
    return name if name[:1].isalpha() else f"'{name}"


def write_csv(result: Result, path: Path) -> None:
    rows = result.arrays
    columns = [
        rows["frame"].tolist(),
        rows["stamp"].round(DECIMALS).tolist(),
        list(map(_text, rows["id"].tolist())),
        rows["predicted"].astype(int).tolist(),
        rows["shot"].tolist(),
        rows["confidence"].round(DECIMALS).tolist(),
    ]
    points = np.concatenate([rows["joints"], rows["keypoints"]], 1).round(DECIMALS)
    last = zip(
        rows["coarse"].astype(int).tolist(),
        rows["measured"].round(DECIMALS).tolist(),
        rows["frame_watched"][rows["frame"]].astype(int).tolist(),
        strict=True,
    )
    header, forecasts = COLUMNS, np.zeros((len(points), 0))
    if "forecast_joints" in rows:
        header = COLUMNS + FORECAST_COLUMNS
        joints = rows["forecast_joints"].reshape(len(points), 3 * len(JOINT_NAMES))
        forecasts = np.c_[rows["frame_forecast"][rows["frame"]], joints].round(DECIMALS)
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(header)
        for *values, places, state, forecast in zip(*columns, points, last, forecasts, strict=True):
            writer.writerow([*values, _text(result.frame_id), *places.ravel().tolist(), *state, *forecast.tolist()])
