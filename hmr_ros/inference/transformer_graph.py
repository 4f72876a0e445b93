"""The layers of a transformer as ONNX nodes, with their weights taken by name."""

from collections.abc import Mapping

import numpy as np

from hmr_ros.geometry import Array
from hmr_ros.inference.onnx_graph import GraphBuilder

MEAN = np.reshape([0.485, 0.456, 0.406], (3, 1, 1))  # ImageNet's.
DEVIATION = np.reshape([0.229, 0.224, 0.225], (3, 1, 1))


class TransformerGraph(GraphBuilder):
    def __init__(self, weights: Mapping[str, Array], width: int, heads: int, epsilon: float) -> None:
        super().__init__()
        self.weights = weights
        self._width = width
        self._heads = heads
        self._epsilon = np.array(epsilon, "f4")

    def standard_image(self) -> str:
        return self.image(-MEAN / DEVIATION, (1 - MEAN) / DEVIATION)

    def tokens(self, features: str) -> str:
        """From a map in NCHW, row by row."""
        return self.add(
            "Transpose", self.add("Reshape", features, np.array([0, self._width, -1], "i8")), perm=[0, 2, 1]
        )

    def linear(self, x: str, name: str) -> str:
        return self.add("Add", self.add("MatMul", x, self.weights[f"{name}.weight"].T), self.weights[f"{name}.bias"])

    def normalised(self, x: str, name: str) -> str:
        centred = self.add("Sub", x, self.add("ReduceMean", x, axes=[-1]))
        variance = self.add("ReduceMean", self.add("Pow", centred, np.array(2, "f4")), axes=[-1])
        unit = self.add("Div", centred, self.add("Sqrt", self.add("Add", variance, self._epsilon)))
        return self.add("Add", self.add("Mul", unit, self.weights[f"{name}.weight"]), self.weights[f"{name}.bias"])

    def attended(self, queries: str, keys: str, values: str) -> str:
        size = self._width // self._heads

        def heads(x: str, order: list[int]) -> str:
            return self.add("Transpose", self.add("Reshape", x, np.array([0, 0, self._heads, size], "i8")), perm=order)

        scores = self.add("MatMul", heads(queries, [0, 2, 1, 3]), heads(keys, [0, 2, 3, 1]))
        shares = self.add("Softmax", self.add("Mul", scores, np.array(size**-0.5, "f4")), axis=-1)
        mixed = self.add("MatMul", shares, heads(values, [0, 2, 1, 3]))
        return self.add("Reshape", self.add("Transpose", mixed, perm=[0, 2, 1, 3]), np.array([0, 0, self._width], "i8"))
