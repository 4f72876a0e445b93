"""Fusion and the temporal stage in one object, for commands and for Python users."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise, starmap
from typing import Any

from hmr_ros.body.files import load_body
from hmr_ros.data.bodies import Frame
from hmr_ros.data.errors import HmrError
from hmr_ros.data.settings import Settings
from hmr_ros.data.views import KeypointView, View, check_views
from hmr_ros.paff.weights import TemporalWeights, read_card
from hmr_ros.pipeline import assembly
from hmr_ros.pipeline.fusion import Fusion
from hmr_ros.pipeline.timing import StageTimer
from hmr_ros.temporal.causal import CausalSmoother
from hmr_ros.temporal.forecast import Forecaster
from hmr_ros.temporal.offline import smooth_offline

Views = Sequence[View] | Sequence[KeypointView]


def _batches(frames: Iterator[Frame], size: int) -> Iterator[list[Frame]]:
    """The frames before an error still come out."""
    batch: list[Frame] = []
    try:
        for frame in frames:
            batch.append(frame)
            if len(batch) == size:
                yield batch
                batch = []
    except (Exception, KeyboardInterrupt):
        yield batch
        raise
    yield batch


class Pipeline:
    """Hand it each frame's views, and get the bodies."""

    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        self.settings = replace(settings, temporal="off") if settings.stills else settings
        self.model = load_body(settings.body_model)
        self.card = read_card(settings.weights)
        self.timer = StageTimer()
        self.fusion: Fusion[Any, Any] | None = None  # The first frame says which kind of views it is for.
        self._kind: type | None = None
        self._weights = TemporalWeights.load(settings.weights)
        self._smoother = CausalSmoother(self.model, self._weights)
        self._forecaster = Forecaster(settings.forecast)

    def step(self, views: Views) -> Frame:
        """One frame, at once."""
        if self.settings.temporal == "full":
            raise HmrError("`full` smoothing looks ahead. Hand all the frames to `run`, or choose `causal`.")
        return self._smoothed([self._fused(views)])[0]

    def run(self, frames: Iterable[Views], batch: int = 1) -> Iterator[Frame]:
        """A result for each frame, in order. It reads one frame ahead, and with `full` smoothing all of them.

        With a larger `batch`, results come that many at a time. They are the same, and take less time.
        """
        if batch < 1:
            raise HmrError(f"`batch` is {batch}. Give a number of frames, from 1.")
        fused = starmap(self._fused, pairwise(chain(self.timer.each("input", iter(frames)), [()])))
        if self.settings.temporal == "full":
            forecast = map(self._with_causal_forecast, fused) if self.settings.forecast else fused
            return self.timer.each("temporal", smooth_offline(self.model, self._weights, forecast))
        return chain.from_iterable(map(self._smoothed, _batches(fused, batch)))

    def _fused(self, views: Views, upcoming: Views = ()) -> Frame:
        check_views(views)
        if upcoming:
            check_views(upcoming)
        with self.timer.stage("fusion"):
            if self.fusion is None or type(views[0]) is not self._kind:
                self._kind = type(views[0])
                build: Any = assembly.for_keypoints if self._kind is KeypointView else assembly.for_images
                self.fusion = build(self.settings)
            assert self.fusion
            return self.fusion.step(views, upcoming if upcoming and type(upcoming[0]) is self._kind else ())

    def _smoothed(self, frames: list[Frame]) -> list[Frame]:
        with self.timer.stage("temporal"):
            if self.settings.temporal != "off":
                frames = self._smoother.steps(frames)
            return list(map(self._forecaster.step, frames))

    def _with_causal_forecast(self, frame: Frame) -> Frame:
        """Still unsmoothed. A forecast from `full` smoothing's joints would know the future that it claims to tell."""
        (causal,) = self._smoothed([frame])
        bodies = tuple(
            replace(body, forecast_joints=own.forecast_joints, forecast_covariance=own.forecast_covariance)
            for body, own in zip(frame.bodies, causal.bodies, strict=True)
        )
        return replace(frame, bodies=bodies, forecast=causal.forecast)
