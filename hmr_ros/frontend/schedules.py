"""A schedule decides what is encoded in each frame, and how much estimating each person then needs."""

from collections.abc import Sequence
from typing import Protocol

from hmr_ros.data.views import View
from hmr_ros.estimation.interface import Observed
from hmr_ros.frontend.crop_encoder import CropEncoder, aim
from hmr_ros.frontend.view_selection import usable_views
from hmr_ros.tracking.prediction import Prediction
from hmr_ros.vision.observations import CropObservation


class Schedule(Protocol):
    def reset(self) -> None: ...

    def observe(self, views: Sequence[View], predictions: Sequence[Prediction]) -> list[Observed[CropObservation]]: ...


class ThoroughSchedule:
    """The paper's: every view of every person is encoded in every frame, and goes through all of PaFF."""

    def __init__(self, encoder: CropEncoder) -> None:
        self._encoder = encoder

    def reset(self) -> None:
        """It keeps nothing from one frame to the next."""

    def observe(self, views: Sequence[View], predictions: Sequence[Prediction]) -> list[Observed[CropObservation]]:
        cameras = [usable_views(prediction) for prediction in predictions]
        encoded = iter(self._encoder.encode(aim(views, predictions, cameras)))
        return [Observed([next(encoded) for _ in own], p) for p, own in zip(predictions, cameras, strict=True)]
