"""PaFF's two networks, for any number of people, each in any number of views in any order.

All the views of all the people make one flat batch, so that nothing is computed for padding. `rows` has each view's
row in the pyramid and `people` its person. `valid` (people, most views) is true as many times as a person has views.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hmr_ros.body.landmarks import HIPS, LANDMARKS, SAMPLED, SHOULDERS
from hmr_ros.body.skeleton import MOVING
from hmr_ros.paff.feedback import ROUNDS
from hmr_ros.vision.crops import CENTRE, HEIGHT, WIDTH
from hmr_ros.vision.encoder import (
    CELLS_PX,
    CHANNELS,
    GUESS,
    GUESS_DEPTH,
    LEVELS,
    METRES,
    PEAK,
    PEAK_SCORE,
    STEPS_PER_SIGMA,
    VISIBLE,
)

GRID = 21
HEADS = 4
CONTEXT = 15
TYPICAL_PIXELS_PER_M = 110
TYPICAL_SIGMAS = (0.2, 4, 0.07)
OFFSET_M = 0.03
TINT_GAIN, TINT_BIAS, FEATURELESS = 0.25, 0.4, 0.15

# Polynomials in the offset from the nearest cell: the weights of the three cells for the value, and for the slope.
_VALUE, _SLOPE = np.array([[1, 6, 1], [-4, 0, 4], [4, -8, 4]]) / 8, np.array([[-1, 0, 1], [2, -4, 2], [0, 0, 0]])
# From both offsets' powers to the factors in x, then in y, of the nine cells in the value and in its two slopes.
SPLINE = np.kron(np.eye(2), np.ones((3, 27)))
SPLINE[:3, :27] = np.hstack([np.tile(own, 3) for own in (_VALUE, _SLOPE, _VALUE)])
SPLINE[3:, 27:] = np.hstack([np.repeat(own, 3, 1) for own in (_VALUE, _VALUE, _SLOPE)])
# For each level, from three columns and three rows to the indices of their nine cells.
CELL_INDEX = np.array(
    [np.vstack([np.tile(np.eye(3), 3), width * np.repeat(np.eye(3), 3, 1)]) for _, width, _ in LEVELS]
)


def sample(levels: Sequence[Tensor], rows: Tensor, pixels: Tensor, gains: Tensor) -> Tensor:
    """Each level's value and slopes (views, points, 3 C) at pixels (views, points, 2), by a quadratic B-spline."""
    sizes = pixels.new_tensor([(width, height) for height, width, _ in LEVELS])[:, None, None]
    cells = (pixels + 0.5) / pixels.new_tensor(CELLS_PX)[:, None, None, None] - 0.5
    nearest = torch.floor(cells + 0.5)
    t = (cells - nearest).flatten(0, 2)
    powers = torch.stack([torch.ones_like(t), t, t * t], -1).flatten(1)
    in_x, in_y = (powers @ pixels.new_tensor(SPLINE)).chunk(2, -1)
    weights = (in_x * in_y).reshape(*cells.shape[:-1], 3, 9) * (gains / STEPS_PER_SIGMA).reshape(-1, 1, 1, 1, 1)
    near = torch.minimum((nearest[..., None] + pixels.new_tensor([-1, 0, 1])).clamp(min=0), sizes[..., None] - 1)
    within = (near.flatten(-2) @ pixels.new_tensor(CELL_INDEX)[:, None]).long()
    samples = []
    for level, index, own in zip(levels, within.unbind(), weights.unbind(), strict=True):
        height, width, channels = level.shape[1:]
        taps = functional.embedding(index + (rows * (height * width))[:, None, None], level.reshape(-1, channels))
        samples.append((own @ taps.float()).flatten(-2))
    return torch.cat(samples, -1)


def random_tint(scenes: int) -> tuple[Tensor, Tensor]:
    """Photographs give other features than renders do, in ways that last over a scene. Some scenes get none at all."""
    gains, biases = [], []
    for channels in CHANNELS:
        gains += [torch.exp(TINT_GAIN * torch.randn(scenes, channels))] * 3
        biases += [TINT_BIAS * torch.randn(scenes, channels), torch.zeros(scenes, 2 * channels)]
    kept = torch.rand(scenes, 1) > FEATURELESS
    return (torch.cat(gains, 1) * kept)[:, None], (torch.cat(biases, 1) * kept)[:, None]


