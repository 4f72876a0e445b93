"""Finds how far apart the cameras' clocks are, from the shift at which each pair's keypoints are epipolar."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from hmr_ros.body.landmarks import MIRRORED
from hmr_ros.calibration.collecting import FEWEST_SAMPLES, POINTS, Footage, PersonInView
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import skew
from hmr_ros.geometry.transforms import invert

MOST_SIGHTINGS, MOST_PEOPLE = 80, 4  # That judge one shift; in one sample, the largest first.
MOVING_S, MOVING_M = 0.25, 0.06  # Only a person who has two points that go so far in this time tells the time.
# The overlap, as a share of the movement in the camera that sees less of it. A fitted geometry suits any short one.
LEAST_OVERLAP, LEAST_FITTED_OVERLAP, LEAST_OVERLAP_S = 0.3, 0.5, 0.6
NOISE_M = 0.01
REFITS = 3
# A cost is the mean of log(1 + (miss / noise)^2).
DIP_S, LEAST_DIP = 0.6, 0.3  # The true shift costs so much less than those this far to either side.
LEAST_LEAD = 0.3  # Of its dip: how much less it costs than any other minimum.
WORST_COST, WORST_FITTED_COST = 2.3, 1.8  # A given geometry has errors of its own.
SAME_S = 0.15
SIDES = np.array([np.arange(POINTS), MIRRORED[:POINTS]])


class UnknownOffset(HmrError):
    """The footage does not settle a camera's offset."""


@dataclass(frozen=True, eq=False)
class _Sightings:
    """One camera's people, in each of its N samples."""

    stamps: Array  # (N,)
    points: Array  # (N, people, P, 3): homogeneous, and about in metres at the person.
    weights: Array  # (N, people, P)
    moving: Array  # (N, people)
    rays_of_points: Array  # (3, 3)

    @classmethod
    def of(cls, stamps: Array, people: Sequence[Sequence[PersonInView]], distance: float) -> "_Sightings":
        shape = len(people), min(max(map(len, people)), MOST_PEOPLE) or 1, POINTS
        plane, weights = np.zeros((*shape, 2)), np.zeros(shape)
        for sample, seen in enumerate(people):
            for index, person in enumerate(sorted(seen, key=lambda person: -person.size)[:MOST_PEOPLE]):
                plane[sample, index] = person.plane
                weights[sample, index] = person.weights
        centre = np.average(plane.reshape(-1, 2), 0, weights.ravel() + 1e-12)
        points = np.concatenate([(plane - centre) * distance, np.ones((*shape, 1))], -1)
        return cls(
            stamps, points, weights, _moving(stamps, points, weights), np.c_[np.eye(3, 2) / distance, np.r_[centre, 1]]
        )

    @property
    def present(self) -> Array:
        return np.asarray(self.weights[:, 0].any(1))


def _moving(stamps: Array, points: Array, weights: Array) -> Array:
    """Whether each person is unlike everyone a little later, whichever their left and right are."""
    later = np.searchsorted(stamps, stamps + MOVING_S).clip(max=len(stamps) - 1)
    shared = np.minimum(weights[:, :, None, None], weights[later][:, None, :, SIDES]) > 0.3
    steps = np.linalg.norm(points[:, :, None, None] - points[later][:, None, :, SIDES], axis=-1)
    alike = shared.any(-1) & ((shared & (steps > MOVING_M)).sum(-1) < 2)
    return np.asarray(shared.any((2, 3, 4)) & ~alike.any((2, 3)))


def _fitted(a: Array, b: Array, weights: Array) -> Array:
    """The fundamental matrix, by the eight-point algorithm."""
    rows = (b[..., :, None] * a[..., None, :]).reshape(-1, 9)
    return np.linalg.eigh(rows.T * weights.ravel() @ rows)[1][:, 0].reshape(3, 3)


