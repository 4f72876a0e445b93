"""What an estimator takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, Protocol, TypeVar

from hmr_ros.tracking.prediction import Prediction
from hmr_ros.tracking.track import Estimate
from hmr_ros.vision.observations import Observation, Silhouette

Kind = TypeVar("Kind", bound=Observation)


class Effort(Enum):
    """How much estimating a person needs in this frame. The front end's schedule decides."""

    FULL = auto()  # All of the estimator.
    BRIEF = auto()  # The prediction is near, so a warm start and two rounds are enough.
    REFINE = auto()  # The prediction is near and the views are many, so the last round may be enough.
    UNCHANGED = auto()  # The person's pixels have not moved, so the last estimate stands.
    PENDING = auto()  # The front end has not been able to look yet.


@dataclass(frozen=True, eq=False)
class Observed(Generic[Kind]):
    """One person in one frame, with at most one observation from each camera."""

    observations: Sequence[Kind]
    prediction: Prediction | None = None  # None for someone whom a search has just found.
    effort: Effort = Effort.FULL
    silhouette: Silhouette | None = None  # From the frame of their last estimate.


class Estimator(Protocol[Kind]):
    def estimate(self, people: Sequence[Observed[Kind]], stamp: float) -> list[Estimate | None]:
        """Each person's body at `stamp`, or None where the observations do not show one."""
