"""Trains t-HMMR with the paper's losses, read out at every place from the centre to the newest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from hmr_ros.body.model import BodyModel
from hmr_ros.body.points import Points
from hmr_ros.body.pose import ANGLES, MOTION, Pose
from hmr_ros.geometry import Array, transforms
from hmr_ros.geometry.rotations import transposed, unit
from hmr_ros.temporal.thmmr import CENTRE, WINDOW, History, Tokens
from hmr_ros.training.losses import length, like
from hmr_ros.training.optimiser import Optimiser, scheduled
from hmr_ros.training.sequences import Run
from hmr_ros.training.temporal_network import TemporalNetwork

STRETCHES, READOUTS = 16, 4  # A batch is so many stretches, each read out in so many frames running.
STRIDES = {1: 0.76, 2: 0.17, 3: 0.07}
NEWEST, FEATURELESS, GAPPED = 0.6, 0.3, 0.15  # Shares of the stretches.
# For errors in metres and radians. The smoothness terms are on the error, so that a true movement costs nothing.
KEYPOINTS_2D, JOINTS_3D, PARAMETERS, SMOOTH_JOINTS, SMOOTH_PARAMETERS = 50, 100, 2, 50, 0.7
LOOSENESS = 1e-4  # Square metres of the joints' error that a step of one radian costs.


class _Examples:
    """All the runs' frames, end to end. Errors are along the world's axes."""

    def __init__(self, model: BodyModel, runs: Sequence[Run]) -> None:
        tokens, parts = [], []
        for run in runs:
            history = History()
            tokens += [history.add(frame.bodies[0], frame.stamp, frame.shot) for frame in run.frames]
            parts.append([np.asarray(part, np.float32) for part in self._targets(model, run)])
        self.tokens, self.ends = Tokens.stack(tokens), np.cumsum([0, *(len(run.frames) for run in runs)])
        self.rotation, self.errors, self.away, self.jacobian, self.fitting, self.across = map(
            np.concatenate, zip(*parts, strict=True)
        )

    @staticmethod
    def _targets(model: BodyModel, run: Run) -> tuple[Array, ...]:
        bodies = [frame.bodies[0] for frame in run.frames]
        poses = Pose.stack([model.pose_of(body) for body in bodies])
        joints, jacobian = Points.joints(model).linearised(model.posed(poses))
        errors, shots = joints - model.posed(run.truth).joints, np.array([frame.shot for frame in run.frames])
        for shot in np.unique(shots) if run.cameras < 2 else ():  # No filter can find one view's distance.
            errors[shots == shot] -= errors[shots == shot].mean((0, 1))
        jacobian = jacobian[..., MOTION].reshape(len(bodies), -1, MOTION.stop)
        fitting = np.linalg.solve(
            transposed(jacobian) @ jacobian + LOOSENESS * np.eye(MOTION.stop), transposed(jacobian)
        )
        across = np.zeros((len(bodies), 3, 3))  # Takes an error to the part of it that the views see.
        for own, body in zip(across, bodies, strict=True):
            if body.evidence:
                rays = unit(body.joints[0] - transforms.origin(body.evidence.measurements.T_view_world))
                own += np.eye(3) - rays.T @ rays / len(rays)
        return poses.rotation, errors, poses.minus(run.truth)[:, ANGLES], jacobian, fitting, across

    def draw(self, rng: np.random.Generator) -> tuple[Tokens, Array, Array, float]:
        """One stretch's windows (R, 13), where they are read out, those frames' rows, and a factor on the errors."""
        run = np.searchsorted(self.ends, rng.integers(self.ends[-1]), "right") - 1
        first, last = self.ends[run], self.ends[run + 1] - 1
        stride = min(rng.choice(list(STRIDES), p=list(STRIDES.values())), max((last - first) // (2 * READOUTS), 1))
        steps = stride * (1 + (rng.random(WINDOW + READOUTS - 1) < 0.25 * (rng.random() < GAPPED)))  # Dropped frames.
        at = WINDOW - 1 if rng.random() < NEWEST else int(rng.choice([CENTRE, int(rng.integers(CENTRE, WINDOW))]))
        rows = np.cumsum(steps) - steps[: at + 1].sum()
        rows += rng.integers(first, max(last - rows[at + READOUTS - 1], first) + 1)
        inside, rows = (rows >= first) & (rows <= last), rows.clip(first, last)
        tokens, gain = self.tokens[rows], float(np.exp(rng.normal(0.15, 0.3)))
        laid = tokens.rotation @ transposed(self.rotation[rows])
        joints, views = tokens.joints + (gain - 1) * self.errors[rows] @ transposed(laid), tokens.views
        if rng.random() < GAPPED:
            gap = rng.integers(at - 1)
            views[gap : min(gap + rng.integers(1, 7), at)] = 0
        feature = tokens.feature * (rng.random() > FEATURELESS)
        tokens = replace(tokens, joints=joints, views=views * inside, feature=feature)
        return (
            tokens[np.arange(READOUTS)[:, None] + np.arange(WINDOW)],
            np.full(READOUTS, at),
            rows[at:][:READOUTS],
            gain,
        )


class TemporalTrainer:
    def __init__(
        self, network: TemporalNetwork, model: BodyModel, runs: Sequence[Run], steps: int, rate: float
    ) -> None:
        self._network, self._examples = network, _Examples(model, runs)
        self._optimiser, self._rate, self.steps, self.done = Optimiser(network), rate, steps, 0

    def step(self) -> float:
        """One update. Returns the batch's mean error in metres."""
        torch.manual_seed(self.done)
        rng, examples = np.random.default_rng(self.done), self._examples
        windows, at, rows, gains = zip(*(examples.draw(rng) for _ in range(STRETCHES)), strict=True)
        flat = Tokens(*(part.reshape(-1, *part.shape[2:]) for part in vars(Tokens.stack(windows)).values()))
        device = self._network.tags.device
        inputs = {name: torch.as_tensor(value, device=device) for name, value in flat.inputs(np.ravel(at)).items()}
        loss, error = self._loss(self._network.train()(**inputs), np.array(rows), np.array(gains))
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
        self._optimiser.step(self._rate * scheduled(self.done, self.steps))
        self.done += 1
        return error

    def _loss(self, output: Tensor, rows: Array, gains: Array) -> tuple[Tensor, float]:
        """The correction becomes a step of the body through the Jacobian, as a constant."""
        examples, output = self._examples, output.unflatten(0, rows.shape)
        correction = output @ like(transposed(examples.rotation[rows]), output)
        step = like(examples.fitting[rows], output) @ correction.flatten(-2)[..., None]
        moved = (like(examples.jacobian[rows], output) @ step).view(correction.shape)
        errors = like(gains[:, None, None, None] * examples.errors[rows], output) + moved
        away = (like(gains[:, None, None] * examples.away[rows], output) + step[..., ANGLES, 0]).unflatten(-1, (-1, 3))
        shots = examples.tokens.shot[rows]
        unbroken = like(shots[:, 2:] == shots[:, :-2], output)[..., None]

        def robust(vectors: Tensor, softness: float, reach: float) -> Tensor:
            return reach * torch.log1p(length(vectors, softness) / reach)

        losses = (
            KEYPOINTS_2D * robust(errors @ like(examples.across[rows], output), 0.003, 0.1).mean(),
            JOINTS_3D * robust(errors, 0.003, 0.1).mean(),
            PARAMETERS * robust(away, 0.02, 0.5).mean(),
            SMOOTH_JOINTS * (unbroken * robust(errors.diff(2, 1), 0.0005, 0.03)).mean(),
            SMOOTH_PARAMETERS * robust(away.diff(2, 1), 0.005, 0.2).mean(),
        )
        return torch.stack(losses).sum(), float(errors.detach().norm(dim=-1).mean())
