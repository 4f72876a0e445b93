"""Where each view puts a body's points."""

from dataclasses import dataclass

from hmr_ros.geometry import Array


@dataclass(frozen=True, eq=False)
class Measurements:
    """Of the first P points of `body.landmarks.SAMPLED`.

    A point's place in a view is x / z, y / z, and its depth over the pelvis's depth.
    """

    T_view_world: Array  # (..., V, 4, 4)
    coordinates: Array  # (..., V, P, 3)
    whitening: Array  # (..., V, P, 3, 3): takes an error of place to sigmas. Zero if unseen.
    calibrated: bool = True  # If not, all views but the first have unknown poses, and these are guesses.
