"""Decides which observations, and which bodies, are the same person."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from lap import lapjv

from hmr_ros.body.landmarks import COCO, HIPS, MIRRORED, SHOULDERS
from hmr_ros.geometry import Array, Float, Int
from hmr_ros.geometry.rays import distance_to_rays, intersect
from hmr_ros.vision.observations import Observation

Kind = TypeVar("Kind", bound=Observation)

KEYPOINTS = len(COCO)
WEIGHTS = np.where(np.arange(KEYPOINTS) < SHOULDERS[0], 0.4, 1)  # The five keypoints of the face say one thing.
FARTHEST_M = 0.4  # A keypoint that misses by more counts as missing by this.
SAME_M = 0.15  # Rays that miss a body by less than this, on average, show that body.
CLEARLY_NEARER = 0.7  # Rays are another person's if they miss that person by under this share of their own.
TORSO_M = (0.25, 0.8)
HYPOTHESES = 8


@dataclass(frozen=True, eq=False)
class Rays:
    """The keypoints of several observations."""

    views: Int[Array, " observations"]  # Equal for observations by the same camera.
    centres: Float[Array, "observations 3"]
    rays: Float[Array, "observations 17 3"]
    scores: Float[Array, "observations 17"]

    @classmethod
    def of(cls, observations: Sequence[Observation]) -> "Rays":
        names = [own.camera.name for own in observations]
        return cls(
            np.array([names.index(name) for name in names]),
            np.array([own.camera.centre for own in observations]),
            np.array([own.rays[:KEYPOINTS] for own in observations]),
            np.array([own.scores[:KEYPOINTS] for own in observations]),
        )

    def __getitem__(self, index: Array | Sequence[int]) -> "Rays":
        return Rays(self.views[index], self.centres[index], self.rays[index], self.scores[index])

    def distances(self, bodies: Float[Array, "*batch points 3"]) -> Float[Array, "*batch observations"]:
        """The mean distance in metres from each observation's rays to each body, with left and right either way."""
        both = np.stack([bodies[..., :KEYPOINTS, :], bodies[..., MIRRORED[:KEYPOINTS], :]])[..., None, :, :]
        distances = np.minimum(distance_to_rays(both, self.centres[:, None], self.rays), FARTHEST_M)
        weights = self.scores * WEIGHTS + 1e-9
        return ((distances * weights).sum(-1) / weights.sum(-1)).min(0)

    def triangulated(self) -> Float[Array, "17 3"]:
        """The keypoints, if all the observations are of one person."""
        return intersect(self.centres, self.rays.swapaxes(0, 1), self.scores.T + 1e-3)


def body_distance(a: Float[Array, "*batch points 3"], b: Float[Array, "*batch points 3"]) -> Float[Array, "*batch"]:
    """The median distance between two bodies' keypoints, with left and right either way."""
    both = np.stack([b[..., :KEYPOINTS, :], b[..., MIRRORED[:KEYPOINTS], :]], -3)
    return np.sort(np.linalg.norm(a[..., None, :KEYPOINTS, :] - both, axis=-1))[..., KEYPOINTS // 2].min(-1)


def assign(costs: Float[Array, "rows columns"]) -> list[tuple[int, int]]:
    """The pairs of rows and columns of least total cost. To leave both unpaired costs 1."""
    allowed = costs < 1
    if not allowed.any():
        return []
    columns = lapjv(np.where(allowed, costs, 1.0), extend_cost=True, return_cost=False)[0]
    return [(row, column) for row, column in enumerate(columns.tolist()) if column >= 0 and allowed[row, column]]


def unexplained(observations: Sequence[Kind], bodies: Sequence[Array]) -> list[Kind]:
    """The observations that show none of these bodies."""
    if not observations or not bodies:
        return list(observations)
    nearest = Rays.of(observations).distances(np.array(bodies)).min(0)
    return [own for own, distance in zip(observations, nearest, strict=True) if distance > SAME_M]


def plausible(observations: Sequence[Kind], own: Array, others: Array, must_touch: Sequence[bool]) -> list[Kind]:
    """Leaves out the crops that show a neighbour, and those that must touch the body and miss it."""
    if not observations or not (len(others) or any(must_touch)):
        return list(observations)
    distances = Rays.of(observations).distances(np.concatenate([own[None], others]))
    limits = np.minimum(distances[1:].min(0, initial=np.inf) / CLEARLY_NEARER, np.where(must_touch, SAME_M, np.inf))
    return [observation for observation, near in zip(observations, distances[0] < limits, strict=True) if near]


def _hypotheses(people: Rays, seed: int, others: Array) -> Float[Array, "hypotheses 17 3"]:
    """The likeliest bodies that triangulating the seed with one of the others gives."""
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


def _best_group(people: Rays, seed: int, free: Array) -> tuple[float, list[int]]:
    others = np.flatnonzero(free & (people.views != people.views[seed]))
    best: tuple[float, list[int]] = (0, [seed])
    if not len(others):
        return best
    for distances in people[others].distances(_hypotheses(people, seed, others)):
        order = np.argsort(distances)
        nearest = order[np.unique(people.views[others[order]], return_index=True)[1]]
        nearest = nearest[distances[nearest] < SAME_M]
        best = max(best, (float((1.5 - distances[nearest] / SAME_M).sum()), [seed, *others[nearest].tolist()]))
    return best


def group(people: Rays) -> list[list[int]]:
    """Groups observations by person, with at most one from each view. The best supported come first."""
    free = np.ones(len(people.views), bool)
    groups = []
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
