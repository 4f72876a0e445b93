"""Cuts our encoder and detector out of BlazePose's two graphs. Numbers are its tensors' indices."""

from collections.abc import Mapping

import numpy as np
from onnx import TensorProto

from hmr_ros.geometry import Array
from hmr_ros.inference.tflite_graph import Graph

PYRAMID = {"coarse": [275], "middle": [277], "fine": [279, 281]}  # 281 starts the silhouette's head.
HEAT, TRUNK, LANDMARKS, WORLD, PRESENCE = 298, 300, 337, 339, 340
BOXES, SCORES = 441, 429
FULL_CELLS, CELL_PX = 8, 32


def _from_bytes(flatbuffer: bytes, low: float) -> Graph:
    graph = Graph(flatbuffer)
    floats = graph.add("Cast", graph.add("Transpose", "image", perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
    graph.bound[0] = graph.add("Mul", floats, np.array((1 - low) / 255, "f4"))
    if low:
        graph.bound[0] = graph.add("Add", graph.bound[0], np.array(low, "f4"))
    return graph


def encoder(flatbuffer: bytes, size: tuple[int, int], reduction: Mapping[str, Array]) -> bytes:
    """For crops of `size`. Each level of the pyramid is reduced by an affine map (out, in + 1)."""
    graph = _from_bytes(flatbuffer, 0)
    outputs = []
    for level, tensors in PYRAMID.items():
        stacked = graph.add("Concat", *map(graph.tensor, tensors), axis=1)
        matrix = reduction[level].astype("f4")
        reduced = graph.add("Conv", stacked, matrix[:, :-1, None, None], matrix[:, -1])
        outputs.append(graph.add("Transpose", reduced, perm=[0, 2, 3, 1], name=level))
    # The landmark head needs the full square. Padded any earlier than this, it finds nobody.
    columns, rows = (FULL_CELLS - side // CELL_PX for side in size)
    pads = np.array([0, 0, 0, columns // 2, 0, 0, rows, columns // 2], "i8")
    graph.bound[TRUNK] = graph.add("Pad", graph.tensor(TRUNK), pads)
    for name, tensor in (("heat", HEAT), ("landmarks", LANDMARKS), ("world", WORLD), ("presence", PRESENCE)):
        outputs.append(graph.add("Identity", graph.tensor(tensor), name=name))
    return graph.finish([size[1], size[0], 3], outputs)


def detector(flatbuffer: bytes, side: int) -> bytes:
    graph = _from_bytes(flatbuffer, -1)
    outputs = [graph.add("Identity", graph.tensor(t), name=name) for name, t in (("boxes", BOXES), ("scores", SCORES))]
    return graph.finish([side, side, 3], outputs)
