"""Writes trained networks as the ONNX files that `--weights` takes."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from hmr_ros.body.landmarks import LANDMARKS, SAMPLED
from hmr_ros.body.skeleton import JOINTS
from hmr_ros.geometry import Array
from hmr_ros.paff.batching import LEVEL_NAMES, flat_inputs
from hmr_ros.paff.weights import FEEDBACK_FILE, START_FILE, TEMPORAL_FILE
from hmr_ros.temporal.thmmr import FEATURES, WINDOW, Tokens
from hmr_ros.training.networks import CONTEXT
from hmr_ros.training.parameters import Networks
from hmr_ros.vision.encoder import LEVELS, METRES


def export_network(network: nn.Module, inputs: dict[str, Tensor], path: Path) -> None:
    """The first dimension of each input may have any size, and so may both of `valid`."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    free = {"valid": (0, 1), "number": ()}
    sizes = {name: dict.fromkeys(free.get(name, (0,)), torch.export.Dim.DYNAMIC) for name in inputs}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network.cpu().eval(), kwargs=inputs, dynamic_shapes=sizes, opset_version=18, verbose=False
        )
    assert program is not None
    model = program.model_proto
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.input, *model.graph.output):
        del part.metadata_props[:]  # Stack traces, with this machine's paths.
    onnx.save(model, path)


def export_temporal(networks: Networks, folder: Path) -> None:
    one, covariance = np.array(1), np.tile(np.eye(3), (JOINTS, 1, 1))
    frame = Tokens(one, one, one, np.zeros((JOINTS, 3)), np.eye(3), covariance, np.zeros(FEATURES))
    window = Tokens.stack([frame] * WINDOW)
    inputs = Tokens.stack([window] * 2).inputs(np.zeros(2, int))
    export_network(networks.temporal, {name: torch.as_tensor(x) for name, x in inputs.items()}, folder / TEMPORAL_FILE)


def export_paff(networks: Networks, folder: Path) -> None:
    valid = np.arange(5) < np.array([[5], [1], [3]])  # Sizes that no other dimension has.
    levels = {name: np.zeros((*valid.shape, *shape), np.int8) for name, shape in zip(LEVEL_NAMES, LEVELS, strict=True)}

    def example(pyramid: dict[str, Array], **shapes: tuple[int, ...]) -> dict[str, Tensor]:
        per_view = {name: np.zeros((*valid.shape, *shape), np.float32) for name, shape in shapes.items()}
        return {name: torch.as_tensor(x) for name, x in flat_inputs(pyramid, per_view, valid).items()}

    inputs = example({"coarse": levels["coarse"]}, landmarks=(len(LANDMARKS), METRES.stop), presence=())
    export_network(networks.start, inputs, folder / START_FILE)
    count = len(SAMPLED)
    inputs = example(levels, pixels=(count, 2), moves=(count, 7), part_axes=(count, 3, 3), context=(count, CONTEXT))
    export_network(networks.feedback, inputs | {"number": torch.zeros(1, dtype=torch.int64)}, folder / FEEDBACK_FILE)
