"""Matches people across views by their keypoints' rays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hmr_ros.body.landmarks import COCO, HIPS, MIRRORED, SHOULDERS
from hmr_ros.geometry import Array
from hmr_ros.geometry.rays import distance_to_rays, intersect

KEYPOINTS = len(COCO)
WEIGHTS = np.where(np.arange(KEYPOINTS) < SHOULDERS[0], 0.4, 1)  # The face's five say one thing.
FARTHEST_M = 0.4  # A keypoint that misses by more counts as this.
SAME_M = 0.15  # The mean miss within which rays show a known body.
TORSO_M = (0.25, 0.8)
HYPOTHESES = 8


@dataclass(frozen=True, eq=False)
class Sighted:
    """N people, each in one view."""

    views: Array  # (N,): the view's index.
    centres: Array  # (N, 3)
    rays: Array  # (N, 17, 3), of unit length.
    scores: Array  # (N, 17), from 0 to 1.

    def __getitem__(self, index: Array | Sequence[int]) -> "Sighted":
        return Sighted(self.views[index], self.centres[index], self.rays[index], self.scores[index])

    def misses(self, keypoints: Array) -> Array:
        """(..., N): by how many metres each person's rays miss bodies (..., 17, 3), left and right either way."""
        both = np.stack([keypoints, keypoints[..., MIRRORED[:KEYPOINTS], :]])[..., None, :, :]
        distances = np.minimum(distance_to_rays(both, self.centres[:, None], self.rays), FARTHEST_M)
        weights = self.scores * WEIGHTS + 1e-9
        return ((distances * weights).sum(-1) / weights.sum(-1)).min(0)

    def triangulated(self) -> Array:
        """(17, 3), taking them all as one person."""
        return intersect(self.centres, self.rays.swapaxes(0, 1), self.scores.T + 1e-3)


def _pairings(people: Sighted, seed: int, others: Array) -> Array:
    """The likeliest bodies (H, 17, 3) that the seed makes with one of the others."""
    rays, scores = (np.r_[part[others], part[others][:, MIRRORED[:KEYPOINTS]]] for part in (people.rays, people.scores))
    centres = np.stack(np.broadcast_arrays(people.centres[seed], np.tile(people.centres[others], (2, 1))), 1)
    pairs = np.stack(np.broadcast_arrays(people.rays[seed], rays), 2)
    bodies = intersect(centres[:, None], pairs, np.ones(pairs.shape[:-1]))
    weights = scores * people.scores[seed] * WEIGHTS + 1e-9
    gaps = np.minimum(distance_to_rays(bodies[:, :, None], centres[:, None], pairs).sum(-1), FARTHEST_M)
    gaps = (gaps * weights).sum(1) / weights.sum(1)
    torso = np.linalg.norm(bodies[:, SHOULDERS].mean(1) - bodies[:, HIPS].mean(1), axis=-1)
    whole = (scores * people.scores[seed])[:, np.r_[SHOULDERS, HIPS]].min(1) > 0.05
    possible = np.flatnonzero((gaps < SAME_M) & (~whole | ((torso > TORSO_M[0]) & (torso < TORSO_M[1]))))
    return bodies[possible[np.argsort(gaps[possible])[:HYPOTHESES]]]


def _best_group(people: Sighted, seed: int, free: Array) -> tuple[float, list[int]]:
    others = np.flatnonzero(free & (people.views != people.views[seed]))
    best: tuple[float, list[int]] = (0, [seed])
    if not len(others):
        return best
    for misses in people[others].misses(_pairings(people, seed, others)):
        order = np.argsort(misses)
        nearest = order[np.unique(people.views[others[order]], return_index=True)[1]]
        nearest = nearest[misses[nearest] < SAME_M]
        best = max(best, (float((1.5 - misses[nearest] / SAME_M).sum()), [seed, *others[nearest].tolist()]))
    return best


def group(people: Sighted) -> list[list[int]]:
    """Each person's indices, at most one a view. The best supported come first."""
    free, groups = np.ones(len(people.views), bool), []
    offers = {seed: _best_group(people, seed, free) for seed in range(len(free))}
    while offers:
        seed = max(offers, key=lambda seed: (offers[seed][0], people.scores[seed].sum()))
        members = offers[seed][1]
        if free[members].all():
            groups.append(sorted(members))
            free[members] = False
            offers = {seed: offer for seed, offer in offers.items() if free[seed]}
        else:
            offers[seed] = _best_group(people, seed, free)
    return groups
