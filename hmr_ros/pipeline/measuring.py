"""Measures one person in one frame: runs PaFF on the looks that show them."""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from hmr_ros.body.fitting import normalised_coordinates
from hmr_ros.body.landmarks import COCO, HIPS
from hmr_ros.body.pose import Pose
from hmr_ros.body.prior import ShapePrior
from hmr_ros.data.bodies import Evidence
from hmr_ros.data.measurements import Measurements
from hmr_ros.data.views import elapsed_s
from hmr_ros.geometry import Array
from hmr_ros.geometry.transforms import invert
from hmr_ros.paff.feedback import COUNT, SPREAD, Priors, unswapped
from hmr_ros.paff.fusion import Fused, Paff
from hmr_ros.paff.start import least_turn, unseen_legs, without_unseen_legs
from hmr_ros.pipeline.looks import Agreement, Expectation, Look, sighted
from hmr_ros.tracking import viewpoints
from hmr_ros.tracking.appearance import Colours
from hmr_ros.tracking.tracks import Measurement, Track
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.encoder import VISIBLE, Encoded, sigmoid

# Logits of the encoder's presence flag.
ABSENT = -6  # A crop below this is not fused.
PRESENT = 0  # One crop, at least, must pass this, and show this share of the keypoints:
SHOWN = 0.3
LEAST_SUPPORT, LEAST_SHARE = 1.8, 0.5  # For a view to have seen the person.
POOR_SHARE = 0.6  # Below this, a cold start is tried too,
FLIPPED = 1.7  # as it is when all the views turn the body this many radians.
COLD_MARGIN = 1.1
SWAP_PENALTY = 0.3
FOLLOWED_WELL = 0.5  # Views disagree, so a weight that wavers moves the body: only less trust than this lowers it.
NEAR_S = 0.075  # A prediction over less than this is as near as PaFF's first rounds would bring it.
FEWEST_TO_REFINE = 3  # Fewer views need the aligner, the solver and all the rounds in every frame.
RESTARTS_PER_S, SNUG_SHARE = 4, 0.96  # So do more, this often, while they fit worse: a limb may have slipped.
COVERED_TRUST = 0.5
SOMEONE_ELSE = 0.7  # A view whose peaks miss another person by under this share is theirs.

VELOCITY_STEP_S = 0.01


