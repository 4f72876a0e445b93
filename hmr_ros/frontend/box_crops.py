"""Aims the encoder at a box, in which the hips and the way up are unknown."""

from collections.abc import Callable, Sequence

import numpy as np

from hmr_ros.body.landmarks import HIPS, POINT, SHOULDERS
from hmr_ros.data.views import View
from hmr_ros.frontend.crop_encoder import CropEncoder, cut_out
from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import look_along
from hmr_ros.vision import boxes
from hmr_ros.vision.boxes import Box
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.encoder import GUESS
from hmr_ros.vision.observations import CropObservation

CLEAR_SCORE = 10  # A crop whose keypoints' scores add up to this shows a person so well that no other is tried.
DOUBTFUL = -2  # A crop whose logit of presence is above this is worth aiming again.
CROWN = 1.6  # From the hips to the top of the head, in lengths of the torso.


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


def _aimed_again(observation: CropObservation) -> Crops:
    """By the encoder's own landmarks, which may be about right in a crop that is well off."""
    camera, landmarks = observation.camera, observation.encoded.landmarks[0, :, GUESS]
    hips, shoulders = landmarks[HIPS].mean(0), landmarks[SHOULDERS].mean(0)
    rays = observation.crop[0].rays(np.vstack([hips, hips + CROWN * (shoulders - hips), landmarks]))
    shown = camera.sees(camera.centre + rays)
    shown[1] = True
    return Crops.framing(camera.centre[None], look_along(rays[0], rays[1] - rays[0])[None], rays[:1], rays[None, shown])


def observe_boxes(encoder: CropEncoder, found: Sequence[tuple[View, Box]]) -> list[CropObservation]:
    """For each box that seems to hold a person, the crop in which the encoder is surest of them."""
    framings = [_framings(box, view.image.size) for view, box in found]
    best: dict[int, CropObservation] = {}

    def attempt(crops: Callable[[int], Sequence[Crops]]) -> None:
        unclear = [row for row in range(len(found)) if row not in best or best[row].scores.sum() < CLEAR_SCORE]
        if orders := [(row, crop) for row in unclear for crop in crops(row)]:
            rows, own = zip(*orders, strict=True)
            cutouts = cut_out([found[row][0] for row in rows], Crops.join(own))
            for row, new in zip(rows, encoder.encode(cutouts), strict=True):
                if new.presence > DOUBTFUL and (row not in best or _worth(new) > _worth(best[row])):
                    best[row] = new

    attempt(lambda row: [_crop(found[row][0], *framings[row][0])])
    attempt(lambda row: [_crop(found[row][0], *framing) for framing in framings[row][1:]])
    attempt(lambda row: [_aimed_again(best[row])] if row in best else [])
    return [best[row] for row in sorted(best) if best[row].presence > 0 and not _is_squeezed(best[row], found[row][1])]


def _is_squeezed(observation: CropObservation, box: Box) -> bool:
    """The encoder looks for a face. Shown legs alone, it half sees a whole small person in them."""
    _, cut_above, _, cut_below = boxes.cut_sides(box, observation.camera.lens.size)
    unclear = observation.scores.sum() < CLEAR_SCORE
    return bool(cut_above and not cut_below and unclear and observation.scores[POINT["nose"]] > 0)


def _worth(observation: CropObservation) -> tuple[bool, float]:
    return observation.presence > 0, observation.scores.sum()
