"""Trains PaFF on its own rounds: each starts from the body that the last one left."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hmr_ros.body.fitting import normalised_coordinates
from hmr_ros.body.landmarks import sampled_points
from hmr_ros.body.model import BodyModel
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.paff.batching import LEVEL_NAMES, flat_inputs
from hmr_ros.paff.feedback import COLD_STEPS, ROUNDS, Priors, Round
from hmr_ros.paff.start import Estimates, cold_start, warm_start
from hmr_ros.training.batches import Batch, a_frame_later, draw_batch
from hmr_ros.training.losses import body_loss, offset_loss, start_loss
from hmr_ros.training.networks import random_tint
from hmr_ros.training.optimiser import Optimiser, scheduled
from hmr_ros.training.parameters import Networks
from hmr_ros.training.shards import Dataset
from hmr_ros.vision.encoder import Encoded

START_BATCH, FEEDBACK_BATCH = 288, 48  # Views.
ROUND_WEIGHTS = (0.5, 0.7, 1.0)


def _array(tensor: Tensor) -> Array:
    return tensor.detach().cpu().numpy().astype(float)


class Trainer:
    """The start network learns first, then the rounds."""

    def __init__(
        self, networks: Networks, start_steps: int, feedback_steps: int, rate: float, view_counts: Mapping[int, float]
    ) -> None:
        """`view_counts` has the share of the batches that have each number of views."""
        device = "cuda" if torch.cuda.is_available() else "cpu"
        self.start, self.feedback, self._rate, self._view_counts = networks.start, networks.feedback, rate, view_counts
        self._networks = nn.ModuleDict({"start": self.start, "feedback": self.feedback}).to(device)
        self._optimiser, self.device = Optimiser(self._networks), device
        self.start_steps, self.steps, self.done = start_steps, start_steps + feedback_steps, 0

    def step(self, datasets: list[Dataset]) -> float:
        """One update. Returns the batch's mean error in metres."""
        torch.manual_seed(self.done)
        rng = np.random.default_rng(self.done)
        sizes = np.array([dataset.scenes for dataset in datasets])
        data = datasets[rng.choice(len(datasets), p=sizes / sizes.sum())]
        if self.done < self.start_steps:
            done, steps = self.done, self.start_steps
            error = self._start_backward(data.model, draw_batch(data.shards, START_BATCH, self._view_counts, rng))
        else:
            done, steps = self.done - self.start_steps, self.steps - self.start_steps
            batch = draw_batch(data.shards, FEEDBACK_BATCH, self._view_counts, rng)
            error = self._feedback_backward(data.model, batch, rng)
        nn.utils.clip_grad_norm_(self._networks.parameters(), 5.0)
        self._optimiser.step(self._rate * scheduled(done, steps))
        self.done += 1
        return error

    def _inputs(self, encoded: Encoded, levels: Sequence[str], per_view: dict[str, Array]) -> dict[str, Tensor]:
        pyramid = {name: getattr(encoded, name) for name in levels}
        arrays = flat_inputs(pyramid, per_view, np.ones(encoded.presence.shape, bool))
        return {name: torch.as_tensor(array, device=self.device) for name, array in arrays.items()}

    def _estimates(self, encoded: Encoded) -> tuple[Tensor, ...]:
        inputs = self._inputs(encoded, ["coarse"], {"landmarks": encoded.landmarks, "presence": encoded.presence})
        *per_view, angles = self.start(**inputs)
        return *(output.unflatten(0, encoded.presence.shape) for output in per_view), angles

    def _start_backward(self, model: BodyModel, batch: Batch) -> float:
        samples = batch.samples
        self.start.train()
        outputs = self._estimates(samples.encoded)
        torch.autograd.backward(start_loss(model, outputs, samples.pose, samples.crops))
        start = cold_start(model, samples.crops, Estimates(*map(_array, outputs)), True)
        return float(np.linalg.norm(model.posed(start.pose).joints - model.posed(samples.pose).joints, axis=-1).mean())

    def _feedback_backward(self, model: BodyModel, batch: Batch, rng: np.random.Generator) -> float:
        points, samples, truth = sampled_points(model), batch.samples, batch.samples.pose
        self.start.eval()
        with torch.no_grad():
            outputs = self._estimates(samples.encoded)
        estimates = Estimates(*map(_array, outputs))
        if batch.prediction is None:
            start = cold_start(model, batch.believed, estimates, batch.calibrated)
        else:
            start = warm_start(batch.prediction, batch.believed, estimates, batch.calibrated)

        true_points = points.positions(model.posed(truth))
        true_coordinates, _ = normalised_coordinates(samples.crops.T_crop_world, true_points, truth.position)
        tint = tuple(part.to(self.device) for part in random_tint(len(samples)))
        now = Round.of(points, start, Priors(batch.calibrated, batch.shape))
        for number in range(ROUNDS):
            if batch.followed and number == ROUNDS - 1:
                now = a_frame_later(now, batch, rng)
            inputs = self._inputs(samples.encoded, LEVEL_NAMES, now.tokens(samples.encoded))
            outputs = self.feedback(**inputs, number=torch.tensor([number], device=self.device), tint=tint)
            offsets, whitening, own_whitening = (outputs[index].unflatten(0, (len(samples), -1)) for index in (0, 1, 3))
            steps = COLD_STEPS if number == 0 and batch.prediction is None else 1
            update = now.update(now.measurements(_array(offsets), _array(whitening)), steps=steps)
            loss = offset_loss(now, offsets, own_whitening, true_coordinates)
            loss = loss + body_loss(now, update, offsets, whitening, truth, true_points, true_coordinates)
            torch.autograd.backward(ROUND_WEIGHTS[number] * loss)
            now = update.after
        return float(np.linalg.norm(now.body.points - true_points, axis=-1).mean())

    def save(self, path: Path) -> None:
        state = {
            "networks": self._networks.state_dict(),
            "adam": self._optimiser.adam.state_dict(),
            "momenta": self._optimiser.momenta,
            "done": self.done,
        }
        torch.save(state, path.with_suffix(".partial"))
        os.replace(path.with_suffix(".partial"), path)

    def resume(self, path: Path) -> None:
        try:
            state = torch.load(path, self.device, weights_only=True)
            self._networks.load_state_dict(state["networks"])
            self._optimiser.adam.load_state_dict(state["adam"])
            self._optimiser.momenta, self.done = state["momenta"], state["done"]
        except Exception as error:  # A damaged file can raise almost anything.
            raise HmrError(f"Cannot resume from {path} ({type(error).__name__}). Delete it to start afresh.") from error