class Measurer:
    def __init__(self, paff: Paff, calibrated: bool) -> None:
        self._paff, self._calibrated = paff, calibrated

    def _points(self, pose: Pose) -> Array:
        return self._paff.points.positions(self._paff.model.posed(pose))

    def expectations(
        self, tracks: Sequence[Track], stamps: Sequence[float], still: Container[Track] = ()
    ) -> dict[Track, Expectation]:
        """In a frame whose views have these stamps, of all but those who are `still`."""
        stamp, expected = max(stamps), {}
        poses = {track: track.predict(stamp) for track in tracks if track not in still}
        points = {track: self._points(poses[track]) if track in poses else track.last.points for track in tracks}
        for track, pose in poses.items():
            others = [points[other] for other in tracks if other is not track and self._calibrated]
            ahead = self._points(pose.plus(track.velocity * VELOCITY_STEP_S)) if min(stamps) < stamp else None
            velocities = None if ahead is None else (ahead - points[track]) / VELOCITY_STEP_S
            before, now = (int(elapsed_s(track.born, then) * RESTARTS_PER_S + 0.01) for then in (track.seen, stamp))
            expected[track] = Expectation(
                pose, points[track], velocities, track.shape, others, {}, stamp - track.seen,
                may_turn=not track.facing_s, may_restart=before < now,
            )  # fmt: skip
        return expected

    def measure(self, looks: Sequence[Look], expected: Expectation, stamp: float) -> Measurement | None:
        """None if the looks do not show the person."""
        reference = looks[0] if looks and not self._calibrated else None
        looks = self._own([look for look in looks if look.presence > ABSENT and not look.lost], expected)
        while any(look.presence > PRESENT for look in looks):
            if reference not in (None, looks[0]):
                break
            fused, agreement, flipped = self._fuse(looks, expected, stamp)
            if ((agreement.support > LEAST_SUPPORT) & (agreement.share > LEAST_SHARE)).all():
                shown = agreement.shown[[look.presence > PRESENT for look in looks]].max() > SHOWN
                return self._measurement(looks, fused, agreement, expected.shape, flipped) if shown else None
            worst = np.minimum(agreement.support / LEAST_SUPPORT, agreement.share / LEAST_SHARE).argmin()
            looks = [look for index, look in enumerate(looks) if index != worst]
        return None

    def _own(self, looks: list[Look], expected: Expectation) -> list[Look]:
        """Without those in which the encoder has settled on someone else, or on nobody."""
        looks = [look for look in looks if look.scores.sum() > LEAST_SUPPORT]
        if not looks or expected.points is None or not expected.others:
            return looks
        misses = sighted(looks).misses(np.array([expected.points, *expected.others])[:, : len(COCO)])
        return [look for look, miss in zip(looks, misses.T, strict=True) if miss[1:].min() > SOMEONE_ELSE * miss[0]]

    def _given(
        self, looks: Sequence[Look], crops: Crops, encoded: Encoded, expected: Expectation, stamp: float
    ) -> Priors:
        priors, points = Priors(self._calibrated, expected.shape), expected.points
        if points is None or expected.pose is None:
            return priors
        hidden = viewpoints.covered(np.array([look.camera.centre for look in looks]), points, expected.others)
        trust, drift = np.where(hidden, COVERED_TRUST, 1)[..., None], np.zeros((*hidden.shape, 2))
        if any(look.followed for look in looks):
            flows = np.array([np.column_stack([look.flow.shifts, look.flow.trust]) for look in looks])
            flows, _ = unswapped(
                np.dstack([encoded.landmarks, flows]), crops.project(points)[:, :COUNT] - flows[..., :2]
            )
            trust = trust * np.minimum(SPREAD @ flows[..., -1:] / FOLLOWED_WELL, 1)
            drift = -SPREAD @ flows[..., -3:-1] / crops.focal[:, None, None]
        delays = np.array([elapsed_s(stamp, look.stamp) for look in looks])
        if expected.velocities is not None and delays.any():
            moved, pelvis = points + expected.velocities * delays[:, None, None], expected.pose.position
            then = normalised_coordinates(crops.T_crop_world[:, None], moved, np.tile(pelvis, (len(looks), 1)))[0][:, 0]
            drift = drift + (then - normalised_coordinates(crops.T_crop_world, points, pelvis)[0])[..., :2]
        return replace(priors, trust=trust, drift=drift)

    def _fuse(self, looks: Sequence[Look], expected: Expectation, stamp: float) -> tuple[Fused, Agreement, bool]:
        """Also says whether the views would turn the body right round."""
        crops, encoded = Crops.join([look.crop for look in looks]), Encoded.join([look.encoded for look in looks])
        priors = self._given(looks, crops, encoded, expected, stamp)
        visible = (encoded.landmarks[:, : len(COCO), VISIBLE] > 0) & [look.scores > 0 for look in looks]
        near = expected.elapsed < NEAR_S and self._calibrated and len(looks) >= FEWEST_TO_REFINE
        if expected.pose and near and not unseen_legs(visible):
            fused = self._paff.refine(crops, encoded, priors, expected.pose)
            agreement = Agreement.between(looks, fused.update.after)
            slipped = expected.may_restart and agreement.share.mean() < SNUG_SHARE
            if agreement.share.max() >= POOR_SHARE and agreement.swapped.mean() <= 0.5 and not slipped:
                return fused, agreement, False
        estimates, followed = self._paff.estimate(encoded), np.array([look.flow.shifts[HIPS].mean(0) for look in looks])
        estimates = replace(estimates, pelvis=estimates.pelvis + followed)

        def attempt(prediction: Pose | None) -> tuple[Fused, Agreement, float]:
            fused = self._paff(crops, encoded, estimates, priors, prediction)
            agreement = Agreement.between(looks, fused.update.after)
            return fused, agreement, float((agreement.support * (1 - SWAP_PENALTY * agreement.swapped)).sum())

        fused, agreement, merit = attempt(expected.pose and without_unseen_legs(expected.pose, estimates, visible))
        flipped = bool(least_turn(fused.pose, crops, estimates) > FLIPPED)
        if expected.pose and (expected.may_turn if flipped else agreement.share.max() < POOR_SHARE):
            cold = attempt(None)
            if cold[2] > COLD_MARGIN * merit:
                return *cold[:2], False
        return fused, agreement, flipped

    def _measurement(
        self, looks: Sequence[Look], fused: Fused, agreement: Agreement, shape: ShapePrior, flipped: bool
    ) -> Measurement:
        update, cameras = fused.update, [look.camera for look in looks]
        after, seen = update.after, update.measurements
        measurements = Measurements(after.crops.T_crop_world, seen.coordinates, seen.whitening, seen.calibrated)
        evidence = Evidence(measurements, np.array([look.stamp for look in looks]), fused.feature)
        errors = {c.name: float(e * c.lens.matrix[0, 0]) for c, e in zip(cameras, agreement.error, strict=True)}
        sureness = sigmoid(np.array([look.presence for look in looks]) / 2) * agreement.shown.clip(0, 0.99)
        placements = {
            look.camera.name: look.camera.T_camera_world @ invert(look.crop.T_crop_world[0]) @ T_crop_world
            for look, T_crop_world in zip(looks, after.crops.T_crop_world, strict=True)
            if not self._calibrated
        }
        return Measurement(
            fused.pose,
            after.body.points,
            update.problem.after(update.problem.minimum()),
            shape,
            evidence,
            errors,
            float(1 - np.prod(1 - sureness)),
            reduce(Colours.with_later, fresh)
            if (fresh := [look.colours for look in looks if not look.followed])
            else None,
            placements,
            flipped,
        )
