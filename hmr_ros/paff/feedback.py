"""One round of pixel-aligned feedback: what the network is shown, and the step that its answer makes."""

from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.body.fitting import Linearised, damped, measurement_cost, normalised_coordinates, stepped
from hmr_ros.body.landmarks import HIPS, LANDMARKS, LIMBS, MIRRORED, NAMES, POINT
from hmr_ros.body.points import Points
from hmr_ros.body.pose import ROOT
from hmr_ros.body.prior import ANYBODY, ShapePrior, prior_cost
from hmr_ros.data.measurements import Measurements
from hmr_ros.geometry import Array
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.paff.start import Start
from hmr_ros.vision.crops import CENTRE, Crops
from hmr_ros.vision.encoder import GUESS, GUESS_DEPTH, INSIDE, METRES, PEAK, PEAK_SCORE, Encoded, sigmoid

ROUNDS = 3
COLD_STEPS = 2  # In the first round after a cold start, when limbs may be far out.
COUNT = len(LANDMARKS)
SWAP_SCALE_PX = 15
SWAP_MARGIN = 0.85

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


def _spread(name: str) -> Array:
    side, _, part = name.rpartition("_")
    near = [name] if name in LANDMARKS else NEIGHBOURS[part].replace("*", side).split()
    return np.eye(COUNT)[[POINT[landmark] for landmark in near]].mean(0)


SPREAD = np.array([_spread(name) for name in NAMES], np.float32)  # (P, 25)


def unswapped(landmarks: Array, pixels: Array) -> tuple[Array, Array]:
    """Landmarks (..., 25, C), left and right exchanged where that fits the body's pixels better, and where."""

    def misfit(peaks: Array) -> Array:
        squares = ((peaks[..., LIMBS, PEAK] - pixels[..., LIMBS, :]) ** 2).sum(-1)
        return (sigmoid(peaks[..., LIMBS, PEAK_SCORE]) * np.log1p(squares / SWAP_SCALE_PX**2)).sum(-1)

    mirrored = landmarks[..., MIRRORED[:COUNT], :]
    swapped = misfit(mirrored) < SWAP_MARGIN * misfit(landmarks)
    return np.where(swapped[..., None, None], mirrored, landmarks), swapped


@dataclass(frozen=True, eq=False)
class Priors:
    """What is known apart from the images."""

    calibrated: bool = True
    shape: ShapePrior = ANYBODY
    drift: Array | float = 0  # (V, P, 2): how x / z and y / z change from the frame's time to each view's own.
    trust: Array | float = 1  # (V, P, 1): lower where someone else is in the way.


@dataclass(frozen=True, eq=False)
class Round:
    """The body before a round, as each view has it."""

    points: Points
    body: Linearised
    crops: Crops
    priors: Priors
    root_prior: Quadratic | None
    coordinates: Array
    depth: Array

    @classmethod
    def of(cls, points: Points, start: Start, priors: Priors) -> "Round":
        body = Linearised.at(points, start.pose)
        coordinates, depth = normalised_coordinates(start.crops.T_crop_world, body.points, start.pose.position)
        return cls(points, body, start.crops, priors, start.root_prior, coordinates, depth)

    @property
    def pixels(self) -> Array:
        return self.crops.pixels(self.coordinates[..., :2] + self.priors.drift)

    def tokens(self, encoded: Encoded) -> dict[str, Array]:
        """The network's inputs beside the pyramid, each (..., V, P, C). None depends on the world frame."""
        pixels, metres_per_px = self.pixels, self.depth / self.crops.focal[..., None, None]
        landmarks, swapped = unswapped(encoded.landmarks, pixels)
        mirrored = landmarks[..., MIRRORED[:COUNT], :]
        depths = (self.coordinates[..., 2:] - self.coordinates[..., HIPS, 2:].mean(-2, keepdims=True)) * self.depth
        # Where the encoder would move each landmark: its peak, its guess, its twin's peak, its depth.
        flat = np.concatenate([landmarks[..., PEAK], landmarks[..., GUESS], mirrored[..., PEAK]], -1)
        flat = (flat - np.tile(pixels[..., :COUNT, :], 3)) * metres_per_px
        moves = np.concatenate([flat, landmarks[..., METRES][..., 2:] - depths[..., :COUNT, :]], -1)
        scores = np.concatenate([landmarks[..., PEAK_SCORE : PEAK_SCORE + 2], mirrored[..., PEAK_SCORE, None]], -1)
        heads = np.tanh(landmarks[..., GUESS_DEPTH : INSIDE + 1] / [150, 6, 12])
        views = pixels.shape[-3]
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

    def measurements(self, offsets: Array, whitening: Array) -> Measurements:
        """From the network's answer: how far each point should move, in metres, and how sure that is."""
        coordinates = self.coordinates + offsets / self.depth
        whitening = whitening * (self.depth * self.priors.trust)[..., None]
        return Measurements(self.crops.T_crop_world, coordinates, whitening, self.priors.calibrated)

    def update(self, measurements: Measurements, steps: int = 1) -> "Update":
        body = self.body
        for _ in range(steps):
            prior = prior_cost(body.pose, self.priors.shape)
            if self.root_prior is not None:
                prior = prior.with_cost(ROOT, self.root_prior.after(body.pose.minus(self.body.pose)[..., ROOT]))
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
    """A round's last step: the body and the sightings that it set out from, its problem, and where it led."""

    body: Linearised
    measurements: Measurements
    problem: Quadratic
    after: Round
