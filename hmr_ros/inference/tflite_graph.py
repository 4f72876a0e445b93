"""Converts a TensorFlow Lite graph, of the operators that BlazePose uses, to ONNX in NCHW."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import tflite
from onnx import helper, numpy_helper

from hmr_ros.geometry import Array

OPSET, IR_VERSION = 13, 7  # What the oldest ONNX Runtime that we support reads.
DTYPES = {tflite.TensorType.FLOAT32: "f4", tflite.TensorType.FLOAT16: "f2", tflite.TensorType.INT32: "i4"}


def _options(operator: Any, kind: Any) -> Any:
    options, table = kind(), operator.BuiltinOptions()
    options.Init(table.Bytes, table.Pos)
    return options


def _densified(values: Array, shape: Array, sparsity: Any) -> Array:
    """Each stored dimension is dense or compressed by rows; blocks are further dimensions."""

    def vector(table: Any, kind: int) -> Array:
        reader = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}[kind]()
        reader.Init(table.Bytes, table.Pos)
        return reader.ValuesAsNumpy().astype(int)

    places = np.zeros((1, 0), int)
    for level in map(sparsity.DimMetadata, range(sparsity.DimMetadataLength())):
        if level.Format() == tflite.DimensionType.DENSE:
            counts, indices = level.DenseSize(), np.tile(np.arange(level.DenseSize()), len(places))
        else:
            counts = np.diff(vector(level.ArraySegments(), level.ArraySegmentsType()))
            indices = vector(level.ArrayIndices(), level.ArrayIndicesType())
        places = np.c_[np.repeat(places, counts, 0), indices]
    places = places[:, np.argsort(sparsity.TraversalOrderAsNumpy())]
    for block in range(sparsity.BlockMapLength()):
        size = sparsity.DimMetadata(len(shape) + block).DenseSize()
        places[:, sparsity.BlockMap(block)] *= size
        places[:, sparsity.BlockMap(block)] += places[:, len(shape) + block]
    dense = np.zeros(shape, values.dtype)
    dense[tuple(places[:, : len(shape)].T)] = values
    return dense


class Graph:
    """Builds ONNX nodes on demand, so that only what the wanted outputs need is converted."""

    def __init__(self, flatbuffer: bytes) -> None:
        self._model = tflite.Model.GetRootAs(flatbuffer)
        self._graph = self._model.Subgraphs(0)
        self._makers = {op.Outputs(0): op for op in map(self._graph.Operators, range(self._graph.OperatorsLength()))}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self.bound: dict[int, str] = {}  # The ONNX name of each tensor so far. Set it to splice.

    def add(self, kind: str, *inputs: str | Array, name: str = "", **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self._constants.append(numpy_helper.from_array(value, f"c{len(self._constants)}"))
            names.append(value if isinstance(value, str) else self._constants[-1].name)
        name = name or f"t{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [name], **attributes))
        return name

    def constant(self, index: int) -> Array:
        if index in self._makers:  # Dequantize and Densify.
            return self.constant(self._makers[index].Inputs(0)).astype(np.float32)
        tensor = self._graph.Tensors(index)
        values = self._model.Buffers(tensor.Buffer()).DataAsNumpy().view(DTYPES[tensor.Type()])
        if tensor.Sparsity():
            return _densified(values, tensor.ShapeAsNumpy(), tensor.Sparsity())
        return values.reshape(tensor.ShapeAsNumpy())

    def tensor(self, index: int) -> str:
        if index not in self.bound:
            self.bound[index] = self._convert(self._makers[index])
        return self.bound[index]

    def finish(self, image: list[int], outputs: list[str], levels: Mapping[str, Sequence[int]] | None = None) -> bytes:
        """Its input is a batch of bytes of the shape `image`, and its first outputs are the int8 `levels`."""
        inputs = [helper.make_tensor_value_info("image", onnx.TensorProto.UINT8, ["batch", *image])]
        results = [
            helper.make_tensor_value_info(name, onnx.TensorProto.INT8, ["batch", *shape])
            for name, shape in (levels or {}).items()
        ]
        results += [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "blazepose", inputs, results, self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString())

    def _shape(self, index: int) -> Array:
        return self._graph.Tensors(index).ShapeAsNumpy()

    def _kind(self, operator: Any) -> str:
        return str(tflite.opcode2name(self._model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()))

    def _activated(self, name: str, options: Any) -> str:
        activation = options.FusedActivationFunction()
        if activation == tflite.ActivationFunctionType.RELU6:
            return self.add("Clip", name, np.array(0, "f4"), np.array(6, "f4"))
        return self.add("Relu", name) if activation == tflite.ActivationFunctionType.RELU else name

    def _convolution(self, operator: Any, depthwise: bool) -> str:
        options = _options(operator, tflite.DepthwiseConv2DOptions if depthwise else tflite.Conv2DOptions)
        source, kernel, bias = operator.InputsAsNumpy()
        weights = self.constant(kernel).transpose((3, 0, 1, 2) if depthwise else (0, 3, 1, 2))
        strides, pads = [options.StrideH(), options.StrideW()], np.zeros(4, int)
        if options.Padding() == tflite.Padding.SAME:
            covered = (self._shape(operator.Outputs(0))[1:3] - 1) * strides + weights.shape[2:]
            total = np.maximum(covered - self._shape(source)[1:3], 0)
            pads += np.r_[total // 2, total - total // 2]
        elif source in self._makers and self._kind(self._makers[source]) == "PAD":
            source, amounts = self._makers[source].InputsAsNumpy()
            pads += self.constant(amounts)[1:3].T.ravel()
        groups = len(weights) if depthwise else 1
        inputs = self.tensor(source), weights, self.constant(bias)
        return self._activated(self.add("Conv", *inputs, strides=strides, pads=pads.tolist(), group=groups), options)

    def _convert(self, operator: Any) -> str:
        kind, inputs = self._kind(operator), operator.InputsAsNumpy()
        if kind in ("CONV_2D", "DEPTHWISE_CONV_2D"):
            return self._convolution(operator, kind != "CONV_2D")
        source, shape = self.tensor(inputs[0]), self._shape(operator.Outputs(0))
        match kind:
            case "ADD":
                total = self.add("Add", source, self.tensor(inputs[1]))
                return self._activated(total, _options(operator, tflite.AddOptions))
            case "RESIZE_BILINEAR":
                scales = np.r_[1, 1, shape[1:3] / self._shape(inputs[0])[1:3]].astype("f4")
                return self.add("Resize", source, "", scales, mode="linear")
            case "MAX_POOL_2D":
                pool = _options(operator, tflite.Pool2DOptions)
                kernel, strides = [pool.FilterHeight(), pool.FilterWidth()], [pool.StrideH(), pool.StrideW()]
                return self.add("MaxPool", source, kernel_shape=kernel, strides=strides)
            case "DEPTH_TO_SPACE":
                return self.add("DepthToSpace", source, blocksize=int(shape[1] // self._shape(inputs[0])[1]))
            case "RESHAPE":
                return self.add(
                    "Reshape", self.add("Transpose", source, perm=[0, 2, 3, 1]), np.array([0, *shape[1:]], "i8")
                )
            case "CONCATENATION":
                axis = _options(operator, tflite.ConcatenationOptions).Axis()
                return self.add("Concat", *map(self.tensor, inputs), axis=axis)
        raise NotImplementedError(kind)
