"""Whether two tracks, or a track and a box, are of one person. A cost is under 1 where they may be."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hmr_ros.geometry import Array, Bool, Float
from hmr_ros.geometry.rotations import unit
from hmr_ros.tracking import coarse
from hmr_ros.tracking.association import KEYPOINTS, SAME_M, Rays, body_distance
from hmr_ros.tracking.config import TrackingConfig
from hmr_ros.tracking.track import Estimate, State, Track
from hmr_ros.tracking.whereabouts import Whereabouts
from hmr_ros.vision import boxes
from hmr_ros.vision.boxes import Detection


def _position_cost(track: Track, where: Whereabouts, stamp: float, config: TrackingConfig) -> float:
    return track.whereabouts(stamp).sigmas_from(where, config.wander_m_s * (stamp - track.seen)) / config.gate_sigmas


def _other_clothes(track: Track, config: TrackingConfig) -> float:
    return config.locked_clothes if track.locked else config.other_clothes


def has_jumped(track: Track, estimate: Estimate, stamp: float, config: TrackingConfig) -> bool:
    """Whether the track's new estimate lies further off than its person can have moved."""
    slack = config.fastest_m_s * (stamp - track.seen)
    return track.whereabouts(stamp).sigmas_from(estimate.whereabouts, slack) > config.gate_sigmas / 2


def is_a_stranger(track: Track, estimate: Estimate, stamp: float, config: TrackingConfig) -> bool:
    """Whether the crops that were aimed at a lost person's place show someone in other clothes."""
    if stamp - track.seen < config.grace_s or not track.colours or not estimate.colours:
        return False
    return track.colours.gap(estimate.colours) > _other_clothes(track, config)


def box_cost(track: Track, detection: Detection, stamp: float, config: TrackingConfig) -> float:
    """A box round a part of someone gives a wrong distance, so in their own camera two cases go by the image alone.

    A new coarse body takes a box round itself, and someone who is held takes a low box within themselves.
    """
    cost, estimate = _position_cost(track, coarse.whereabouts(detection), stamp, config), track.estimate
    if estimate.cameras != (detection.camera.name,) or detection.distance:
        return cost
    own = boxes.box_of(detection.camera, estimate.points)
    if estimate.coarse and stamp - track.born < 2 * config.grace_s:
        cost = min(cost, 1.3 - boxes.share_inside(own, detection.box))
    if track.published and not track.locked and detection.low:
        cost = min(cost, 1.3 - boxes.share_inside(detection.box, own))
    return cost


def association_cost(old: Track, new: Track, stamp: float, config: TrackingConfig) -> float:
    """Position counts for someone who is still held. Someone who has left is known by their colours alone."""
    where = new.estimate.whereabouts
    colours = old.colours.gap(new.colours) if old.colours and new.colours else None
    costs = [np.inf]
    if old.state is not State.ENDED:
        costs.append(np.hypot(_position_cost(old, where, stamp, config), (colours or 0) / _other_clothes(old, config)))
    elif colours is None and old.located:
        costs.append(
            old.whereabouts(stamp).sigmas_from(where) / config.gate_sigmas + 0.5 if not old.colours else np.inf
        )
    reach = config.fastest_m_s * (stamp - old.seen)
    if colours is not None and (
        not old.located or old.whereabouts(stamp).sigmas_from(where, reach) < config.gate_sigmas / 2
    ):
        costs.append(colours / (config.same_clothes if old.located else config.cut_clothes))
    return float(min(costs))


def replaces(seen: Track, lost: Track, config: TrackingConfig) -> bool:
    """Whether a lost track lies on someone who is seen, and so was that person. A plain pose says only where."""
    if seen.estimate.coarse or lost.estimate.coarse:
        return lost.estimate.whereabouts.sigmas_from(seen.estimate.whereabouts) < config.gate_sigmas / 2
    return bool(body_distance(lost.estimate.points, seen.estimate.points) < config.same_body_m)


def known_apart(a: Track, b: Track, config: TrackingConfig) -> bool:
    """Two tracks that several cameras have seen side by side for a while are two people, wherever they then go."""
    return min(a.in_stereo[1], b.in_stereo[1]) - max(a.in_stereo[0], b.in_stereo[0]) > config.grace_s


def _shown(estimate: Estimate, bodies: Float[Array, "bodies points 3"]) -> Bool[Array, " bodies"]:
    """Which of these bodies an estimate's only view shows just as well."""
    if estimate.origin is None:
        return np.zeros(len(bodies), bool)
    rays = unit(estimate.points[None, :KEYPOINTS] - estimate.origin)
    own = Rays(np.zeros(1, int), estimate.origin[None], rays, estimate.visible[None] + 0.1)
    return own.distances(bodies)[:, 0] < SAME_M


def is_eclipsed(track: Track, estimate: Estimate, others: Mapping[Track, Estimate], config: TrackingConfig) -> bool:
    """Whether the only view of a person shows someone else in line with them, who is better seen or was nearer."""
    if (origin := estimate.origin) is None:
        return False

    def distance(own: Track) -> float:
        return float(np.linalg.norm(own.estimate.pose.position - origin))

    bodies = [
        own.points
        for other, own in others.items()
        if other is not track and known_apart(track, other, config)
        if own.origin is None or distance(other) < distance(track)
    ]
    return bool(bodies) and bool(_shown(estimate, np.array(bodies)).any())


def duplicates(fitted: Sequence[Track], config: TrackingConfig) -> Iterator[tuple[Track, Track]]:
    """Pairs of an earlier and a later track on one body, or where the later's only view shows the earlier's body."""
    if len(fitted) < 2:
        return
    bodies = np.array([track.estimate.points for track in fitted])
    same = body_distance(bodies[:, None], bodies) < config.same_body_m
    same |= np.column_stack([_shown(track.estimate, bodies) for track in fitted])
    for row, column in np.argwhere(np.triu(same, 1)):
        yield fitted[row], fitted[column]
