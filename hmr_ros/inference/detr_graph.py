"""DETR (Carion et al., ECCV 2020) with a ResNet-50, as an ONNX graph made from its safetensors file."""

import numpy as np
from safetensors.numpy import load

from hmr_ros.geometry import Array
from hmr_ros.inference.onnx_graph import GraphBuilder

BLOCKS = (3, 4, 6, 3)  # In each stage of the ResNet.
STRIDE_PX = 32
WIDTH, HEADS, LAYERS = 256, 8, 6
PERSON = 1
EPSILON = 1e-5
MEAN = np.reshape([0.485, 0.456, 0.406], (3, 1, 1))  # ImageNet's.
DEVIATION = np.reshape([0.229, 0.224, 0.225], (3, 1, 1))


def _positions(cells: int) -> Array:
    """The sine embedding of each cell of a square map: that of its row, then that of its column."""
    angles = 2 * np.pi * np.arange(1, cells + 1)[:, None] / cells / 10_000 ** np.linspace(0, 1, WIDTH // 4, False)
    line = np.stack([np.sin(angles), np.cos(angles)], -1).reshape(cells, -1)
    return np.hstack([np.repeat(line, cells, 0), np.tile(line, (cells, 1))]).astype("f4")


class _Detr(GraphBuilder):
    def __init__(self, safetensors: bytes) -> None:
        super().__init__()
        self.weights = {
            name.removeprefix("model.").removeprefix("backbone.conv_encoder.model."): value
            for name, value in load(safetensors).items()
        }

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

    def linear(self, x: str, name: str) -> str:
        return self.add("Add", self.add("MatMul", x, self.weights[f"{name}.weight"].T), self.weights[f"{name}.bias"])

    def normalised(self, x: str, name: str) -> str:
        centred = self.add("Sub", x, self.add("ReduceMean", x, axes=[-1]))
        variance = self.add("ReduceMean", self.add("Pow", centred, np.array(2, "f4")), axes=[-1])
        unit = self.add("Div", centred, self.add("Sqrt", self.add("Add", variance, np.array(EPSILON, "f4"))))
        return self.add("Add", self.add("Mul", unit, self.weights[f"{name}.weight"]), self.weights[f"{name}.bias"])

    def attention(self, x: str, positions: Array, memory: str, memory_positions: Array, name: str) -> str:
        def heads(source: str, projection: str, order: list[int]) -> str:
            split = np.array([0, 0, HEADS, WIDTH // HEADS], "i8")
            return self.add(
                "Transpose", self.add("Reshape", self.linear(source, f"{name}.{projection}"), split), perm=order
            )

        queries = heads(self.add("Add", x, positions), "q_proj", [0, 2, 1, 3])
        keys = heads(self.add("Add", memory, memory_positions), "k_proj", [0, 2, 3, 1])
        scores = self.add("Mul", self.add("MatMul", queries, keys), np.array((WIDTH // HEADS) ** -0.5, "f4"))
        mixed = self.add("MatMul", self.add("Softmax", scores, axis=-1), heads(memory, "v_proj", [0, 2, 1, 3]))
        joined = self.add("Reshape", self.add("Transpose", mixed, perm=[0, 2, 1, 3]), np.array([0, 0, WIDTH], "i8"))
        return self.normalised(self.add("Add", x, self.linear(joined, f"{name}.out_proj")), f"{name}_layer_norm")

    def feed_forward(self, x: str, layer: str) -> str:
        y = self.linear(self.add("Relu", self.linear(x, f"{layer}.fc1")), f"{layer}.fc2")
        return self.normalised(self.add("Add", x, y), f"{layer}.final_layer_norm")


def detector(safetensors: bytes, side: int) -> bytes:
    """For one square image. Each query gives a box (x, y, width, height, from 0 to 1) and its chance of a person."""
    graph = _Detr(safetensors)
    features = graph.backbone(graph.image(-MEAN / DEVIATION, (1 - MEAN) / DEVIATION))
    memory = graph.add("Transpose", graph.add("Reshape", features, np.array([0, WIDTH, -1], "i8")), perm=[0, 2, 1])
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
