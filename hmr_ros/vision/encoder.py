"""The frozen encoder: from crops to a small feature pyramid and each view's own landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hmr_ros.geometry import Array, Float
from hmr_ros.inference.resident import Tensor, concatenate
from hmr_ros.vision.crops import HEIGHT, WIDTH

# BlazePose's numbers for `body.landmarks.LANDMARKS`.
BLAZEPOSE = np.array([0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28, 31, 32, 29, 30, 19, 20, 17, 18])
HEAT_CELL_PX = 4
FULL_SIDE_PX = 256
WINDOW = np.arange(-3, 4)
CELLS_PX, CHANNELS = (16, 8, 4), (32, 24, 24)  # Of the pyramid, from coarse to fine.
LEVELS = [(HEIGHT // cell, WIDTH // cell, channels) for cell, channels in zip(CELLS_PX, CHANNELS, strict=True)]
STEPS_PER_SIGMA = 24  # The pyramid is kept in bytes.

# The columns of `Encoded.landmarks`. Positions are in the crop's pixels, and scores are logits.
PEAK, PEAK_SCORE, PEAK_SPREAD = slice(0, 2), 2, 3  # From the heat map.
GUESS, GUESS_DEPTH, VISIBLE, INSIDE = slice(4, 6), 6, 7, 8  # From the regression head.
METRES = slice(9, 12)  # About the hips, along the crop's axes.


@dataclass(frozen=True, eq=False)
class Encoded:
    """The three levels of the pyramid are int8 (*batch, height, width, channels), and stay on a GPU if made there."""

    coarse: Tensor
    middle: Tensor
    fine: Tensor
    landmarks: Float[Array, "*batch 25 12"]
    presence: Float[Array, "*batch"]  # The logit that a person is there.

    @classmethod
    def join(cls, batches: Sequence["Encoded"]) -> "Encoded":
        parts: Any = map(concatenate, zip(*(vars(batch).values() for batch in batches), strict=True))
        return cls(*parts)

    def __getitem__(self, index: Any) -> "Encoded":
        return Encoded(*(part[index] for part in vars(self).values()))

    def reshaped(self, batch: tuple[int, ...]) -> "Encoded":
        """From a flat batch, with no copy."""
        parts: Any = (part.reshape((*batch, *part.shape[1:])) for part in vars(self).values())
        return Encoded(*parts)

    def on_host(self) -> "Encoded":
        return Encoded(*map(np.asarray, vars(self).values()))


def sigmoid(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _peaks(heat: Array) -> Array:
    """(N, 4) from maps (N, H, W): the weighted mean round the highest cell, its score and its spread."""
    count, height, width = heat.shape
    row, column = np.divmod(heat.reshape(count, -1).argmax(1), width)
    rows, columns = (row[:, None] + WINDOW).clip(0, height - 1), (column[:, None] + WINDOW).clip(0, width - 1)
    window = heat[np.arange(count)[:, None, None], rows[:, :, None], columns[:, None]]
    weights = sigmoid(window) + 1e-9
    weights /= weights.sum((1, 2), keepdims=True)
    cells, shares = np.stack([columns, rows], 1), np.stack([weights.sum(1), weights.sum(2)], 1)
    mean = (cells * shares).sum(-1)
    spread = np.sqrt(((cells - mean[..., None]) ** 2 * shares).sum((1, 2)))
    return np.c_[mean * HEAT_CELL_PX - 0.5, window.max((1, 2)), spread]


def decoded(outputs: list[Array]) -> Encoded:
    """From the network's outputs."""
    coarse, middle, fine, heat, guesses, metres, presence = outputs
    count = len(heat)
    peaks = _peaks(heat.reshape(-1, *heat.shape[2:])).reshape(count, -1, 4)
    guesses = guesses.reshape(count, -1, 5)[:, BLAZEPOSE] - [(FULL_SIDE_PX - WIDTH) / 2 + 0.5, 0.5, 0, 0, 0]
    landmarks = np.concatenate([peaks, guesses, metres.reshape(count, -1, 3)[:, BLAZEPOSE]], -1, dtype=np.float32)
    return Encoded(coarse, middle, fine, landmarks, presence.reshape(count))
