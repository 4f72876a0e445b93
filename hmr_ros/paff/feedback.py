"""One round of pixel-aligned feedback: what the network is shown, and the step that its answer makes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hmr_ros.body import sides
from hmr_ros.body.fitting import Linearised, damped, measurement_cost, normalised_coordinates, stepped
from hmr_ros.body.landmarks import HIPS, LANDMARKS, LIMBS, MIRRORED, NAMES, POINT
from hmr_ros.body.points import Points
from hmr_ros.body.pose import ROOT, Pose
from hmr_ros.body.prior import ANYBODY, ShapePrior, prior_cost
from hmr_ros.data.measurements import Measurements
from hmr_ros.geometry import Array, Bool, Float
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.paff.start import Start
from hmr_ros.vision.crops import CENTRE, Crops
from hmr_ros.vision.encoder import GUESS, GUESS_DEPTH, INSIDE, METRES, PEAK, PEAK_SCORE, Encoded, sigmoid

ROUNDS = 3
COLD_STEPS = 2  # In the first round after a cold start, when limbs may be far out.
COUNT = len(LANDMARKS)
SWAP_SCALE_PX = 15
MIRRORED_LIMBS = MIRRORED[LIMBS] - LIMBS.start

# The landmarks whose mean tells most about each further point. "*" stands for the point's side.
NEIGHBOURS = {
    "crown": "left_ear right_ear",
    "belly": "left_hip right_hip left_hip right_hip left_shoulder right_shoulder",
    "loins": "left_hip right_hip left_hip right_hip left_shoulder right_shoulder",
    "chest": "left_hip right_hip left_shoulder right_shoulder left_shoulder right_shoulder",
    "back": "left_shoulder right_shoulder",
    "buttock": "*_hip",
    "waist": "*_hip *_hip *_shoulder",
    "ribs": "*_hip *_shoulder *_shoulder",
    "biceps": "*_shoulder *_elbow",
    "triceps": "*_shoulder *_elbow",
    "forearm": "*_elbow *_wrist",
    "lap": "*_hip *_knee",
    "hamstring": "*_hip *_knee",
    "flank": "*_hip *_hip *_hip *_knee",
    "calf": "*_knee *_knee *_ankle",
}


def _spread(name: str) -> Float[Array, " 25"]:
    side, _, part = name.rpartition("_")
    near = [name] if name in LANDMARKS else NEIGHBOURS[part].replace("*", side).split()
    return np.eye(COUNT)[[POINT[landmark] for landmark in near]].mean(0)


SPREAD = np.array([_spread(name) for name in NAMES], np.float32)  # (P, 25)


def swapped_views(
    landmarks: Float[Array, "*batch 25 columns"], pixels: Float[Array, "*batch points 2"]
) -> Bool[Array, "*batch"]:
    """The views in which the encoder's left is the body's right, given the body's `pixels` in the crop."""
    scores = sigmoid(landmarks[..., LIMBS, PEAK_SCORE])
    return sides.is_swapped(landmarks[..., LIMBS, PEAK], scores, pixels[..., LIMBS, :], SWAP_SCALE_PX, MIRRORED_LIMBS)


@dataclass(frozen=True, eq=False)
class Priors:
    """What is known apart from the images."""

    calibrated: bool = True
    shape: ShapePrior = ANYBODY
    # How x / z and y / z change from the frame's time to each view's own.
    drift: Float[Array, "*batch views points 2"] | float = 0
    trust: Float[Array, "*batch views points 1"] | float = 1  # Lower where someone else is in the way.
    valid: Bool[Array, "*batch views"] | None = None  # False for padding. By default there is none.


