"""Every threshold of tracking."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrackingConfig:
    """The first three are settings, which `data.settings.Settings` describes."""

    people: int
    hold_s: float
    id_memory_s: float

    # A tentative track becomes a person when its estimate has this confidence,
    birth_confidence: float = 0.6
    # and is dropped if no front end has observed it again within this time.
    trial_s: float = 1.0

    # Two bodies whose keypoints are this near, in the median, are one person.
    same_body_m: float = 0.2
    # An estimate is refused as a jump to someone else when it is further from its prediction than `slip_m` and the
    # distance covered at `fastest_m_s`. With one view the distance is vague, and `one_view_slip_m` applies.
    slip_m: float = 0.35
    one_view_slip_m: float = 1.0
    fastest_m_s: float = 4.0

    # A new person gets the id of a missing one by position, if that one could have walked there at this speed
    walking_m_s: float = 1.2
    # within this time,
    position_memory_s: float = 6.0
    # unless their colours differ by this much.
    other_clothes: float = 0.2
    # Anywhere else, their colours must be this near.
    same_clothes: float = 0.08

    # The time constant of the filter on a track's velocity.
    velocity_memory_s: float = 0.08
    # For this long after the views begin to disagree with it, a body keeps facing the way that it did.
    facing_memory_s: float = 0.5
