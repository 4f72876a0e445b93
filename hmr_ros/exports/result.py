"""A result's folder, checked, for the writers to read."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hmr_ros.body.files import load_body
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.data.bodies import PARAMETERS, POSE_FIELDS, Body, CameraReport, Frame
from hmr_ros.data.errors import HmrError
from hmr_ros.exports.migration import ADDED_TO_ROWS, LONGEST_FRAMES, from_version_1, period_of
from hmr_ros.geometry import Array
from hmr_ros.recordings.results import (
    BODIES_FILE,
    FRAME_KINDS,
    KINDS,
    OPTIONAL_SHAPES,
    SHAPES,
    SUMMARY_FILE,
    read_arrays,
)

MAY_HOLD_NAN = ("covariance", *OPTIONAL_SHAPES)


def _checked(arrays: dict[str, Array], name: str, kind: str, shape: tuple[int, ...] | None = None) -> Array:
    """Raises a ValueError that names the array at fault. With no `shape`, it is a list of any length."""
    if name not in arrays:
        raise ValueError(f"it lacks {name}")
    array = arrays[name]
    shape = (array.size,) if shape is None else shape
    if array.shape != shape or (kind != "U" and array.dtype.kind not in "biuf"):
        raise ValueError(f"`{name}` is not {'text' if kind == 'U' else 'numbers'} of the shape {shape}")
    if kind != "U" and name not in MAY_HOLD_NAN and not np.isfinite(array).all():
        raise ValueError(f"`{name}` holds NaN or infinity")
    return array.astype(kind)


def _rows(arrays: dict[str, Array], first_version: bool) -> dict[str, Array]:
    """The arrays that have a row for each person in each frame, in the order of their frames."""
    rows = {"id": _checked(arrays, "id", "U")}
    count = len(rows["id"])
    for name, kind in KINDS.items():
        if not (first_version and name in ADDED_TO_ROWS):
            rows[name] = _checked(arrays, name, kind, (count, *SHAPES.get(name, ())))
    for name in OPTIONAL_SHAPES.keys() & arrays.keys():
        rows[name] = _checked(arrays, name, "f8", (count, *OPTIONAL_SHAPES[name]))
    if not first_version:
        rows["cameras"] = _checked(arrays, "cameras", "?", (count, len(_checked(arrays, "camera_names", "U"))))
    if not 0 <= rows["frame"].min(initial=0) <= rows["frame"].max(initial=0) < LONGEST_FRAMES:
        raise ValueError(f"`frame` is not from 0 to {LONGEST_FRAMES}")
    order = np.argsort(rows["frame"], kind="stable")
    return {name: array[order] for name, array in rows.items()}


def _current(arrays: dict[str, Array], summary: dict[str, Any]) -> dict[str, Array]:
    """The arrays of the rows and of the frames, checked, as the current format has them."""
    if missing := [name for name in ("frame_id", "body_model") if name not in arrays]:
        raise ValueError(f"it lacks {', '.join(missing)}")
    if arrays.get("format_version", 1) == 1:
        return from_version_1(_rows(arrays, first_version=True), summary)
    current = _rows(arrays, first_version=False)
    count = len(_checked(arrays, "frame_stamp", "f8"))
    if current["frame"].max(initial=-1) >= count:
        raise ValueError("`frame` counts past the end of `frame_stamp`")
    for name, kind in FRAME_KINDS.items():
        current[f"frame_{name}"] = _checked(arrays, f"frame_{name}", kind, (count,))
    current["camera_names"] = _checked(arrays, "camera_names", "U")
    current["frame_cameras"] = _checked(arrays, "frame_cameras", "?", (count, len(current["camera_names"])))
    return current


def _summary(path: Path) -> dict[str, Any]:
    try:
        summary = dict(json.loads(path.read_bytes())) if path.exists() else {}
        return summary | {"frames": int(summary.get("frames", 0)), "source": dict(summary.get("source", {}))}
    except (ValueError, TypeError, RecursionError) as error:
        raise HmrError(f"Cannot read {path} ({error}). Remove it, or run again.") from error


@dataclass(frozen=True, eq=False)
class Result:
    path: Path  # Of its bodies.npz.
    arrays: dict[str, Array]  # In the current format, with the rows in the order of their frames.
    frame_id: str
    body_model: str
    summary: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "Result":
        arrays, path = read_arrays(path), path / BODIES_FILE if path.is_dir() else path
        summary = _summary(path.with_name(SUMMARY_FILE))
        try:
            current = _current(arrays, summary)
        except ValueError as error:
            raise HmrError(f"Cannot use {path}: {error}. Give a folder that `hmr-ros run` wrote.") from error
        return cls(path, current, str(arrays["frame_id"]), str(arrays["body_model"]), summary)

    @property
    def calibrated(self) -> bool:
        return not self.summary["source"].get("no_calibration")

    def model(self, path: Path | None) -> BodyModel:
        """The one that the betas belong to. Its file may have been renamed."""
        model = load_body(path)
        if model.name.rpartition("@")[2] != self.body_model.rpartition("@")[2]:
            raise HmrError(
                f"The betas in {self.path} belong to the body {self.body_model}, not to {model.name}. Give "
                "--body-model as it was given to `run`."
            )
        return model

    def _named(self, mask: Array) -> tuple[str, ...]:
        return tuple(self.arrays["camera_names"][mask].tolist())

    def body(self, row: int) -> Body:
        arrays = self.arrays
        fields = {name: arrays[name][row] for name in (*POSE_FIELDS, "covariance", "velocities", "seen")}
        fields |= {name: arrays[name][row].item() for name in ("id", "predicted", "coarse", "confidence", "measured")}
        for name in OPTIONAL_SHAPES.keys() & arrays.keys():
            if not np.isnan(arrays[name][row]).all():
                fields[name] = arrays[name][row]
        return Body(**fields, cameras=tuple(sorted(self._named(arrays["cameras"][row]))))

    def pose(self, model: BodyModel, rows: Array | int) -> Pose:
        return model.from_smpl(*(self.arrays[name][rows] for name in PARAMETERS))

    @cached_property
    def period(self) -> float:
        stamps = self.arrays["frame_stamp"]
        return period_of(np.arange(len(stamps)), stamps)

    def frames(self) -> Iterator[Frame]:
        """Every frame, with or without people. Of the cameras' reports, a result keeps only whether all failed."""
        arrays = self.arrays
        starts = np.searchsorted(arrays["frame"], np.arange(len(arrays["frame_stamp"]) + 1))
        for number, (start, end) in enumerate(pairwise(starts)):
            fields = {name: arrays[f"frame_{name}"][number].item() for name in FRAME_KINDS}
            blind = fields.pop("blind")
            yield Frame(
                **fields,
                bodies=tuple(map(self.body, range(start, end))),
                cameras=(CameraReport("every camera", "set aside"),) if blind else (),
                calibrated=self.calibrated,
                weights=str(self.summary.get("weights", "")),
                seeing=self._named(arrays["frame_cameras"][number]),
            )
