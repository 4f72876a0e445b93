"""What the frame loop asks of a front end."""

from collections.abc import Sequence
from typing import Protocol, TypeVar, runtime_checkable

from hmr_ros.data.views import BaseView
from hmr_ros.estimation.interface import Kind, Observed
from hmr_ros.tracking.prediction import Prediction
from hmr_ros.vision.boxes import Detection

Input = TypeVar("Input", bound=BaseView, contravariant=True)


class FrontEnd(Protocol[Input, Kind]):
    """Turns one kind of view into one kind of observation. It knows people only by their predictions' keys."""

    def reset(self) -> None:
        """Forgets the frames so far, because time has jumped back or the film has cut."""

    def observe(self, views: Sequence[Input], predictions: Sequence[Prediction]) -> list[Observed[Kind]]:
        """Looks for each predicted person. It may be called again in the same frame, for tentative tracks."""

    def search(self, views: Sequence[Input], known: Sequence[Prediction]) -> list[Kind]:
        """Looks for people other than the `known` ones. It is called once in each frame."""

    def detect(self, views: Sequence[Input], known: Sequence[Prediction]) -> list[Detection]:
        """The boxes of people whom no mesh may fit. It is called last in each frame, with the new tracks known."""


@runtime_checkable
class LooksAhead(Protocol[Input]):
    """A front end that can start on a frame early: in a recording, while the frame before is estimated."""

    def prepare(self, views: Sequence[Input]) -> None:
        """It gets each frame's views as early as they are at hand, and may get them twice. It changes no result."""
