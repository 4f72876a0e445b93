"""The front end for another detector's keypoints: it only has to say whose they are."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hmr_ros.data.limits import MOST_CAMERAS
from hmr_ros.data.views import KeypointView
from hmr_ros.estimation.interface import Observed
from hmr_ros.tracking.association import Rays, assign, unexplained
from hmr_ros.tracking.prediction import Prediction
from hmr_ros.tracking.track import State
from hmr_ros.vision.boxes import Detection
from hmr_ros.vision.observations import Observation

LEAST_SCORE = 0.1  # Of a keypoint.
LEAST_TOTAL = 3.0  # Of the scores of a person's keypoints.
GATE_M = 0.3  # Keypoints further than this from a prediction, on average, are not that person's.


@lru_cache(MOST_CAMERAS)
def _observations(view: KeypointView) -> list[Observation]:
    people = view.people[view.people[..., 2].sum(1) >= LEAST_TOTAL]
    if not len(people):
        return []
    scores = people[..., 2].clip(0, 1) * (people[..., 2] >= LEAST_SCORE)
    rays = view.camera.rays(people[..., :2])
    return [Observation(view.camera, view.stamp, *own) for own in zip(rays, scores, strict=True)]


class KeypointFrontEnd:
    def reset(self) -> None:
        """It keeps nothing from one frame to the next."""

    def observe(self, views: Sequence[KeypointView], predictions: Sequence[Prediction]) -> list[Observed[Observation]]:
        bodies = np.array([prediction.points for prediction in predictions])
        # Tentative tracks may be observed without the others, whose keypoints they must not take.
        taken = [] if any(own.state is not State.TENTATIVE for own in predictions) else list(predictions[0].others)
        assigned: list[list[Observation]] = [[] for _ in predictions]
        for found in filter(None, map(_observations, views)):
            costs = Rays.of(found).distances(np.array([*bodies, *taken])) / GATE_M
            for row, column in assign(costs):
                if row < len(predictions):
                    assigned[row].append(found[column])
        return [Observed(own, prediction) for own, prediction in zip(assigned, predictions, strict=True)]

    def search(self, views: Sequence[KeypointView], known: Sequence[Prediction]) -> list[Observation]:
        everyone = [observation for view in views for observation in _observations(view)]
        return unexplained(everyone, [own.points for own in known if own.state is not State.PREDICTED])

    def detect(self, views: Sequence[KeypointView], known: Sequence[Prediction]) -> list[Detection]:
        return []