@dataclass(frozen=True, eq=False)
class Round:
    """The body before a round, as each view has it."""

    points: Points
    body: Linearised
    crops: Crops
    priors: Priors
    root_prior: Quadratic | None
    coordinates: Float[Array, "*batch views points 3"]
    depth: Float[Array, "*batch views 1 1"]  # Of the pelvis.

    @classmethod
    def of(cls, points: Points, start: Start, priors: Priors) -> "Round":
        body = Linearised.at(points, start.pose)
        coordinates, depth = normalised_coordinates(start.crops.T_crop_world, body.points, start.pose.position)
        return cls(points, body, start.crops, priors, start.root_prior, coordinates, depth)

    @cached_property
    def pixels(self) -> Float[Array, "*batch views points 2"]:
        return self.crops.pixels(self.coordinates[..., :2] + self.priors.drift)

    def tokens(self, encoded: Encoded) -> dict[str, Array]:
        """The network's inputs beside the pyramid, each (..., V, P, C). None depends on the world frame."""
        pixels, metres_per_px = self.pixels, self.depth / self.crops.focal[..., None, None]
        swapped = swapped_views(encoded.landmarks, pixels)
        landmarks = sides.unswapped(encoded.landmarks, swapped)
        mirrored = landmarks[..., MIRRORED[:COUNT], :]
        depths = (self.coordinates[..., 2:] - self.coordinates[..., HIPS, 2:].mean(-2, keepdims=True)) * self.depth
        # Where the encoder would move each landmark: its peak, its guess, its twin's peak, its depth.
        flat = np.concatenate([landmarks[..., PEAK], landmarks[..., GUESS], mirrored[..., PEAK]], -1)
        flat = (flat - np.tile(pixels[..., :COUNT, :], 3)) * metres_per_px
        moves = np.concatenate([flat, landmarks[..., METRES][..., 2:] - depths[..., :COUNT, :]], -1)
        scores = np.concatenate([landmarks[..., PEAK_SCORE : PEAK_SCORE + 2], mirrored[..., PEAK_SCORE, None]], -1)
        heads = np.tanh(landmarks[..., GUESS_DEPTH : INSIDE + 1] / [150, 6, 12])
        views = pixels.shape[-3] if self.priors.valid is None else self.priors.valid.sum(-1, keepdims=True)
        shared = [
            swapped,
            np.tanh(encoded.presence / 6),
            np.log(100 * metres_per_px[..., 0, 0]),
            2 / self.depth[..., 0, 0],
        ]
        shared += [np.full(swapped.shape, value) for value in (views**-0.5, not self.priors.calibrated)]
        context = [
            SPREAD @ np.concatenate([(scores - [0, 2, 0]).clip(-4, 4), heads], -1),
            ((pixels - CENTRE) / CENTRE).clip(-1.5, 1.5),
            3 * depths,
            np.broadcast_to(np.stack(shared, -1)[..., None, :], (*pixels.shape[:-1], len(shared))),
        ]
        parts = self.body.posed.rotations[..., None, self.points.parts, :, :]
        inputs = {
            "pixels": pixels,
            "moves": SPREAD @ moves.clip(-1.5, 1.5),
            "part_axes": self.crops.T_crop_world[..., None, :3, :3] @ parts,
            "context": np.concatenate(context, -1),
        }
        return {name: value.astype(np.float32) for name, value in inputs.items()}

    def measurements(
        self, offsets: Float[Array, "*batch views points 3"], whitening: Float[Array, "*batch views points 3 3"]
    ) -> Measurements:
        """From the network's answer: how far each point should move, in metres, and how sure that is."""
        coordinates = self.coordinates + offsets / self.depth
        whitening = whitening * (self.depth * self.priors.trust)[..., None]
        return Measurements(self.crops.T_crop_world, coordinates, whitening, self.priors.calibrated)

    def _prior(self, pose: Pose, step: Array | None = None) -> Quadratic:
        """The cost of the priors at a pose that lies `step` from the round's own."""
        prior = prior_cost(pose, self.priors.shape)
        if self.root_prior is None:
            return prior
        return prior.with_cost(ROOT, self.root_prior if step is None else self.root_prior.after(step[..., ROOT]))

    @cached_property
    def prepared(self) -> Quadratic:
        """The priors' cost. It and the Jacobian do not depend on the network, and can be found while that runs."""
        _ = self.body.jacobian
        return self._prior(self.body.pose)

    def update(self, measurements: Measurements, steps: int = 1) -> "Update":
        body = self.body
        for number in range(steps):
            prior = self._prior(body.pose, body.pose.minus(self.body.pose)) if number else self.prepared
            last, seen = body, measurements
            problem = damped(measurement_cost(last, seen), prior)
            pose, measurements = stepped(last.pose, seen, problem)
            body = Linearised.at(self.points, pose)
        crops = replace(self.crops, T_crop_world=measurements.T_view_world)
        coordinates, depth = normalised_coordinates(crops.T_crop_world, body.points, body.pose.position)
        after = replace(self, body=body, crops=crops, root_prior=None, coordinates=coordinates, depth=depth)
        return Update(last, seen, problem, after)


@dataclass(frozen=True, eq=False)
class Update:
    """A round's last step: the body and the measurements that it set out from, its problem, and where it led."""

    body: Linearised
    measurements: Measurements
    problem: Quadratic
    after: Round
