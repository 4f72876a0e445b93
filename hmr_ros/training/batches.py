"""Draws training batches, and adds the faults that need no new render."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.body.landmarks import LANDMARKS, MIRRORED
from hmr_ros.body.pose import ANGLES, SHAPE, SHIFT, STEP, TURN, Pose
from hmr_ros.body.prior import ANYBODY, ShapePrior
from hmr_ros.body.skeleton import BETAS, JOINT, MOVES, MOVING
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import rigid
from hmr_ros.paff.feedback import COUNT, SPREAD, Round
from hmr_ros.paff.start import Start
from hmr_ros.training.shards import Samples
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.encoder import PEAK

COLD, UNCALIBRATED = 0.35, 0.1
KNOWN_SHAPE, FOLLOWED = 0.6, 0.6  # Shares of the warm starts.
SLIP_PX, SLIP = 0.4, 0.15  # The error of optical flow: at rest, and as a share of the movement.
PEAK_NOISE_PX = 0.5
CALIBRATION_ERROR = 0.0015  # Radians about each axis, in a typical rig.
LIMBS = np.repeat(
    MOVES[[JOINT[n] for n in ("left_hip", "right_hip", "left_collar", "right_collar")], 1 : MOVING + 1], 3, 1
)


@dataclass(frozen=True, eq=False)
class Batch:
    samples: Samples
    believed: Crops  # As a slightly wrong calibration has them.
    prediction: Pose | None  # None for a cold start.
    calibrated: bool
    shape: ShapePrior  # As a track would hold it.
    followed: bool  # The last round is that of a later frame under the fast schedule.


def misaimed(crops: Crops, rng: np.random.Generator) -> Crops:
    """Off centre, rolled and mis-sized, as a prediction or a detection leaves them."""
    views, sloppiness = len(crops.focal), rng.choice([1, 2.5], p=[0.75, 0.25])
    turn = rng.normal(0, sloppiness, (views, 3)) * np.c_[3 / crops.focal, 3 / crops.focal, np.full(views, 0.06)]
    focal = crops.focal * np.exp(rng.normal(0, 0.045 * sloppiness, views))
    return replace(crops, T_crop_world=rigid(exp(turn), np.zeros(3)) @ crops.T_crop_world, focal=focal)


def _prediction(before: Pose, rng: np.random.Generator) -> Pose:
    """The last frame's body as a tracker would have it, now and then with a limb lost."""
    count = len(before.position)
    spread = np.zeros(STEP)
    spread[SHIFT], spread[TURN], spread[ANGLES], spread[SHAPE] = 0.025, 0.06, 0.1, 0.7
    noisy = before.plus(rng.normal(0, spread, (count, STEP)) * rng.uniform(0.4, 1.8, (count, 1)))
    lost = (rng.random((count, len(LIMBS))) < 0.08) @ LIMBS > 0
    return replace(noisy, angles=np.where(lost, np.roll(noisy.angles, 1, 0), noisy.angles))


def draw_batch(shards: list[Samples], size: int, view_counts: Mapping[int, float], rng: np.random.Generator) -> Batch:
    """`size` counts views."""
    views = min(int(rng.choice(list(view_counts), p=list(view_counts.values()))), max(shard.views for shard in shards))
    wide = [shard for shard in shards if shard.views >= views]
    sizes = np.array([len(shard) for shard in wide])
    scenes = [
        wide[index].pick(rng.integers(sizes[index]), rng.permutation(wide[index].views)[:views])
        for index in rng.choice(len(wide), size // max(views, 2), p=sizes / sizes.sum())
    ]
    samples = Samples.stack(scenes)
    landmarks, shape = samples.encoded.landmarks, samples.crops.focal.shape
    swapped = (rng.random(shape) < 0.03) & (views > 1)
    landmarks[..., PEAK] += rng.normal(0, PEAK_NOISE_PX, landmarks[..., PEAK].shape)
    landmarks[swapped] = landmarks[swapped][:, MIRRORED[: len(LANDMARKS)]]

    calibrated, cold = views == 1 or rng.random() > UNCALIBRATED, rng.random() < COLD
    error = rng.normal(0, CALIBRATION_ERROR, (*shape, 3)) * rng.exponential(1, (shape[0], 1, 1))
    T_crop_world = rigid(exp(error), np.zeros(3)) @ samples.crops.T_crop_world
    if not calibrated:
        T_crop_world[:, 1:] = T_crop_world[:, 1:] @ rigid(exp(rng.normal(0, 0.08, (*shape, 3))), np.zeros(3))[:, 1:]
    prediction = None if cold else _prediction(samples.before, rng)
    shape_prior = ANYBODY
    if prediction and rng.random() < KNOWN_SHAPE:
        prediction = replace(prediction, betas=rng.normal(samples.pose.betas, 0.6))
        shape_prior = ShapePrior(prediction.betas, np.tile(30 * np.eye(BETAS), (len(samples), 1, 1)))
    followed = not cold and calibrated and rng.random() < FOLLOWED
    return Batch(
        samples, replace(samples.crops, T_crop_world=T_crop_world), prediction, calibrated, shape_prior, followed
    )


def a_frame_later(now: Round, batch: Batch, rng: np.random.Generator) -> Round:
    """The round that the fast schedule would run next: from a prediction, with all views but one carried by flow."""
    truth, model = batch.samples.pose, now.points.model
    movement = truth.minus(batch.samples.before)
    predicted = now.body.pose.plus(-movement * rng.uniform(0, 0.6, (len(movement), 1)))
    before, after = (
        now.crops.project(now.points.positions(model.posed(pose))[:, None, :COUNT])
        for pose in (batch.samples.before, truth)
    )
    spread = SLIP_PX + SLIP * np.linalg.norm(after - before, axis=-1, keepdims=True).clip(0, 30)
    slips = spread * rng.standard_t(3, after.shape)
    slips[:, 0] = 0
    drift = SPREAD @ slips / now.crops.focal[..., None, None]
    return Round.of(now.points, Start(predicted, now.crops, None), replace(now.priors, drift=drift))
