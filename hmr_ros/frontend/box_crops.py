"""Aims the encoder at a box, in which the hips and the way up are unknown."""

from collections.abc import Sequence

import numpy as np

from hmr_ros.data.views import View
from hmr_ros.frontend.crop_encoder import CropEncoder, cut_out
from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import look_along
from hmr_ros.vision import boxes
from hmr_ros.vision.boxes import Box
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.observations import CropObservation

CLEAR_SCORE = 10  # A crop whose keypoints' scores add up to this shows a person so well that no other is tried.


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


def observe_boxes(encoder: CropEncoder, found: Sequence[tuple[View, Box]]) -> list[CropObservation]:
    """For each box that seems to hold a person, the crop in which the encoder is surest of them."""
    framings = [_framings(box, view.image.size) for view, box in found]
    best: dict[int, CropObservation] = {}
    for tried in (slice(1), slice(1, None)):
        unclear = [row for row in range(len(found)) if row not in best or best[row].scores.sum() < CLEAR_SCORE]
        orders = [(row, found[row][0], framing) for row in unclear for framing in framings[row][tried]]
        if not orders:
            break
        crops = Crops.join([_crop(view, *framing) for _, view, framing in orders])
        for (row, _, _), own in zip(
            orders, encoder.encode(cut_out([view for _, view, _ in orders], crops)), strict=True
        ):
            if own.presence > 0 and (row not in best or own.scores.sum() > best[row].scores.sum()):
                best[row] = own
    return [best[row] for row in sorted(best)]