def _squares(a: Array, b: Array, fundamental: Array) -> Array:
    """Sampson's distances, squared, in units of the noise."""
    in_b, in_a = a @ fundamental.T, b @ fundamental[:, :2]
    slopes = in_b[..., 0] ** 2 + in_b[..., 1] ** 2 + in_a[..., 0] ** 2 + in_a[..., 1] ** 2
    return np.einsum("...i,...i", b, in_b) ** 2 / (slopes + 1e-12) / NOISE_M**2


def _first_fits(own: Array, others: Array, weights: Array) -> list[Array]:
    """From points halfway between left and right, which no swap alters. The second is for cameras that are far off."""
    a, b = ((points + points[:, SIDES[1]]).reshape(-1, 3) / 2 for points in (own, others))
    shares = (weights * weights[:, SIDES[1]]).ravel() + 1e-12
    both = np.c_[b[:, :2], a[:, :2]]
    normal = np.linalg.eigh(np.cov(both.T, aweights=shares, bias=True))[1][:, 0]
    affine = [[0, 0, normal[0]], [0, 0, normal[1]], [*normal[2:], -normal @ np.average(both, 0, shares)]]
    return [_fitted(a, b, shares), np.array(affine)]


def _misfit(own: Array, others: Array, weights: Array, fundamental: Array, refits: int) -> float:
    """Each of `own` (N, P, 3) takes whichever of its `others` (N, options, P, 3) fits best."""
    for refit in range(refits + 1):
        squares = _squares(own[:, None], others, fundamental)
        # A person with few points in common does not win by that.
        costs = ((weights * np.log1p(np.minimum(squares, 400))).sum(2) + 0.6) / (weights.sum(2) + 0.1)
        best = np.arange(len(own)), costs.argmin(1)
        if refit < refits:
            fundamental = _fitted(own, others[best], weights[best] / (4 + squares[best]))
    return float(np.average(costs[best], weights=weights[best].sum(1) + 1e-9))


def _cost(a: _Sightings, b: _Sightings, in_a: Array, in_b: Array, fundamental: Array | None) -> float:
    """Of pairing these samples, under the given geometry or else the one that suits them best."""
    sample, person = np.nonzero(a.moving[in_a])
    own, in_b = a.points[in_a[sample], person], in_b[sample]
    others = b.points[in_b][:, :, SIDES].reshape(len(own), -1, POINTS, 3)
    weights = b.weights[in_b][:, :, SIDES].reshape(len(own), -1, POINTS) * a.weights[in_a[sample], person][:, None]
    if fundamental is not None:
        return _misfit(own, others, weights, fundamental, 0)
    mover = np.arange(len(own)), len(SIDES) * b.moving[in_b].argmax(1)
    largest = np.diff(sample, prepend=-1) > 0
    starts = _first_fits(own, others[mover], weights[mover] * largest[:, None])
    return min(_misfit(own, others, weights, start, REFITS) for start in starts)


def _curve(a: _Sightings, b: _Sightings, period: float, fundamental: Array | None) -> tuple[Array, Array]:
    """The shifts at which the two overlap enough, in seconds, and their costs."""
    own = np.flatnonzero(a.moving.any(1))
    share = LEAST_FITTED_OVERLAP if fundamental is None else LEAST_OVERLAP
    fewest = max(FEWEST_SAMPLES / 2, LEAST_OVERLAP_S / period, share * min(len(own), b.moving.any(1).sum()))
    shifts, costs = [], []
    for shift in period * np.arange(-len(a.stamps), len(a.stamps)):
        wanted = a.stamps[own] + shift
        nearest = np.searchsorted((b.stamps[1:] + b.stamps[:-1]) / 2, wanted)
        paired = np.flatnonzero(b.present[nearest] & (np.abs(b.stamps[nearest] - wanted) < 0.75 * period))
        if len(paired) >= fewest:
            # The same samples serve neighbouring shifts, so that their costs can be compared.
            paired = np.sort(paired[np.argsort(own[paired] * 0.618034 % 1)[:MOST_SIGHTINGS]])
            shifts.append(np.mean(b.stamps[nearest[paired]] - a.stamps[own[paired]]))
            costs.append(_cost(a, b, own[paired], nearest[paired], fundamental))
    return np.array(shifts), np.array(costs)


