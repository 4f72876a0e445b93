"""Runs the same ONNX graphs in torch, through onnx2torch, for GPUs that ONNX Runtime has no build for."""

import importlib
import sys
from functools import partial
from typing import Any
from unittest.mock import Mock

import onnx
import torch

from hmr_ros.geometry import Array
from hmr_ros.inference.batches import SIZES, Batches, Run

WARM_UPS = 3


def _onnx2torch() -> Any:
    """It imports torchvision for operators that we never use, and torchvision loads only beside its own torch."""
    try:
        importlib.import_module("torchvision")
        absent = []
    except (ImportError, RuntimeError, OSError):
        absent = ["torchvision", "torchvision.ops"]
    sys.modules.update(dict.fromkeys(absent, Mock()))
    try:
        return importlib.import_module("onnx2torch")
    finally:
        for name in absent:
            del sys.modules[name]


def convert(graph: bytes, device: str) -> torch.nn.Module:
    network: torch.nn.Module = _onnx2torch().convert(onnx.load_from_string(graph)).eval().requires_grad_(False)
    for name, layer in network.named_children():
        if name != "initializers":  # Shapes and scalars. Reading them back from a GPU would break a capture.
            layer.to(device)
    return network


def _outputs(network: torch.nn.Module, image: torch.Tensor) -> list[torch.Tensor]:
    return [output.contiguous() for output in network(image)]


def _eager(network: torch.nn.Module, device: str, image: Array) -> list[Array]:
    return [output.cpu().numpy() for output in _outputs(network, torch.from_numpy(image).to(device))]


class _Captured:
    """A CUDA graph for one size of batch: one launch in place of hundreds."""

    def __init__(self, network: torch.nn.Module, device: str, shape: tuple[int, ...]) -> None:
        self._network = network  # The graph reads its weights, and does not keep them alive.
        self._image = torch.zeros(shape, dtype=torch.uint8, device=device)
        with torch.cuda.device(device), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            self._graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                for _ in range(WARM_UPS):
                    _outputs(network, self._image)
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._outputs = _outputs(network, self._image)

    def __call__(self, image: Array) -> list[Array]:
        self._image.copy_(torch.from_numpy(image))
        self._graph.replay()
        return [output.cpu().numpy() for output in self._outputs]


class TorchSession(Batches):
    """On a torch device."""

    def __init__(self, graph: bytes, device: str = "cuda", sizes: tuple[int, ...] = SIZES) -> None:
        on_gpu = torch.device(device).type == "cuda"
        if on_gpu and not torch.cuda.is_available():
            raise RuntimeError(f"torch {torch.__version__} finds no CUDA device")
        network = convert(graph, device)
        shape = tuple(side.dim_value for side in onnx.load_from_string(graph).graph.input[0].type.tensor_type.shape.dim)
        runs: dict[int, Run] = {
            size: _Captured(network, device, (size, *shape[1:])) if on_gpu else partial(_eager, network, device)
            for size in sizes
        }
        super().__init__(runs, shape[1:])
