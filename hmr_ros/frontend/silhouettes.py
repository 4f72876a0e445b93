"""Takes a person's silhouette now and then: often while they are new, and seldom once their shape is known."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from hmr_ros.data.views import View, period_of
from hmr_ros.estimation.interface import Effort, Observed
from hmr_ros.frontend.crop_encoder import aim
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

    def added(self, views: Sequence[View], people: list[Observed[CropObservation]]) -> list[Observed[CropObservation]]:
        """At most one person in a frame gets one, from each of the cameras with a clear view of them in turn."""
        if (stamp := max(view.stamp for view in views)) == self._stamp:
            return people
        self._stamp = stamp
        self._clock += period_of(views)
        keys = [person.prediction.key for person in people if person.prediction]
        self._taken = {key: self._taken.get(key, (0, self._clock)) for key in keys}
        for row, person in enumerate(people):
            prediction = person.prediction
            if not prediction or prediction.state is not State.FITTED or person.effort is Effort.UNCHANGED:
                continue
            count, due_at = self._taken[prediction.key]
            if self._clock >= due_at and (names := prediction.clear_views):
                self._taken[prediction.key] = (
                    count + 1,
                    self._clock + min(FIRST_WAIT_S * GROWTH ** min(count, 20), LONGEST_WAIT_S),
                )
                (cutout,) = aim(views, [prediction], [[names[count % len(names)]]])
                mask = self._session(image=cutout.rgb[None].copy())[0].squeeze() > 0
                usable = cv2.erode(np.asarray(cutout.rgb.any(-1), np.uint8), BORDER)
                return [
                    *people[:row],
                    replace(person, silhouette=Silhouette(cutout.crop[0], mask, usable)),
                    *people[row + 1 :],
                ]
        return people
