"""Runs PaFF on all the people of a frame at once, and keeps only the views that agree with each body."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from hmr_ros.body.landmarks import HIPS
from hmr_ros.body.pose import STEP, Pose
from hmr_ros.body.prior import ShapePrior
from hmr_ros.body.sides import unswapped
from hmr_ros.data.bodies import Evidence
from hmr_ros.data.measurements import Measurements
from hmr_ros.estimation.agreement import LEAST_SUPPORT, Agreement
from hmr_ros.estimation.crop_batch import CropBatch
from hmr_ros.estimation.interface import Effort, Observed
from hmr_ros.estimation.outline import Outlines
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.geometry.transforms import invert
from hmr_ros.paff.feedback import ROUNDS
from hmr_ros.paff.model import ALL_ROUNDS, FIRST_AND_LAST, Fused, Paff
from hmr_ros.paff.start import least_turn, unseen_legs, without_unseen_legs
from hmr_ros.tracking.association import plausible
from hmr_ros.tracking.track import Estimate, State
from hmr_ros.vision.colours import Colours
from hmr_ros.vision.encoder import sigmoid
from hmr_ros.vision.observations import CropObservation

ABSENT = -6  # A crop whose logit of presence is below this is not used. At least one must be above 0,
LEAST_SHOWN = 0.3  # and show this share of the body's keypoints.
POOR_SHARE = 0.6  # A fit is poor if no view agrees with it this well.
FLIPPED = 1.7  # Radians between the body and every view's own estimate of its orientation.
COLD_MARGIN = 1.1  # A cold fit replaces a warm one only if it has this much more support.
SWAP_PENALTY = 0.3  # The share of its support that a view loses for having left and right exchanged.
SETTLED_M = 0.15  # After a round that moves no point this far, another would add little.

Person = Observed[CropObservation]


@dataclass(frozen=True, eq=False)
class _Fit:
    estimate: Estimate
    agreement: Agreement
    moved_m: float  # The furthest that the last step moved a point.
    legs_seen: bool

    @property
    def poor(self) -> bool:
        return bool(self.agreement.share.max() < POOR_SHARE)

    @property
    def support(self) -> float:
        return float((self.agreement.support * (1 - SWAP_PENALTY * self.agreement.swapped)).sum())


class PaffEstimator:
    def __init__(self, paff: Paff, calibrated: bool) -> None:
        self._paff = paff
        self._calibrated = calibrated
        self._outlines = Outlines(paff.model)

    def estimate(self, people: Sequence[Person], stamp: float) -> list[Estimate | None]:
        """Each pass fits everyone who is left. Someone with whom a view disagrees is fitted again without it."""
        results: list[Estimate | None] = [None] * len(people)
        left = {row: replace(person, observations=_usable(person)) for row, person in enumerate(people)}
        while left := {row: person for row, person in left.items() if self._can_fit(person, people[row])}:
            for row, fit in self._fit(left, stamp).items():
                person = left.pop(row)
                margins = fit.agreement.margin
                if margins.min() <= 1:
                    # A wrong view drags the body off the right ones too, so at most half are dropped at once.
                    wrong = [view for view in np.argsort(margins)[: max(len(margins) // 2, 1)] if margins[view] <= 1]
                    kept = [own for view, own in enumerate(person.observations) if view not in wrong]
                    left[row] = replace(person, observations=kept)
                elif fit.agreement.shown[[own.presence > 0 for own in person.observations]].max() > LEAST_SHOWN:
                    last = person.prediction and person.prediction.last_pose
                    outline = last and person.silhouette and self._outlines.cost(last, person.silhouette)
                    results[row] = replace(fit.estimate, outline=outline) if outline else fit.estimate
        return results

    def _can_fit(self, person: Person, whole: Person) -> bool:
        """Without a calibration the first camera is the world, so nobody is fitted without it."""
        present = any(own.presence > 0 for own in person.observations)
        return present and (self._calibrated or person.observations[0] is whole.observations[0])

    def _fit(self, people: dict[int, Person], stamp: float) -> dict[int, _Fit]:
        """From the cheapest method that may do to the dearest: the last round, a warm start, a cold start."""
        poses = {row: p.prediction.pose for row, p in people.items() if p.prediction and p.prediction.pose}
        fits: dict[int, _Fit] = {}
        near = {row: pose for row, pose in poses.items() if people[row].effort is Effort.REFINE}
        for _ in range(ROUNDS):
            fits |= self._run(people, near, stamp, Effort.REFINE)
            near = {row: fits[row].estimate.pose for row in near if fits[row].moved_m > SETTLED_M}
        fits = {row: f for row, f in fits.items() if f.legs_seen and not f.poor and f.agreement.swapped.mean() <= 0.5}

        left = {row: pose for row, pose in poses.items() if row not in fits}
        brief = {row: left.pop(row) for row in list(left) if people[row].effort is not Effort.FULL}
        warm = self._run(people, brief, stamp, Effort.BRIEF) | self._run(people, left, stamp)
        doubtful = [
            row for row, fit in warm.items() if _distrusted(fit, people[row]) or (fit.poor and not fit.estimate.flipped)
        ]
        fits |= warm
        for rows in (doubtful, [row for row in people if row not in poses]):
            for row, cold in self._run(people, dict.fromkeys(rows), stamp).items():
                # A fit that is only poor has the benefit of the doubt. One that the views distrust has not.
                margin = 1 / COLD_MARGIN if row in fits and _distrusted(fits[row], people[row]) else COLD_MARGIN
                if row not in fits or cold.support > margin * fits[row].support:
                    fits[row] = cold
        return fits

    def _run(
        self,
        people: dict[int, Person],
        starts: dict[int, Pose] | dict[int, None],
        stamp: float,
        effort: Effort = Effort.FULL,
    ) -> dict[int, _Fit]:
        """One batch, of the people who have a start. Either all of the starts are poses, or all are None for cold."""
        if not starts:
            return {}
        chosen = [people[row] for row in starts]
        batch = CropBatch(chosen, stamp, self._calibrated)
        poses = [pose for pose in starts.values() if pose]
        flipped = np.zeros(len(chosen), bool)
        if effort is Effort.REFINE:
            fused = self._paff.refine(batch.crops, batch.encoded, batch.priors, Pose.stack(poses))
        else:
            own = self._paff.estimate(batch.encoded, batch.valid)
            own = replace(own, pelvis=own.pelvis + batch.shifts[..., HIPS, :].mean(-2))
            start = without_unseen_legs(Pose.stack(poses), own, batch.visible) if poses else None
            numbers = FIRST_AND_LAST if effort is Effort.BRIEF else ALL_ROUNDS
            fused = self._paff(batch.crops, batch.encoded, own, batch.priors, start, numbers)
            if poses:
                flipped = least_turn(fused.pose, batch.crops, own) > FLIPPED
        return dict(zip(starts, _fits(chosen, batch, fused, flipped.tolist()), strict=True))


def _usable(person: Person) -> list[CropObservation]:
    """A followed crop was judged when it was encoded, and counts only while the track's estimates have used it."""
    prediction = person.prediction
    kept = [own for own in person.observations if own.presence > ABSENT and own.scores.sum() > LEAST_SUPPORT]
    if prediction is None:
        return kept
    fresh = [own for own in kept if not own.followed]
    # A body that several views agree on is no place to try a view that misses it, which would cost a second fit.
    settled = prediction.state is State.FITTED and len(prediction.seen_by) > 2
    joining = [settled and own.camera.name not in prediction.seen_by for own in fresh]
    fresh = plausible(fresh, prediction.points, prediction.others, joining)
    return [own for own in kept if (own.camera.name in prediction.seen_by if own.followed else own in fresh)]


