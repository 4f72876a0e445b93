"""A result's folder, checked, for the writers to read."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hmr_ros.body.files import load_body
from hmr_ros.body.model import BodyModel
from hmr_ros.body.pose import Pose
from hmr_ros.data.bodies import PARAMETERS, Body
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.recordings.recording import RATE_HZ
from hmr_ros.recordings.results import BODIES_FILE, KINDS, SHAPES, SUMMARY_FILE, read_arrays

LONGEST_FRAMES = 10**7


def _rows(arrays: dict[str, Array]) -> dict[str, Array]:
    """In the order of their frames. Raises a ValueError that names the array at fault."""
    if missing := [name for name in ("id", "frame_id", "body_model", *KINDS) if name not in arrays]:
        raise ValueError(f"it lacks {', '.join(missing)}")
    rows = {"id": arrays["id"].astype(str).ravel()}
    for name, kind in KINDS.items():
        array, shape = arrays[name], (len(rows["id"]), *SHAPES.get(name, ()))
        if array.shape != shape or array.dtype.kind not in "biuf":
            raise ValueError(f"`{name}` is not numbers of the shape {shape}")
        if name != "covariance" and not np.isfinite(array).all():
            raise ValueError(f"`{name}` holds NaN or infinity")
        rows[name] = array.astype(kind)
    if not 0 <= rows["frame"].min(initial=0) <= rows["frame"].max(initial=0) < LONGEST_FRAMES:
        raise ValueError(f"`frame` is not from 0 to {LONGEST_FRAMES}")
    order = np.argsort(rows["frame"], kind="stable")
    return {name: array[order] for name, array in rows.items()}


def _summary(path: Path) -> dict[str, Any]:
    try:
        summary = dict(json.loads(path.read_bytes())) if path.exists() else {}
        return summary | {"frames": int(summary.get("frames", 0)), "source": dict(summary.get("source", {}))}
    except (ValueError, TypeError, RecursionError) as error:
        raise HmrError(f"Cannot read {path} ({error}). Remove it, or run again.") from error


@dataclass(frozen=True, eq=False)
class Result:
    path: Path  # Of its bodies.npz.
    rows: dict[str, Array]
    frame_id: str
    body_model: str
    summary: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "Result":
        arrays, path = read_arrays(path), path / BODIES_FILE if path.is_dir() else path
        try:
            rows = _rows(arrays)
        except ValueError as error:
            raise HmrError(f"Cannot use {path}: {error}. Give a folder that `hmr-ros run` wrote.") from error
        summary = _summary(path.with_name(SUMMARY_FILE))
        return cls(path, rows, str(arrays["frame_id"]), str(arrays["body_model"]), summary)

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

    def body(self, row: int) -> Body:
        arrays = {
            name: self.rows[name][row] for name in (*PARAMETERS, "joints", "keypoints", "covariance", "velocities")
        }
        scalars = {name: self.rows[name][row].item() for name in ("id", "predicted", "confidence")}
        return Body(**arrays, **scalars)

    def pose(self, model: BodyModel, rows: Array | int) -> Pose:
        return model.from_smpl(*(self.rows[name][rows] for name in PARAMETERS))

    @cached_property
    def _stamped(self) -> tuple[Array, Array]:
        """The frames that have rows, and their stamps."""
        frames, first = np.unique(self.rows["frame"], return_index=True)
        return frames, self.rows["stamp"][first]

    @cached_property
    def period(self) -> float:
        gaps = np.diff(self._stamped[1]) / np.diff(self._stamped[0])
        return float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else 1 / RATE_HZ

    def frames(self) -> Iterator[tuple[float, Array]]:
        """Each frame's stamp and rows. A frame with nobody in it has no stamp of its own, so it gets a likely one."""
        known, stamps = self._stamped if len(self.rows["frame"]) else (np.zeros(1, int), np.zeros(1))
        count = max(min(self.summary["frames"], LONGEST_FRAMES), self.rows["frame"].max(initial=-1) + 1)
        frames = np.arange(count)
        stamps = np.interp(frames, known, stamps) + (frames - frames.clip(known[0], known[-1])) * self.period
        starts = np.searchsorted(self.rows["frame"], np.arange(count + 1))
        for frame in range(count):
            yield max(float(stamps[frame]), 0), np.arange(starts[frame], starts[frame + 1])
