"""DETR (Carion et al., ECCV 2020) with a ResNet-50, as an ONNX graph made from its safetensors file."""

import numpy as np
from safetensors.numpy import load

from hmr_ros.geometry import Array
from hmr_ros.inference.transformer_graph import TransformerGraph

BLOCKS = (3, 4, 6, 3)  # In each stage of the ResNet.
STRIDE_PX = 32
WIDTH, HEADS, LAYERS = 256, 8, 6
PERSON = 1
EPSILON = 1e-5


def _positions(cells: int) -> Array:
    """The sine embedding of each cell of a square map: that of its row, then that of its column."""
    angles = 2 * np.pi * np.arange(1, cells + 1)[:, None] / cells / 10_000 ** np.linspace(0, 1, WIDTH // 4, False)
    line = np.stack([np.sin(angles), np.cos(angles)], -1).reshape(cells, -1)
    return np.hstack([np.repeat(line, cells, 0), np.tile(line, (cells, 1))]).astype("f4")


class _Detr(TransformerGraph):
    def __init__(self, safetensors: bytes) -> None:
        weights = {
            name.removeprefix("model.").removeprefix("backbone.conv_encoder.model."): value
            for name, value in load(safetensors).items()
        }
        super().__init__(weights, WIDTH, HEADS, EPSILON)

    def convolution(self, x: str, name: str, norm: str, stride: int = 1) -> str:
        """With its batch normalisation folded in."""
        weights = self.weights
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + np.float32(EPSILON))
        kernel = weights[f"{name}.weight"] * gain[:, None, None, None]
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        return self.add("Conv", x, kernel, bias, strides=[stride] * 2, pads=[kernel.shape[-1] // 2] * 4)

    def backbone(self, x: str) -> str:
        x = self.add("Relu", self.convolution(x, "conv1", "bn1", 2))
        x = self.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage, blocks in enumerate(BLOCKS, 1):
            for block in range(blocks):
                name, stride = f"layer{stage}.{block}", 2 if stage > 1 and not block else 1
                y = self.add("Relu", self.convolution(x, f"{name}.conv1", f"{name}.bn1"))
                y = self.add("Relu", self.convolution(y, f"{name}.conv2", f"{name}.bn2", stride))
                if not block:
                    x = self.convolution(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
                x = self.add("Relu", self.add("Add", self.convolution(y, f"{name}.conv3", f"{name}.bn3"), x))
        return self.add("Conv", x, self.weights["input_projection.weight"], self.weights["input_projection.bias"])

    def attention(self, x: str, positions: Array, memory: str, memory_positions: Array, name: str) -> str:
        queries = self.linear(self.add("Add", x, positions), f"{name}.q_proj")
        keys = self.linear(self.add("Add", memory, memory_positions), f"{name}.k_proj")
        mixed = self.attended(queries, keys, self.linear(memory, f"{name}.v_proj"))
        return self.normalised(self.add("Add", x, self.linear(mixed, f"{name}.out_proj")), f"{name}_layer_norm")

    def feed_forward(self, x: str, layer: str) -> str:
        y = self.linear(self.add("Relu", self.linear(x, f"{layer}.fc1")), f"{layer}.fc2")
        return self.normalised(self.add("Add", x, y), f"{layer}.final_layer_norm")


def detector(safetensors: bytes, side: int) -> bytes:
    """For one square image. Each query gives a box (x, y, width, height, from 0 to 1) and its chance of a person."""
    graph = _Detr(safetensors)
    memory = graph.tokens(graph.backbone(graph.standard_image()))
    cells, queries = _positions(side // STRIDE_PX), graph.weights["query_position_embeddings.weight"]
    for layer in (f"encoder.layers.{number}" for number in range(LAYERS)):
        memory = graph.feed_forward(graph.attention(memory, cells, memory, cells, f"{layer}.self_attn"), layer)
    x = graph.add("Identity", np.zeros((1, *queries.shape), "f4"))
    for layer in (f"decoder.layers.{number}" for number in range(LAYERS)):
        x = graph.attention(x, queries, x, queries, f"{layer}.self_attn")
        x = graph.feed_forward(graph.attention(x, queries, memory, cells, f"{layer}.encoder_attn"), layer)
    box = x = graph.normalised(x, "decoder.layernorm")
    for number in range(2):
        box = graph.add("Relu", graph.linear(box, f"bbox_predictor.layers.{number}"))
    boxes = graph.add("Sigmoid", graph.linear(box, "bbox_predictor.layers.2"), name="boxes")
    chances = graph.add("Softmax", graph.linear(x, "class_labels_classifier"), axis=-1)
    return graph.finish(
        [side, side, 3], [boxes, graph.add("Gather", chances, np.array(PERSON, "i8"), axis=2, name="scores")]
    )
