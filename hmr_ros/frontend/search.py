"""Searches the images for people whom no track explains."""

from collections.abc import Sequence

import numpy as np

from hmr_ros.body.landmarks import POINT, SHOULDERS
from hmr_ros.data.views import View
from hmr_ros.frontend.crop_encoder import CropEncoder, cut_out
from hmr_ros.frontend.scanning import Scanner
from hmr_ros.geometry import Array, transforms
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.transforms import invert
from hmr_ros.tracking.association import SAME_M, unexplained
from hmr_ros.tracking.prediction import Prediction
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.detector import Detection, Detector, guesses, merged
from hmr_ros.vision.observations import CropObservation

LEAST_PRESENCE = -1  # The logit that a detection's crop needs.
MOST_GUESSES = 3
FACE = [POINT["nose"], POINT["left_ear"], POINT["right_ear"]]


def bodies_in(camera: Camera, known: Sequence[Prediction]) -> list[Array]:
    """The known people's points in this camera's world. Without a calibration, each has a world of their own."""
    return [
        own.points
        if placed is camera
        else transforms.apply(invert(camera.T_camera_world) @ placed.T_camera_world, own.points)
        for own in known
        if (placed := own.cameras.get(camera.name))
    ]


def _is_known(detection: Detection, camera: Camera, bodies: Sequence[Array]) -> bool:
    for points in bodies:
        face = points[FACE].mean(0)
        pixels = camera.project(np.array([face, points[SHOULDERS].mean(0)]))
        reach = SAME_M * camera.lens.matrix[0, 0] / np.linalg.norm(face - camera.centre)
        if (np.linalg.norm(pixels - [detection.face, detection.shoulders], axis=-1) < (reach, 1.5 * reach)).all():
            return True
    return False


class PersonSearch:
    def __init__(self, detector: Detector, encoder: CropEncoder, guessing: bool) -> None:
        """With `guessing`, crops are also tried blind once a second while the first camera shows nobody."""
        self._detector = detector
        self._encoder = encoder
        self._guessing = guessing
        self.reset()

    def reset(self) -> None:
        self._scanner = Scanner()
        self._guessed_at = -np.inf

    def __call__(self, views: Sequence[View], known: Sequence[Prediction]) -> list[CropObservation]:
        bodies = {view: bodies_in(view.camera, known) for view in views}
        scans = self._scanner.choose(bodies)
        found: dict[View, list[Detection]] = {view: [] for view in views}
        for (view, _), detections in zip(scans, self._detector([(v.image, tile) for v, tile in scans]), strict=True):
            found[view] += detections
        new = [
            (view, one)
            for view in views
            for one in merged(found[view])
            if not _is_known(one, view.camera, bodies[view])
        ]
        observations = self._encode(new)
        first = views[0]
        if self._guessing and not known and not found[first] and first.stamp - self._guessed_at >= 1:
            self._guessed_at = first.stamp
            blind = self._encode([(first, guess) for guess in guesses(first.image.size)])
            observations += sorted(blind, key=lambda own: -own.scores.sum())[:MOST_GUESSES]
        return [
            observation
            for view in views
            for observation in unexplained([own for own in observations if own.camera is view.camera], bodies[view])
        ]

    def _encode(self, detections: Sequence[tuple[View, Detection]]) -> list[CropObservation]:
        if not detections:
            return []
        crops = Crops.join([detection.crop(view.camera) for view, detection in detections])
        encoded = self._encoder.encode(cut_out([view for view, _ in detections], crops))
        return [own for own in encoded if own.presence > LEAST_PRESENCE]
