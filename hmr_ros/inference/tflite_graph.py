"""Converts a TensorFlow Lite graph, of the operators that MediaPipe's networks use, to ONNX in NCHW."""

from typing import Any

import numpy as np
import tflite

from hmr_ros.geometry import Array
from hmr_ros.inference.onnx_graph import GraphBuilder

DTYPES = {tflite.TensorType.FLOAT32: "f4", tflite.TensorType.FLOAT16: "f2", tflite.TensorType.INT32: "i4"}


def _options(operator: Any, kind: Any) -> Any:
    options, table = kind(), operator.BuiltinOptions()
    options.Init(table.Bytes, table.Pos)
    return options


class Graph(GraphBuilder):
    """Builds ONNX nodes on demand, so that only what the wanted outputs need is converted."""

    def __init__(self, flatbuffer: bytes) -> None:
        super().__init__()
        self._model = tflite.Model.GetRootAs(flatbuffer)
        self._graph = self._model.Subgraphs(0)
        self._makers = {op.Outputs(0): op for op in map(self._graph.Operators, range(self._graph.OperatorsLength()))}
        self.bound: dict[int, str] = {}  # The ONNX name of each tensor so far. Set it to splice.

    def constant(self, index: int) -> Array:
        if index in self._makers:  # Dequantize.
            return self.constant(self._makers[index].Inputs(0)).astype(np.float32)
        tensor = self._graph.Tensors(index)
        values = self._model.Buffers(tensor.Buffer()).DataAsNumpy().view(DTYPES[tensor.Type()])
        return values.reshape(tensor.ShapeAsNumpy())

    def tensor(self, index: int) -> str:
        if index not in self.bound:
            self.bound[index] = self._convert(self._makers[index])
        return self.bound[index]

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
            case "RESHAPE":
                if self._kind(self._makers[inputs[0]]) != "CONCATENATION":  # A feature map, which we hold in NCHW.
                    source = self.add("Transpose", source, perm=[0, 2, 3, 1])
                return self.add("Reshape", source, np.array([0, *shape[1:]], "i8"))
            case "MEAN":  # Over the image.
                return self.add("Flatten", self.add("GlobalAveragePool", source))
            case "FULLY_CONNECTED":
                product = self.add("Gemm", source, self.constant(inputs[1]), self.constant(inputs[2]), transB=1)
                return self._activated(product, _options(operator, tflite.FullyConnectedOptions))
            case "LOGISTIC":
                return self.add("Sigmoid", source)
            case "CONCATENATION":
                axis = _options(operator, tflite.ConcatenationOptions).Axis()
                return self.add("Concat", *map(self.tensor, inputs), axis=axis)
        raise NotImplementedError(kind)