def _candidates(shifts: Array, costs: Array, period: float, worst: float) -> list[float]:
    """The shift that fits, then any others that fit about as well."""
    reach = max(round(DIP_S / period), 1)
    around = [costs[max(index - reach // 2, 0) : index + reach // 2 + 1] for index in range(len(costs))]
    minima = [index for index in np.argsort(costs) if costs[index] == around[index].min()]
    if not minima or costs[best := minima[0]] > worst:
        return []
    dip = min(costs[max(best - reach, 0) : best + 1].max(), costs[best : best + reach + 1].max()) - costs[best]
    alike = [index for index in minima if costs[index] < costs[best] + LEAST_LEAD * dip]
    return [_lowest(shifts, costs, index) for index in alike] if dip > LEAST_DIP else []


def _lowest(shifts: Array, costs: Array, index: int) -> float:
    """Between the samples. The squared distances grow as a parabola, and the costs are their logarithms."""
    before, at, after = np.exp(costs.take([index - 1, index, index + 1], mode="clip"))
    step = (before - after) / (before - 2 * at + after + 1e-12) / 2
    return float(np.interp(index + step, np.arange(len(shifts)), shifts))


def _pairs(footage: Footage, posed: bool) -> dict[tuple[int, int], list[float]]:
    """For each pair of cameras, by how much the second may be late."""
    lines = footage.lines(footage.largest())
    seen = [_Sightings.of(*own) for own in zip(footage.stamps, footage.people, lines.ranges, strict=True)]
    pairs = {}
    for (i, a), (j, b) in combinations(enumerate(seen), 2):
        found: list[float] = []
        if posed:
            T_b_a = footage.cameras[j].T_camera_world @ invert(footage.cameras[i].T_camera_world)
            fundamental = b.rays_of_points.T @ skew(T_b_a[:3, 3]) @ T_b_a[:3, :3] @ a.rays_of_points
            found = _candidates(*_curve(a, b, lines.period, fundamental), lines.period, WORST_COST)
        if not found:  # The poses may be wrong.
            found = _candidates(*_curve(a, b, lines.period, None), lines.period, WORST_FITTED_COST)
        pairs[i, j] = found
        pairs[j, i] = [-shift for shift in found]
    return pairs


def offsets_in(footage: Footage, posed: bool) -> Array:
    """Each camera's seconds late against the first. Unless `posed`, the cameras' poses are not used."""
    names, pairs = [camera.name for camera in footage.cameras], _pairs(footage, posed)
    placed = {0: 0.0}
    while left := [camera for camera in range(len(names)) if camera not in placed]:
        offers = {
            camera: np.array([offset + shift for known, offset in placed.items() for shift in pairs[known, camera]])
            for camera in left
        }
        settled = {camera: agreed for camera in left if len(agreed := _most_agreed(offers[camera]))}
        if not settled:
            raise _unknown(names[left[0]], names[0], offers[left[0]])
        camera = max(settled, key=lambda camera: len(settled[camera]))
        placed[camera] = float(np.median(settled[camera]))
    return np.array([placed[camera] for camera in range(len(names))])


def _most_agreed(offers: Array) -> Array:
    """The largest group of like offers, or none if another is as large."""
    alike = np.abs(offers[:, None] - offers) < SAME_S
    if not len(offers):
        return offers
    group = alike[alike.sum(1).argmax()]
    rivals = ~alike[group].any(0)
    return offers[:0] if alike[rivals].sum(1).max(initial=0) >= group.sum() else offers[group]


def _unknown(name: str, first: str, offers: Array) -> UnknownOffset:
    if len(offers):
        some = ", ".join(f"{offer:.2f}" for offer in sorted(offers, key=abs)[:4])
        cause = f"the movement repeats itself, and {some} s fit alike"
    else:
        cause = "at no shift do they show the same movement. Either nobody moves, or they overlap too little"
    return UnknownOffset(
        f"Cannot tell how late {name} is against {first}: {cause}. Give --offsets {name}=SECONDS, or record again "
        "and begin with one jump in view of all the cameras."
    )
