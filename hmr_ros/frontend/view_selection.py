"""Which cameras are worth using for a person."""

from collections.abc import Mapping

import numpy as np

from hmr_ros.body.landmarks import HIPS
from hmr_ros.geometry.rotations import unit
from hmr_ros.tracking.coverage import LEAST_PX_PER_M
from hmr_ros.tracking.prediction import Prediction

LEAST_VISIBLE = 0.2  # The share of a person's points that must lie in the image.
ENOUGH_PX_PER_M = 110  # A crop holds no more detail than this.
LOYALTY = 1.3  # The factor on the worth of a view in use. Cameras disagree a little, so each change moves the body.


def _px_per_m(prediction: Prediction, name: str) -> float:
    camera = prediction.cameras[name]
    offset = prediction.points[HIPS[0]] - camera.centre
    return float(camera.lens.matrix[0, 0] / max(np.sqrt(offset @ offset), 0.1))


def usable_views(prediction: Prediction) -> list[str]:
    """The cameras that have the person in their image, at a usable size."""
    return [
        name
        for name, visibility in prediction.visibility.items()
        if np.count_nonzero(visibility) >= LEAST_VISIBLE * len(visibility)
        and _px_per_m(prediction, name) >= LEAST_PX_PER_M
    ]


def best_views(prediction: Prediction, promise: Mapping[str, float], most: int) -> list[str]:
    """Greedily chooses the views that add the most to what is known of the person's position.

    `promise` has the candidates, each with a factor on its worth. The first is always kept if its factor is infinite.
    """
    names = list(promise)
    if len(names) <= most:
        return names
    worths = [
        (LOYALTY if name in prediction.seen_by else min(promise[name], 1))
        * (prediction.visibility[name] ** 2).mean()
        * min(_px_per_m(prediction, name) / ENOUGH_PX_PER_M, 1)
        for name in names
    ]
    rays = unit(prediction.points[HIPS[0]] - np.array([prediction.cameras[name].centre for name in names]))
    gains = np.reshape(worths, (-1, 1, 1)) * (np.eye(3) - rays[:, :, None] * rays[:, None])
    chosen = [0] if np.isinf(promise[names[0]]) else []
    while len(chosen) < most:
        volumes = np.linalg.det(0.05 * np.eye(3) + gains[chosen].sum(0) + gains)
        volumes[chosen] = -1
        chosen.append(int(volumes.argmax()))
    return [names[index] for index in sorted(chosen)]
