"""The small DINOv2 (Oquab et al., TMLR 2024), as an ONNX graph made from its safetensors file."""

import cv2
import numpy as np
from safetensors.numpy import load

from hmr_ros.inference.transformer_graph import TransformerGraph

WIDTH, HEADS, LAYERS = 384, 6, 12
PATCH_PX, TRAINED_CELLS = 14, 37
EPSILON = 1e-6


def _embedded(graph: TransformerGraph, cells: int) -> str:
    """The class token, then the patches, with their positions resampled to this number of cells a side."""
    kernel, bias = (graph.weights[f"embeddings.patch_embeddings.projection.{part}"] for part in ("weight", "bias"))
    patches = graph.tokens(graph.add("Conv", graph.standard_image(), kernel, bias, strides=[PATCH_PX] * 2))
    first, rest = np.split(graph.weights["embeddings.position_embeddings"], [1], 1)
    grid = cv2.resize(rest.reshape(TRAINED_CELLS, TRAINED_CELLS, WIDTH), (cells, cells), interpolation=cv2.INTER_CUBIC)
    placed = graph.add("Add", patches, grid.reshape(-1, WIDTH))
    return graph.add("Concat", first + graph.weights["embeddings.cls_token"], placed, axis=1)


def _gelu(graph: TransformerGraph, x: str) -> str:
    share = graph.add("Add", graph.add("Erf", graph.add("Div", x, np.array(2**0.5, "f4"))), np.array(1, "f4"))
    return graph.add("Mul", graph.add("Mul", x, share), np.array(0.5, "f4"))


def _layer(graph: TransformerGraph, x: str, name: str) -> str:
    y = graph.normalised(x, f"{name}.norm1")
    y = graph.attended(*(graph.linear(y, f"{name}.attention.attention.{part}") for part in ("query", "key", "value")))
    y = graph.linear(y, f"{name}.attention.output.dense")
    x = graph.add("Add", x, graph.add("Mul", y, graph.weights[f"{name}.layer_scale1.lambda1"]))
    y = _gelu(graph, graph.linear(graph.normalised(x, f"{name}.norm2"), f"{name}.mlp.fc1"))
    y = graph.linear(y, f"{name}.mlp.fc2")
    return graph.add("Add", x, graph.add("Mul", y, graph.weights[f"{name}.layer_scale2.lambda1"]))


def features(safetensors: bytes, side: int) -> bytes:
    """For one square image: the features (1, rows, columns, 384) of its patches."""
    graph, cells = TransformerGraph(load(safetensors), WIDTH, HEADS, EPSILON), side // PATCH_PX
    x = _embedded(graph, cells)
    for number in range(LAYERS):
        x = _layer(graph, x, f"encoder.layer.{number}")
    places = 1 + np.arange(cells * cells).reshape(cells, cells)
    return graph.finish([side, side, 3], [graph.add("Gather", graph.normalised(x, "layernorm"), places, axis=1)])
