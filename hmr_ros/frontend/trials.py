"""Decides when the encoder tries each candidate's box, so that no frame pays for many doubtful ones."""

from collections.abc import Sequence

from hmr_ros.data.views import View
from hmr_ros.frontend.box_crops import BoxCrops, Trial
from hmr_ros.frontend.candidate import Candidate
from hmr_ros.frontend.crop_encoder import CropEncoder
from hmr_ros.vision.observations import CropObservation


class Trials:
    """A box gets its first framing at once. The unclear ones then take turns in the background, one in each frame."""

    def __init__(self, encoder: CropEncoder) -> None:
        self._crops = BoxCrops(encoder)
        self._unfinished: dict[Candidate, Trial] = {}

    def step(
        self, cameras: Sequence[tuple[View, Sequence[Candidate]]], clock: float, at_once: bool
    ) -> list[CropObservation]:
        """The crops of these images that seem to hold a person. With `at_once`, nothing is put off."""
        views = {own: view for view, candidates in cameras for own in candidates if own.may_fit}
        unfinished = {own: trial for own, trial in self._unfinished.items() if own in views}
        for own, trial in unfinished.items():
            trial.view, trial.box = views[own], own.box
        new = {own: Trial(own.box, view) for own, view in views.items() if own.takes_turn_to_fit(clock)}
        self._crops.try_first(list(new.values()))
        done = [trial for trial in new.values() if trial.clear]
        unfinished = {own: trial for own, trial in (unfinished | new).items() if trial not in done}

        due = [unfinished.pop(own) for own, trial in list(unfinished.items()) if at_once or trial.started]
        self._crops.finish(due)
        if unfinished:
            self._crops.start_others(unfinished[max(unfinished, key=lambda own: (own.person, own.score))])
        names = {view.camera.name for view, _ in cameras}
        absent = {own: trial for own, trial in self._unfinished.items() if trial.view.camera.name not in names}
        self._unfinished = absent | unfinished
        return [result for trial in done + due if (result := trial.result)]
