"""Where each view puts a body's points."""

from dataclasses import dataclass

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
