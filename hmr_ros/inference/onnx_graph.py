"""Builds an ONNX graph node by node, for a network that takes a batch of images in bytes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from hmr_ros.geometry import Array

OPSET, IR_VERSION = 13, 7  # What the oldest ONNX Runtime that we support reads.


class GraphBuilder:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add(self, kind: str, *inputs: str | Array, name: str = "", **attributes: Any) -> str:
        """Adds a node, and gives the name of its output. An input is such a name, or a constant."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self._constants.append(numpy_helper.from_array(value, f"c{len(self._constants)}"))
            names.append(value if isinstance(value, str) else self._constants[-1].name)
        name = name or f"t{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def image(self, black: Array | float, white: Array | float) -> str:
        """The input as floats in NCHW, scaled to run from `black` to `white`."""
        floats = self.add("Cast", self.add("Transpose", "image", perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
        scaled = self.add("Mul", floats, np.array((white - black) / 255, "f4"))
        return self.add("Add", scaled, np.array(black, "f4")) if np.any(black) else scaled

    def finish(self, image: list[int], outputs: list[str], levels: Mapping[str, Sequence[int]] | None = None) -> bytes:
        """`image` is the shape of one input. The int8 `levels` come before the other outputs."""
        inputs = [helper.make_tensor_value_info("image", TensorProto.UINT8, ["batch", *image])]
        results = [
            helper.make_tensor_value_info(name, TensorProto.INT8, ["batch", *shape])
            for name, shape in (levels or {}).items()
        ]
        results += [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "network", inputs, results, self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString())