class Residual(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width))

    def forward(self, x: Tensor) -> Tensor:
        # As one matrix, ONNX Runtime does each layer's product, bias and ReLU in a single pass.
        return x + self.layers.forward(x.flatten(0, -2)).view_as(x)


class AcrossPoints(nn.Module):
    """Each point hears the others of its view, by learned weights."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.out = nn.LayerNorm(width), nn.Linear(width, width)
        self.mixing = nn.Parameter(torch.randn(HEADS, len(SAMPLED), len(SAMPLED)) * 0.05)

    def forward(self, x: Tensor) -> Tensor:
        heads = self.norm(x).chunk(HEADS, -1)
        return x + self.out.forward(torch.cat([mix @ head for mix, head in zip(self.mixing, heads, strict=True)], -1))


class AcrossViews(nn.Module):
    """Fuses each person's views, (views, ..., C) to (people, ..., C), with attention and a maximum."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.score, self.out = nn.LayerNorm(width), nn.Linear(width, HEADS), nn.Linear(2 * width, width)

    def forward(self, x: Tensor, valid: Tensor) -> Tensor:
        # Padding repeats the person's last view, which leaves the maximum as it is.
        members = valid.flatten().long().cumsum(0).view_as(valid) - 1
        x = self.norm(x).index_select(0, members.flatten()).unflatten(0, valid.shape)
        mask = torch.where(valid, 0.0, -1e4).reshape(*valid.shape, *[1] * (x.ndim - 2))
        shares = (self.score(x) + mask).softmax(1)[..., None]
        attended = (shares * x.unflatten(-1, (HEADS, -1))).sum(1).flatten(-2)
        return self.out.forward(torch.cat([attended, x.amax(1)], -1))


def zeroed_head(width: int, outputs: int) -> nn.Sequential:
    last = nn.Linear(width, outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.LayerNorm(width), last)


def _frame(left: Tensor, up: Tensor) -> Tensor:
    y = functional.normalize(up, dim=-1)
    x = functional.normalize(left - (left * y).sum(-1, keepdim=True) * y, dim=-1)
    return torch.stack([x, y, torch.cross(x, y, -1)], -1)


class StartNetwork(nn.Module):
    """From the grid and each view's landmarks to the fields of `paff.start.Estimates`."""

    def __init__(self, width: int = 192) -> None:
        super().__init__()
        self.thin = nn.Linear(CHANNELS[0], 2)
        self.grid = nn.Sequential(nn.Dropout(0.2), nn.Linear(2 * GRID * GRID, 32))
        self.embed = nn.Linear(10 * len(LANDMARKS) + 32 + CHANNELS[0] + 1, width)
        self.alone = nn.Sequential(Residual(width, 2 * width), Residual(width, 2 * width))
        self.fuse, self.together, self.informed = AcrossViews(width), Residual(width, 2 * width), Residual(width, width)
        self.per_view, self.angles = zeroed_head(width, 12), zeroed_head(width, 3 * MOVING)

    def forward(
        self, coarse: Tensor, rows: Tensor, people: Tensor, valid: Tensor, landmarks: Tensor, presence: Tensor
    ) -> tuple[Tensor, ...]:
        centre, features = landmarks.new_tensor(CENTRE), coarse.index_select(0, rows).float() / STEPS_PER_SIGMA
        thin = self.thin(features).permute(0, 3, 1, 2)
        grid = functional.interpolate(thin, (GRID, GRID), mode="bilinear").flatten(1)
        metres = landmarks[..., METRES]
        own = [(landmarks[..., place] - centre) / 40 for place in (PEAK, GUESS)] + [3 * metres]
        scores = [
            landmarks[..., PEAK_SCORE].clamp(-3, 3),
            landmarks[..., GUESS_DEPTH] / 100,
            (landmarks[..., VISIBLE] / 6).tanh(),
        ]
        own = [torch.cat([*own, torch.stack(scores, -1)], -1).flatten(-2), self.grid(grid), features.mean((1, 2))]
        x = self.alone(self.embed(torch.cat([*own, (presence[..., None] / 6).tanh()], -1)))
        fused = self.together(self.fuse(x, valid))
        left, up, pelvis, scale, sigmas = self.per_view(self.informed(x + fused.index_select(0, people))).split(
            [3, 3, 2, 1, 3], -1
        )
        shoulders, hips = (metres[..., pair[0] : pair[1] + 1, :] for pair in (SHOULDERS.tolist(), HIPS.tolist()))
        sides, spine = shoulders + hips, (shoulders - hips).sum(-2)
        rotation = _frame(left + 2 * (sides[..., 0, :] - sides[..., 1, :]), up + spine)
        pixels_per_m = TYPICAL_PIXELS_PER_M * (0.2 * scale[..., 0]).exp()
        sigmas = sigmas.new_tensor(TYPICAL_SIGMAS) * sigmas.clamp(-3, 3).exp()
        return rotation, centre + 10 * pelvis, pixels_per_m, sigmas, self.angles(fused)


