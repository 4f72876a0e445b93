"""A run's folder: `bodies.npz` and `summary.json`."""

import fcntl
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from hmr_ros.data.bodies import Frame
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array, Bool

FORMAT_VERSION = 2
BODIES_FILE, SUMMARY_FILE = "bodies.npz", "summary.json"
SCRATCH, INTERRUPTED = ".partial", "interrupted"  # Subfolders.
LABELS_FILE = "labels.npz"  # In a recording's folder: its true bodies, laid out as a result.
SHAPES = {
    "global_orient": (3,), "body_pose": (69,), "betas": (10,), "transl": (3,), "joints": (24, 3),
    "keypoints": (17, 3), "covariance": (24, 3, 3), "velocities": (24, 3), "confidence": (), "measured": (),
    "seen": (24,),
}  # fmt: skip
KINDS = dict.fromkeys(SHAPES, "f8") | {"frame": "i8", "stamp": "f8", "shot": "i8", "covariance": "f4"}
KINDS |= dict.fromkeys(("predicted", "coarse", "seen"), "?")
# These arrays are there only if some body has them. The other rows are then NaN.
OPTIONAL_SHAPES = {"forecast_joints": (24, 3), "forecast_covariance": (24, 3, 3), "hands": (2, 21, 3)}
# Each of these is a field of `Frame`. Its array is named `frame_<field>`, and has an entry for every frame.
FRAME_KINDS = {"stamp": "f8", "shot": "i8", "watched": "?", "blind": "?", "rig_fault": "U", "forecast": "f8"}


class Table:
    """A row for each person in each frame and an entry for each frame, in little more memory than its arrays."""

    def __init__(self, cameras: Sequence[str] = ()) -> None:
        """`cameras` are the rig's, in its order. Any others are added as the frames name them."""
        self.frames = 0
        self._cameras = list(cameras)
        self._ids: list[str] = []
        self._columns = {name: bytearray() for name in KINDS}
        self._optional: dict[str, dict[int, Array]] = defaultdict(dict)  # By row.
        self._per_frame: dict[str, list[Any]] = {name: [] for name in FRAME_KINDS}
        self._seeing: list[tuple[str, ...]] = []  # By frame.
        self._seen_by: list[tuple[str, ...]] = []  # By row.

    def add(self, frame: Frame) -> None:
        shared = {"frame": self.frames, "stamp": frame.stamp, "shot": frame.shot}
        for body in frame.bodies:
            for name, column in self._columns.items():
                column += np.asarray(shared[name] if name in shared else getattr(body, name), KINDS[name]).tobytes()
            for name in OPTIONAL_SHAPES:
                if (values := getattr(body, name)) is not None:
                    self._optional[name][len(self._ids)] = values
            self._ids.append(body.id)
            self._seen_by.append(body.cameras)
        for name, entries in self._per_frame.items():
            entries.append(getattr(frame, name))
        self._seeing.append(frame.seeing)
        self.frames += 1

    def arrays(self, frame_id: str, body_model: str) -> dict[str, Array]:
        arrays = {n: np.frombuffer(c, KINDS[n]).reshape(-1, *SHAPES.get(n, ())) for n, c in self._columns.items()}
        for name, rows in self._optional.items():
            arrays[name] = np.full((len(self._ids), *OPTIONAL_SHAPES[name]), np.nan)
            arrays[name][list(rows)] = list(rows.values())
        arrays |= {f"frame_{name}": np.array(own, FRAME_KINDS[name]) for name, own in self._per_frame.items()}
        cameras = list(dict.fromkeys(chain(self._cameras, *self._seeing, *self._seen_by)))
        return arrays | {
            "id": np.array(self._ids, str),
            "camera_names": np.array(cameras, str),
            "cameras": _mask(self._seen_by, cameras),
            "frame_cameras": _mask(self._seeing, cameras),
            "frame_id": np.array(frame_id),
            "body_model": np.array(body_model),
            "format_version": np.array(FORMAT_VERSION),
        }


def _mask(groups: Sequence[tuple[str, ...]], cameras: Sequence[str]) -> Bool[Array, "groups cameras"]:
    return np.array([name in group for group in groups for name in cameras], bool).reshape(len(groups), len(cameras))


def read_arrays(path: Path) -> dict[str, Array]:
    """From a result's folder, or from an `.npz` in its layout."""
    path = path / BODIES_FILE if path.is_dir() else path
    try:
        with np.load(path) as stored:
            arrays = dict(stored)
    except (OSError, ValueError, EOFError, TypeError, BadZipFile) as error:
        raise HmrError(
            f"Cannot read {path} ({error}). Give a folder that `hmr-ros run` wrote, or an .npz like it."
        ) from error
    if arrays.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
        raise HmrError(f"{path} was written by a later release. Update hmr_ros.")
    return arrays


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Raises OSError if another holds the lock. The system frees it when its process ends, however that happens."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_in(parent: Path) -> Iterator[Path]:
    """A hidden folder that goes afterwards. So do those that killed processes left in `parent`."""
    for leftover in parent.glob(f"{SCRATCH}-*"):
        with suppress(OSError), _locked(leftover):
            shutil.rmtree(leftover)
    fresh = Path(tempfile.mkdtemp(prefix=f"{SCRATCH}.", dir=parent))
    with ExitStack() as stack:
        with suppress(OSError):  # Where a file system has no such locks, nothing is taken for a leftover either.
            stack.enter_context(_locked(fresh))
        folder = fresh.rename(parent / fresh.name.replace(f"{SCRATCH}.", f"{SCRATCH}-"))  # Only now can others find it.
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A scratch folder whose files replace those of `out` only once all are whole."""
    with ExitStack() as stack:
        try:
            out.mkdir(parents=True, exist_ok=True)
            folder = stack.enter_context(scratch_in(out))
        except OSError as error:
            raise HmrError(f"Cannot write to {out} ({error.strerror}). Choose another --out.") from error
        yield folder
        files = list(folder.iterdir())
        if blocked := [out / path.name for path in files if (out / path.name).is_dir()]:
            raise HmrError(f"Cannot write {blocked[0]}, which is a folder. Move it, or choose another --out.")
        for path in files:
            os.replace(path, out / path.name)


def set_aside(folder: Path, out: Path) -> Path:
    """Makes what is staged in `folder` spare the result that `out` holds, if any. Returns where it will then be."""
    if not (out / BODIES_FILE).exists():
        return out
    names = chain([INTERRUPTED], (f"{INTERRUPTED}-{number}" for number in count(2)))
    name = next(name for name in names if not os.path.lexists(out / name))
    files = list(folder.iterdir())
    (folder / name).mkdir()
    for path in files:
        path.rename(folder / name / path.name)
    return out / name
