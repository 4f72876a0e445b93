"""A folder of weights: PaFF's two networks, how to turn their precision into a covariance, and t-HMMR."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hmr_ros.body.pose import STEP, Pose
from hmr_ros.body.prior import prior_cost
from hmr_ros.data.assets import WEIGHTS
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array, Float, Int
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.inference.downloads import sha256
from hmr_ros.inference.sessions import Session

START_FILE, FEEDBACK_FILE, CARD_FILE = "start.onnx", "feedback.onnx", "weights.json"
TEMPORAL_FILE = "temporal.onnx"
PARAMETERS_FILE = "parameters.npz"  # The same networks, for fine-tuning.
FORMAT_VERSION = 2  # The graphs of version 1 take one person at a time.
REQUIRED = ("format_version", "digest", "inflation")
PRIOR_INFLATION = 2  # People stray further than the captured poses do.
LARGEST_INFLATION = 1e9
FLOOR_M = 0.008  # No joint is surer than the body model is exact.


@dataclass(frozen=True, eq=False)
class Card:
    """The part of the weights that needs no network."""

    digest: str
    inflation: Float[Array, " 4"]  # By what factor 1, 2, 3, and 4 or more views overstate their precision.
    temporal: bool = False  # Whether the folder has a t-HMMR of its own.

    def covariance(
        self,
        problem: Quadratic,
        pose: Pose,
        jacobian: Float[Array, "*batch points 3 79"],
        views: Int[Array, "*batch"] | int,
    ) -> Float[Array, "*batch points 3 3"]:
        """The covariance of some points. The views' part of `problem` is loosened far more than the priors'."""
        factor = self.inflation[np.clip(views, 1, len(self.inflation)) - 1][..., None, None]
        prior = prior_cost(pose).hessian * np.maximum(factor / PRIOR_INFLATION - 1, 0)
        loosened = problem.with_cost(slice(STEP), Quadratic(prior, np.zeros(STEP)))
        return factor[..., None] * loosened.covariance(jacobian) + FLOOR_M**2 * np.eye(3)


def _inflation(factors: Any) -> Array:
    numeric = isinstance(factors, list) and all(type(factor) in (int, float) for factor in factors)
    if not (numeric and factors and all(0 < factor <= LARGEST_INFLATION for factor in factors)):
        raise ValueError(f"`inflation` in {CARD_FILE} is not a list of numbers above 0, up to {LARGEST_INFLATION:.0e}")
    return np.array(factors, float)


def _stored(folder: Path) -> Any:
    try:
        stored = json.loads((folder / CARD_FILE).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{CARD_FILE} is not JSON ({error})") from error
    if missing := [key for key in REQUIRED if not isinstance(stored, dict) or key not in stored]:
        raise ValueError(f"{CARD_FILE} lacks `{missing[0]}`")
    return stored


def read_card(folder: Path | None = None) -> Card:
    folder = folder or WEIGHTS
    try:
        stored = _stored(folder)
        if stored["format_version"] not in range(1, FORMAT_VERSION + 1):
            raise ValueError(
                f"their format is {stored['format_version']!r}, and this release reads up to {FORMAT_VERSION}"
            )
        temporal = stored.get("temporal_digest")
        if stored["digest"] != _digest(folder) or (temporal and temporal != _digest(folder, [TEMPORAL_FILE])):
            raise ValueError(f"the networks do not match the digest in {CARD_FILE}")
        return Card(stored["digest"], _inflation(stored["inflation"]), bool(temporal))
    except (OSError, ValueError) as error:
        raise HmrError(
            f"Cannot use the weights in {folder}: {error}. Give a folder that `hmr-ros train` or `adapt` wrote, or "
            "leave the option out to use the shipped ones."
        ) from error


def _digest(folder: Path, names: Sequence[str] = (START_FILE, FEEDBACK_FILE)) -> str:
    return sha256(b"".join((folder / name).read_bytes() for name in names))[:12]


def write_card(folder: Path, inflation: list[float]) -> None:
    card = {"format_version": FORMAT_VERSION, "digest": _digest(folder), "inflation": inflation}
    if (folder / TEMPORAL_FILE).exists():
        card["temporal_digest"] = _digest(folder, [TEMPORAL_FILE])
    (folder / CARD_FILE).write_text(json.dumps(card, indent=2) + "\n")


@dataclass(frozen=True, eq=False)
class Weights:
    card: Card
    start: Session
    feedback: Session

    @classmethod
    def load(cls, folder: Path | None = None, device: str = "cpu") -> "Weights":
        card = read_card(folder)
        return cls(card, *(Session((folder or WEIGHTS) / name, device) for name in (START_FILE, FEEDBACK_FILE)))


@dataclass(frozen=True, eq=False)
class TemporalWeights:
    network: Session
    reads: str  # The digest of the PaFF whose features it knows. It does without any others.

    @classmethod
    def load(cls, folder: Path | None = None) -> "TemporalWeights":
        """The shipped t-HMMR serves a folder that has none."""
        folder = folder if folder and read_card(folder).temporal else WEIGHTS
        return cls(Session(folder / TEMPORAL_FILE), read_card(folder).digest)