def _distrusted(fit: _Fit, person: Person) -> bool:
    """Whether a warm fit may have kept the wrong distance or facing: the views say so, or are more than it had."""
    prediction = person.prediction
    assert prediction
    return (fit.estimate.flipped and prediction.may_turn) or len(prediction.seen_by) == 1 < len(person.observations)


def _fits(people: Sequence[Person], batch: CropBatch, fused: Fused, flipped: Sequence[bool]) -> list[_Fit]:
    """Splits a batch's result by person, and takes the padding off."""
    update, after = fused.update, fused.update.after
    calibrated = batch.priors.calibrated
    points = after.body.points
    agreements = Agreement.between(batch.encoded.landmarks, batch.scores, batch.inside(points), after)
    confidences = 1 - np.prod(1 - sigmoid(batch.encoded.presence / 2) * agreements.shown.clip(0, 0.99), -1)
    hessians = (update.problem if calibrated else update.problem.marginal(slice(STEP))).hessian
    moved = np.linalg.norm(points - update.body.points, axis=-1).max(-1)
    legs_seen = unseen_legs(batch.visible).sum(-1) == 0
    visible = unswapped(batch.visible[..., None], agreements.swapped)[..., 0].sum(1) > 0
    fits = []
    for row, person in enumerate(people):
        observations = person.observations
        own = row, slice(len(observations))
        agreement, T_crop_world = agreements[own], after.crops.T_crop_world[own]
        seen = Measurements(
            T_crop_world, update.measurements.coordinates[own], update.measurements.whitening[own], calibrated
        )
        colours = [observation.colours for observation in observations if not observation.followed]
        estimate = Estimate(
            pose=fused.pose[row],
            points=points[row],
            problem=Quadratic(hessians[row], np.zeros(STEP)),
            shape=ShapePrior(batch.priors.shape.mean[row], batch.priors.shape.precision[row]),
            evidence=Evidence(seen, np.array([observation.stamp for observation in observations]), fused.feature[row]),
            reprojection_px={
                observation.camera.name: float(error * observation.camera.lens.matrix[0, 0])
                for observation, error in zip(observations, agreement.error, strict=True)
            },
            confidence=float(confidences[row]),
            measured=max(observation.stamp for observation in observations),
            origin=None if calibrated and len(observations) > 1 else observations[0].camera.centre,
            visible=visible[row],
            agreement=float(agreement.share.mean()),
            flipped=flipped[row] or bool(agreement.swapped.all()),
            colours=reduce(Colours.with_later, colours) if colours else None,
            placements={
                view.camera.name: view.camera.T_camera_world @ invert(view.crop.T_crop_world[0]) @ T
                for view, T in zip(observations, T_crop_world, strict=True)
                if not calibrated
            },
        )
        fits.append(_Fit(estimate, agreement, float(moved[row]), bool(legs_seen[row])))
    return fits