class FeedbackNetwork(nn.Module):
    """Says where each point should move in each view, in metres along the view's axes, and how sure it is."""

    def __init__(self, width: int = 80) -> None:
        super().__init__()
        # Every round reads the whole pyramid, and starts with its weight on one level: coarse to fine.
        self.level_weights = nn.Parameter(0.4 + 0.6 * torch.eye(ROUNDS))
        self.tags = nn.Parameter(0.3 * torch.randn(len(SAMPLED) + ROUNDS, width))
        self.see = nn.Linear(3 * sum(CHANNELS), width, bias=False)
        self.know = nn.Linear(2 * 7 + 3 + 9 + 3 + CONTEXT, width)
        self.alone = nn.Sequential(Residual(width, 2 * width), AcrossPoints(width), Residual(width, width))
        self.fuse = AcrossViews(width)
        self.together = nn.Sequential(AcrossPoints(width), Residual(width, 2 * width))
        self.informed = nn.Sequential(Residual(width, 2 * width), AcrossPoints(width), Residual(width, width))
        self.head, self.consensus = zeroed_head(width, 17), zeroed_head(width, 3)

    def forward(
        self, coarse: Tensor, middle: Tensor, fine: Tensor, rows: Tensor, people: Tensor, valid: Tensor,
        pixels: Tensor, moves: Tensor, part_axes: Tensor, context: Tensor, number: Tensor,
        tint: tuple[Tensor, Tensor] | None = None,
    ) -> tuple[Tensor, ...]:  # fmt: skip
        """Offsets, the whitening for the step, the fused feature, and the whitening of the offsets' own errors.

        The two whitenings differ because the points' errors are far from independent. In training, `tint` is a
        gain and a bias on the sampled features.
        """
        inside = ((pixels > -8) & (pixels < pixels.new_tensor([WIDTH + 8, HEIGHT + 8]))).float().prod(-1, keepdim=True)
        sampled = sample((coarse, middle, fine), rows, pixels, self.level_weights[number])
        seen = self.see(sampled if tint is None else sampled * tint[0][people] + tint[1][people])
        flat = moves[..., :6].reshape(*moves.shape[:-1], 3, 2)
        in_part = (flat[..., 0, :, None] * part_axes[..., :2, :]).sum(-2)
        lengths = 0.5 * torch.log((flat * flat).sum(-1) / 0.05**2 + 0.1)
        known = [
            2 * (moves / 0.06).tanh(),
            2 * (moves / 0.4).tanh(),
            lengths,
            part_axes.flatten(-2),
            (in_part / 0.06).tanh(),
        ]
        x = seen * inside + self.know(torch.cat([*known, context], -1)) + self.tags[ROUNDS:] + self.tags[number]
        x = self.alone(x)
        fused = self.together(self.fuse(x, valid))
        gates, trust, in_view, own, firmness, slant, gain = self.head(
            self.informed(x + fused.index_select(0, people))
        ).split([4, 1, 3, 3, 3, 1, 2], -1)

        followed = ((gates + gates.new_tensor([2, 0, -2, 0])).softmax(-1)[..., :3, None] * flat).sum(-2)
        along_part = (part_axes * (own + self.consensus(fused).index_select(0, people))[..., None, :]).sum(-1)
        offsets = torch.cat([followed, trust.sigmoid() * moves[..., 6:]], -1) + OFFSET_M * (in_view + along_part)
        a, b, c = ((firmness + firmness.new_tensor([0, 0, -1])).clamp(-4.0, 2.5).exp() / OFFSET_M).unbind(-1)
        zero = torch.zeros_like(a)
        whitening = torch.stack([a, zero, zero, slant[..., 0] * b, b, zero, zero, zero, c], -1).reshape(part_axes.shape)
        gains = 2 * (gain + gain.new_tensor([-0.5, -1.5])).sigmoid()
        gains = torch.cat([gains[..., :1], gains], -1)[..., None]
        return offsets, gains * whitening, fused.mean(1), whitening
