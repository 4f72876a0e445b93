"""The front end for images. An edge node runs the same one on its own camera."""

from collections.abc import Sequence

from hmr_ros.data.settings import Settings
from hmr_ros.data.views import View
from hmr_ros.estimation.interface import Observed
from hmr_ros.frontend.crop_encoder import CropEncoder
from hmr_ros.frontend.fast_schedule import FastSchedule
from hmr_ros.frontend.schedules import Schedule, ThoroughSchedule
from hmr_ros.frontend.search import PersonSearch
from hmr_ros.frontend.silhouettes import Silhouettes
from hmr_ros.tracking.prediction import Prediction
from hmr_ros.vision.boxes import Detection
from hmr_ros.vision.detector import Detector
from hmr_ros.vision.observations import CropObservation
from hmr_ros.vision.pretrained import pretrained_sessions

ENCODINGS_PER_S = 15  # Of one person, times the square root of `views`. By default that is one in each frame at 30 Hz.


class ImageFrontEnd:
    def __init__(
        self, settings: Settings, encodings_per_s: float | None = None, silhouettes: bool = True, live: bool = False
    ) -> None:
        encoder_session = pretrained_sessions(settings.device)[0]
        self.device = encoder_session.device
        self.thorough = self.device != "cpu" if settings.thorough is None else settings.thorough
        encoder = CropEncoder(encoder_session)
        rate = encodings_per_s or ENCODINGS_PER_S * settings.views**0.5
        calibrated = not settings.no_calibration
        self._schedule: Schedule = (
            ThoroughSchedule(encoder) if self.thorough else FastSchedule(encoder, settings.views, rate, calibrated)
        )
        self._search = PersonSearch(Detector(settings.device), encoder, settings.stills, live)
        self._silhouettes = Silhouettes(self.device) if silhouettes else None

    def reset(self) -> None:
        self._schedule.reset()
        self._search.reset()

    def prepare(self, views: Sequence[View]) -> None:
        if isinstance(self._schedule, FastSchedule):
            self._schedule.prepare(views)

    def observe(self, views: Sequence[View], predictions: Sequence[Prediction]) -> list[Observed[CropObservation]]:
        people = self._schedule.observe(views, predictions)
        return self._silhouettes.added(views, people) if self._silhouettes else people

    def search(self, views: Sequence[View], known: Sequence[Prediction]) -> list[CropObservation]:
        return self._search.search(views, known)

    def detect(self, views: Sequence[View], known: Sequence[Prediction]) -> list[Detection]:
        return self._search.detect(views, known)
