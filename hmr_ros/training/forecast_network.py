"""The forecast's network, and its training."""

import logging
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from hmr_ros.body.skeleton import JOINT, JOINTS
from hmr_ros.geometry import Array
from hmr_ros.temporal.recent_motion import AGES_S, HORIZONS_S
from hmr_ros.training.metrics import CHI_SQUARED_95
from hmr_ros.training.optimiser import Optimiser, scheduled

log = logging.getLogger(__name__)

WIDTH, CONTEXT = 112, 96
COARSE_AGES = [0, 3, 6, 8, 10]  # Of AGES_S. The whole body is read at these only.
SPANS, COARSE_SPANS = len(AGES_S) - 1, len(COARSE_AGES) - 1
DIRECTIONS = SPANS + COARSE_SPANS + 3
WRISTS = [JOINT["left_wrist"], JOINT["right_wrist"]]
BATCH, JOINTS_PER_STEP, PEAK_RATE = 256, 8, 5e-3
DROPOUT = 0.3
LIKELIHOOD_WEIGHT, DEGREES_OF_FREEDOM = 0.02, 12


def _velocities(paths: Tensor, ages: Array) -> Tensor:
    """From paths (batch, joints, ages, 3), the newest first."""
    return (paths[:, :, :-1] - paths[:, :, 1:]) / torch.tensor(np.diff(ages)[:, None], dtype=torch.float32)


def _compressed(velocities: Tensor) -> Tensor:
    """A sway and a sprint both come out near 1."""
    return (velocities * ((velocities * velocities).sum(-1, keepdim=True) + 0.04) ** -0.25).flatten(2)


class ForecastNetwork(nn.Module):
    """Each joint weighs its own past velocities, the pelvis's and the body's axes, knowing what the whole body does.

    With under an hour of motion, such weights carry over to new movements better than positions would.
    """

    def __init__(self) -> None:
        super().__init__()
        self.whole = nn.Sequential(
            nn.Linear(JOINTS * 3 * len(COARSE_AGES), CONTEXT), nn.SiLU(), nn.Dropout(DROPOUT), nn.Linear(CONTEXT, WIDTH)
        )
        self.own = nn.Linear(3 * (SPANS + COARSE_SPANS + 1) + SPANS + 4, WIDTH)
        self.names = nn.Parameter(0.3 * torch.randn(JOINTS, WIDTH))
        self.layers = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(2))
        self.out = nn.Linear(WIDTH, len(HORIZONS_S) * (DIRECTIONS + 6))
        self.widening = nn.Buffer(torch.ones(len(HORIZONS_S), JOINTS, 1))

    def forward(
        self, paths: Tensor, sigmas: Tensor, timing: Tensor, joints: Tensor | slice = slice(None)
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Moves, spreads and stretches, each (batch, horizons, joints, 3) in the body's axes.

        A move's covariance is the spread's square on the diagonal, plus the stretch's outer product.
        """
        paths = paths.transpose(1, 2)
        coarse = _velocities(paths[:, :, COARSE_AGES], AGES_S[COARSE_AGES])
        pelvis = coarse[:, :1]
        whole = torch.cat([2 * paths[:, :, 0], _compressed(torch.cat([pelvis, coarse[:, 1:] - pelvis], 1))], -1)

        paths = paths[:, joints]
        velocities = _velocities(paths, AGES_S)
        count = paths.shape[1]
        pelvis = pelvis.expand(-1, count, -1, -1)
        features = [
            2 * paths[:, :, 0],
            _compressed(velocities),
            _compressed(pelvis),
            0.25 * torch.log((velocities * velocities).sum(-1) + 0.003),
            torch.log(sigmas[:, joints, None] / 0.03 + 0.1),
            0.5 * torch.log(timing / 0.1 + 0.1)[:, None].expand(-1, count, -1),
        ]
        hidden = self.own(torch.cat(features, -1)) + self.names[joints] + self.whole(whole.flatten(1))[:, None]
        for layer in self.layers:
            hidden = hidden + layer(nn.functional.silu(hidden))
        out = self.out(nn.functional.silu(hidden)).unflatten(-1, (len(HORIZONS_S), -1))

        axes = torch.eye(3).expand(paths.shape[0], count, 3, 3)
        seconds = torch.tensor(HORIZONS_S[:, None, None], dtype=torch.float32)
        gains, spreads, stretches = out.split([DIRECTIONS, 3, 3], -1)
        moves = 0.2 * seconds * (gains @ torch.cat([velocities, pelvis, axes], 2)).transpose(1, 2)
        scale = 0.3 * seconds * self.widening[:, joints]
        return moves, scale * spreads.transpose(1, 2).clamp(max=4).exp(), scale * stretches.transpose(1, 2)


def _squared_sigmas(errors: Tensor, spreads: Tensor, stretches: Tensor, sigmas: Tensor) -> tuple[Tensor, Tensor]:
    """And the covariance's log determinant, both by the Sherman-Morrison formula. The body's own variance is added."""
    diagonal = spreads**2 + sigmas[:, None, :, None] ** 2
    gain = 1 + (stretches**2 / diagonal).sum(-1)
    squares = (errors**2 / diagonal).sum(-1) - (errors * stretches / diagonal).sum(-1) ** 2 / gain
    return squares, diagonal.log().sum(-1) + gain.log()


def _loss(network: ForecastNetwork, batch: Mapping[str, Tensor], joints: Tensor) -> Tensor:
    """The distance for the moves, and Student's likelihood for their covariance."""
    moves, spreads, stretches = network(batch["paths"], batch["sigmas"], batch["timing"], joints)
    errors = batch["moves"][:, :, joints] - moves
    squares, log_determinant = _squared_sigmas(errors.detach(), spreads, stretches, batch["sigmas"][:, joints])
    surprise = (DEGREES_OF_FREEDOM + 3) * torch.log1p(squares / DEGREES_OF_FREEDOM) + log_determinant
    return ((errors**2).sum(-1) + 1e-6).sqrt().mean() + LIKELIHOOD_WEIGHT * surprise.mean() / 2


def trained(examples: Mapping[str, Array], steps: int) -> ForecastNetwork:
    torch.manual_seed(0)
    network = ForecastNetwork()
    optimiser = Optimiser(network)
    tensors = {name: torch.as_tensor(values) for name, values in examples.items()}
    shares = torch.ones(JOINTS)
    shares[WRISTS] = 4
    for step in range(steps):
        rows = torch.randint(len(tensors["moves"]), (BATCH,))
        batch = {name: values[rows] for name, values in tensors.items()}
        loss = _loss(network, batch, torch.multinomial(shares, JOINTS_PER_STEP))
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step(PEAK_RATE * scheduled(step, steps))
        if step % 1000 == 0:
            log.info("Step %d of %d: loss %.4f.", step, steps, loss.item())
    return network.eval()


@torch.no_grad()
def calibrate(network: ForecastNetwork, examples: Mapping[str, Array]) -> None:
    """Widens each joint's ellipsoids until they hold 95% of these examples, which training must not have seen."""
    paths, sigmas, timing, truth = (torch.as_tensor(examples[name]) for name in ("paths", "sigmas", "timing", "moves"))
    moves, spreads, stretches = network(paths, sigmas, timing)
    factors = torch.ones_like(network.widening)
    for _ in range(10):
        squares = _squared_sigmas(truth - moves, spreads * factors, stretches * factors, sigmas)[0]
        factors *= (squares.quantile(0.95, 0) / CHI_SQUARED_95).sqrt()[..., None]
    network.widening.mul_(factors.clamp(min=1))
