"""Aims the encoder at a box, in which the hips and the way up are unknown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.body.landmarks import HIPS, POINT, SHOULDERS
from hmr_ros.data.views import View
from hmr_ros.frontend.crop_encoder import CropEncoder, Cutout, cut_out
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rotations import look_along
from hmr_ros.geometry.transforms import rigid
from hmr_ros.vision import boxes
from hmr_ros.vision.boxes import Box
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.encoder import GUESS
from hmr_ros.vision.observations import CropObservation

CLEAR_SCORE = 10  # A crop whose keypoints' scores add up to this shows a person so well that no other is tried.
DOUBTFUL = -2  # A crop whose logit of presence is above this is worth aiming again.
CROWN = 1.6  # From the hips to the top of the head, in lengths of the torso.
FIRST, OTHERS = slice(1), slice(1, None)  # Of the framings.


def _framings(box: Box, size: tuple[int, int]) -> list[tuple[Array, Array]]:
    """Guesses at the hips' pixel and at the offset from there to the top of the head, the likeliest first."""
    (width, height), middle = boxes.sides(box), boxes.centre(box)
    up, sideways = np.array([0, -0.53 * max(width, height)]), np.array([0.53 * max(width, height), 0])
    _, cut_above, _, cut_below = boxes.cut_sides(box, size)
    whole = [(middle, up)]
    upper_body = [(np.array([middle[0], box[3] - 0.1 * height]), np.array([0, -0.95 * height]))]
    if width > height:
        return [*upper_body, (middle, sideways), (middle, -sideways), *whole]
    if cut_above and not cut_below:
        return [*whole, (np.array([middle[0], box[1]]), 2 * up)]
    return [*whole, *upper_body, (middle, -up)]  # The last is for a camera that hangs upside down.


def _crop(view: View, hips: Array, up: Array) -> Crops:
    to_hips, to_top = view.camera.rays(np.array([hips, hips + up]))
    rotation = look_along(to_hips, to_top - to_hips)
    return Crops.framing(view.camera.centre[None], rotation[None], to_hips[None], to_top[None, None])


def _aimed_again(observation: CropObservation, camera: Camera) -> Crops:
    """By the encoder's own landmarks, which may be about right in a crop that is well off."""
    landmarks = observation.encoded.landmarks[0, :, GUESS]
    hips, shoulders = landmarks[HIPS].mean(0), landmarks[SHOULDERS].mean(0)
    rays = observation.crop[0].rays(np.vstack([hips, hips + CROWN * (shoulders - hips), landmarks]))
    shown = camera.sees(camera.centre + rays)
    shown[1] = True
    return Crops.framing(camera.centre[None], look_along(rays[0], rays[1] - rays[0])[None], rays[:1], rays[None, shown])


def _repeated(observation: CropObservation, camera: Camera) -> Crops:
    """The same crop, from where the camera is now."""
    rotation = observation.crop.T_crop_world[:, :3, :3]
    return replace(observation.crop, T_crop_world=rigid(rotation, -rotation @ camera.centre))


@dataclass(eq=False)
class Trial:
    """The search for the crop that shows the person in one box best."""

    box: Box
    view: View  # The camera's newest. Its image is only read during that frame.
    best: CropObservation | None = None
    started: Sequence[Cutout] = ()

    @property
    def clear(self) -> bool:
        return self.best is not None and self.best.scores.sum() >= CLEAR_SCORE

    @property
    def result(self) -> CropObservation | None:
        """If the box seems to hold a person in the newest image, the crop in which the encoder is surest of them."""
        best = self.best
        fresh = best and best.stamp == self.view.stamp
        return best if best and fresh and best.presence > 0 and not _is_squeezed(best, self.box) else None

    def framed(self, which: slice) -> list[Crops]:
        return [_crop(self.view, *framing) for framing in _framings(self.box, self.view.image.size)[which]]

    def take(self, new: CropObservation) -> None:
        if new.presence > DOUBTFUL and (self.best is None or _worth(new) > _worth(self.best)):
            self.best = new

    def last_crops(self) -> list[Crops]:
        """An earlier image's best crop only says where to look, and is forgotten."""
        if self.best is None:
            return []
        crops = [] if self.clear else [_aimed_again(self.best, self.view.camera)]
        if self.best.stamp != self.view.stamp:
            crops += [_repeated(self.best, self.view.camera)] * (self.best.presence > 0)
            self.best = None
        return crops


class BoxCrops:
    """Most people are clear in a box's first framing. Most boxes that need the others are things."""

    def __init__(self, encoder: CropEncoder) -> None:
        self._encoder = encoder

    def try_first(self, trials: Sequence[Trial]) -> None:
        self._attempt(trials, lambda trial: trial.framed(FIRST))

    def start_others(self, trial: Trial) -> None:
        """In the background, until `finish`."""
        crops = trial.framed(OTHERS)
        trial.started = list(map(self._encoder.started, cut_out([trial.view] * len(crops), Crops.join(crops))))

    def finish(self, trials: Sequence[Trial]) -> None:
        """Tries the other framings, and then aims again by the best of them."""
        self._attempt([own for own in trials if not own.started], lambda trial: trial.framed(OTHERS))
        for trial in trials:
            for new in self._encoder.encode(trial.started):
                trial.take(new)
        self._attempt(trials, Trial.last_crops)

    def _attempt(self, trials: Sequence[Trial], crops: Callable[[Trial], Sequence[Crops]]) -> None:
        if orders := [(trial, crop) for trial in trials for crop in crops(trial)]:
            owners, own = zip(*orders, strict=True)
            cutouts = cut_out([trial.view for trial in owners], Crops.join(own))
            for trial, new in zip(owners, self._encoder.encode(cutouts), strict=True):
                trial.take(new)


def _is_squeezed(observation: CropObservation, box: Box) -> bool:
    """The encoder looks for a face. Shown legs alone, it half sees a whole small person in them."""
    _, cut_above, _, cut_below = boxes.cut_sides(box, observation.camera.lens.size)
    unclear = observation.scores.sum() < CLEAR_SCORE
    return bool(cut_above and not cut_below and unclear and observation.scores[POINT["nose"]] > 0)


def _worth(observation: CropObservation) -> tuple[bool, float]:
    return observation.presence > 0, observation.scores.sum()
