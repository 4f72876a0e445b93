"""Takes a person's silhouette now and then: often while they are new, and seldom once their shape is known."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from hmr_ros.data.views import View, period_of
from hmr_ros.estimation.interface import Effort, Observed
from hmr_ros.frontend.crop_encoder import Cutout, aim
from hmr_ros.inference.threads import Background
from hmr_ros.tracking.prediction import Prediction
from hmr_ros.tracking.track import State
from hmr_ros.vision.observations import CropObservation, Silhouette
from hmr_ros.vision.pretrained import segmenter_session

FIRST_WAIT_S, GROWTH, LONGEST_WAIT_S = 0.15, 1.6, 20.0
BORDER = np.ones((9, 9), np.uint8)  # The mask is not believed this near to the image's edge.


class Silhouettes:
    def __init__(self, device: str) -> None:
        self._session = segmenter_session(device)
        self._clock = 0.0  # It counts periods, as the schedules do.
        self._stamp = -np.inf
        self._taken: dict[int, tuple[int, float]] = {}  # By key: how many, and when the next is due.
        self._started: dict[int, Background[Silhouette]] = {}

    def added(self, views: Sequence[View], people: list[Observed[CropObservation]]) -> list[Observed[CropObservation]]:
        """A silhouette goes with the person's next estimate, so that no frame waits for the network."""
        if (stamp := max(view.stamp for view in views)) == self._stamp:
            return people
        self._stamp = stamp
        self._clock += period_of(views)
        fitted = {own.key: person for person in people if (own := person.prediction) and own.state is State.FITTED}
        keys = [person.prediction.key for person in people if person.prediction]
        self._taken = {key: self._taken.get(key, (0, self._clock)) for key in keys}
        self._started = {key: own for key, own in self._started.items() if key in fitted}
        due = {key: person for key, person in fitted.items() if person.effort is not Effort.UNCHANGED}
        ready = {person: self._started.pop(key) for key, person in due.items() if key in self._started}
        self._start(views, [person.prediction for person in due.values() if person.prediction])
        return [replace(person, silhouette=ready[person].result()) if person in ready else person for person in people]

    def _start(self, views: Sequence[View], predictions: Sequence[Prediction]) -> None:
        """For at most one person, from each of the cameras with a clear view of them in turn."""
        for prediction in predictions:
            count, due_at = self._taken[prediction.key]
            if self._clock >= due_at and (names := prediction.clear_views):
                wait_s = min(FIRST_WAIT_S * GROWTH ** min(count, 20), LONGEST_WAIT_S)
                self._taken[prediction.key] = count + 1, self._clock + wait_s
                (cutout,) = aim(views, [prediction], [[names[count % len(names)]]])
                self._started[prediction.key] = Background(self._segmented, cutout)
                return

    def _segmented(self, cutout: Cutout) -> Silhouette:
        mask = self._session(image=cutout.rgb[None].copy())[0].squeeze() > 0
        return Silhouette(cutout.crop[0], mask, cv2.erode(np.asarray(cutout.rgb.any(-1), np.uint8), BORDER))
