"""Where each view puts a body's points."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hmr_ros.geometry import Array, Float


@dataclass(frozen=True, eq=False)
class Measurements:
    """Measurements of the first points of `body.landmarks.SAMPLED`.

    A point's normalised coordinates in a view are x / z, y / z, and its depth over the pelvis's depth.
    """

    T_view_world: Float[Array, "*batch views 4 4"]
    coordinates: Float[Array, "*batch views points 3"]
    whitening: Float[Array, "*batch views points 3 3"]  # Takes an error in the coordinates to sigmas. Zero if unseen.
    calibrated: bool = True  # If not, all views but the first have unknown poses, and these are guesses.

    @classmethod
    def stack(cls, people: Sequence["Measurements | None"]) -> "Measurements":
        """A batch of people. Missing views and points are padded with ones that say nothing."""
        real = [own for own in people if own]
        shape = len(people), max(len(own.coordinates) for own in real), max(own.coordinates.shape[1] for own in real)
        T_view_world = np.tile(real[0].T_view_world[0], (*shape[:2], 1, 1))
        batch = cls(T_view_world, np.zeros((*shape, 3)), np.zeros((*shape, 3, 3)), real[0].calibrated)
        for row, own in enumerate(people):
            if own:
                views, points = map(slice, own.coordinates.shape[:2])
                batch.T_view_world[row, views] = own.T_view_world
                batch.coordinates[row, views, points] = own.coordinates
                batch.whitening[row, views, points] = own.whitening
        return batch
