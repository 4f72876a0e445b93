"""Decides whose each box of a verdict is: a mesh's, a candidate's or a stranger's."""

from collections.abc import Sequence

import numpy as np

from hmr_ros.frontend.candidate import Candidate, Snapshot
from hmr_ros.tracking.association import assign
from hmr_ros.vision import boxes
from hmr_ros.vision.boxes import PART_OVERLAP, SAME_OVERLAP, Box
from hmr_ros.vision.detector import SUREST_LOGIT, Proposal

JOINT = 0.1  # The pieces of one person share this much of a box. Neighbours who only touch share less.


def likeness(a: Box, b: Box) -> float:
    """Above `SAME_OVERLAP` where two boxes may be of one person, even if one holds only a part of them."""
    inside = max(boxes.share_inside(a, b), boxes.share_inside(b, a))
    return boxes.overlap(a, b) + SAME_OVERLAP * (inside > PART_OVERLAP)


def is_clear(box: Box, target: Candidate, least_px: float) -> bool:
    return bool(boxes.sides(box).max() > least_px) or boxes.overlap(box, target.box) > SAME_OVERLAP


def matched(
    shown: Sequence[Candidate], found: Sequence[Proposal], then: Snapshot
) -> tuple[dict[Candidate, Proposal], list[Proposal]]:
    """The box that was found for each of these candidates, if any, and the people who are none of them."""
    # Each mesh takes the box that it overlaps most, so that no box of a followed person starts a second track.
    keys = list(then.meshes)
    costs = [
        [2 - likeness(own.box, then.meshes[key]) / SAME_OVERLAP - min(own.score, SUREST_LOGIT) / 40 for key in keys]
        for own in found
    ]
    owners = {keys[column]: found[row] for row, column in assign(np.reshape(costs, (len(found), len(keys))))}
    results, strangers = {own: owners[own.key] for own in shown if own.key in owners}, []
    for other in sorted(found, key=lambda own: -own.score):
        if other in owners.values() or other.score <= 0:
            continue
        free = [own for own in shown if not own.key and own not in results]
        if alike := [own for own in free if likeness(own.box, other.box) > SAME_OVERLAP]:
            results[max(alike, key=lambda own: (own.person, boxes.overlap(own.box, other.box)))] = other
        else:
            strangers.append(other)
    return results, strangers


def joined(candidates: Sequence[Candidate]) -> dict[Candidate, Box]:
    """Each person's box. Someone who lies is found in pieces, and the probe cannot tell a piece from a person."""
    people: dict[Candidate, Box] = {}
    for own in sorted(candidates, key=lambda own: (own.probe_only, -(own.logit or 0))):
        hosts = (other for other, box in people.items() if not other.key and boxes.share_inside(own.box, box) > JOINT)
        if own.probe_only and not own.key and (host := next(hosts, None)):
            people[host] = boxes.union(people[host], own.box)
        else:
            people[own] = own.box
    return people
