"""The thresholds of tracking."""

from dataclasses import dataclass

from hmr_ros.data.settings import Settings


@dataclass(frozen=True)
class TrackingConfig:
    """The first three are settings, which `data.settings.Settings` describes."""

    people: int
    hold_s: float
    id_memory_s: float

    # The terms of `existence.Existence`, as logs of odds. A mesh's own term is the logit of its confidence
    # less `fit_offset`, from minus `poorest_fit` to `best_fit`. A clear mesh so outweighs a doubtful verdict.
    fit_offset: float = 2.0
    poorest_fit: float = 1.0
    best_fit: float = 2.5
    surest_logit: float = 5.0  # Of the mesh and the verdict together, since a picture of a person satisfies both.
    no_mesh_logit: float = 2.5  # Against a box in which the encoder finds no body.
    stereo_logit: float = 2.5  # For a mesh on which two views agree.
    picture_logit: float = 3.0  # Against, for each camera that finds nobody where something has never moved,
    hidden_logit: float = 0.3  # and where it has.

    # A lost person is held for the whole of `hold_s` if their probability was ever above `certain`, or above a half
    # for `proving_s`. Anything that passed for a person only briefly is held in proportion, but is looked for
    # for `least_hold_s`, which is what the detectors need, and in at least three frames.
    certain: float = 0.93
    proving_s: float = 4.0
    least_hold_s: float = 0.25

    # A new track is dropped if no front end has observed it again within this time. A person who was walking out of
    # view is held for no longer.
    grace_s: float = 0.5

    # Two bodies whose keypoints are this near, in the median, are one person.
    same_body_m: float = 0.2
    # Two positions within this many sigmas of each other may be one person's.
    gate_sigmas: float = 3.0
    # The sigma of a lost person's position grows at this speed. Nobody moves faster than `fastest_m_s`.
    wander_m_s: float = 0.5
    fastest_m_s: float = 4.0

    # Someone who turns up where a person was lost is that person, unless their colours differ by this much.
    other_clothes: float = 0.2
    # For the person whom a robot is locked on to, this much.
    locked_clothes: float = 0.12
    # Anywhere else, and after a person has left, their colours must be this near.
    same_clothes: float = 0.08
    # A cut changes the light and the side that is seen, and seldom the people.
    cut_clothes: float = 0.12

    # The time constant of the filter on a track's velocity.
    velocity_memory_s: float = 0.08
    # For this long after the views begin to disagree with it, a body keeps facing the way that it did.
    facing_memory_s: float = 0.5

    @classmethod
    def of(cls, settings: Settings) -> "TrackingConfig":
        return cls(settings.people, settings.hold_s, settings.id_memory_s)
