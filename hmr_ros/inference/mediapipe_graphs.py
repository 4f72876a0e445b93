"""Cuts our networks out of BlazePose, Objectron's SSD and MediaPipe Hands. Numbers are their tensors' indices."""

from collections.abc import Mapping

import numpy as np
from onnx import TensorProto

from hmr_ros.geometry import Array
from hmr_ros.inference.tflite_graph import Graph

# Each level's cell in pixels, and its tensors. 281 starts the silhouette's head.
PYRAMID = {"coarse": (16, [275]), "middle": (8, [277]), "fine": (4, [279, 281])}
MASK, HEAT, TRUNK, LANDMARKS, WORLD, PRESENCE = 297, 298, 300, 337, 339, 340
SSD_BOXES, SSD_CLASSES, SSD_PERSON = 241, 244, 4
HAND_OUTPUTS = {"landmarks": 167, "world": 168, "presence": 166, "rightness": 164}
FULL_CELLS, CELL_PX = 8, 32


def _from_bytes(flatbuffer: bytes, low: float) -> Graph:
    graph = Graph(flatbuffer)
    graph.bound[0] = graph.image(low, 1)
    return graph


def encoder(
    flatbuffer: bytes, size: tuple[int, int], reduction: Mapping[str, Array], heat_maps: Array, rounded: bool = True
) -> bytes:
    """For crops of `size`, with only these `heat_maps`.

    Each level of the pyramid is reduced by an affine map (out, in + 1), and by default rounded to bytes.
    """
    graph = _from_bytes(flatbuffer, 0)
    levels, outputs = {}, []
    for level, (cell_px, tensors) in PYRAMID.items():
        stacked = graph.add("Concat", *map(graph.tensor, tensors), axis=1)
        matrix = reduction[level].astype("f4")
        reduced = graph.add("Conv", stacked, matrix[:, :-1, None, None], matrix[:, -1])
        if not rounded:
            outputs.append(graph.add("Transpose", reduced, perm=[0, 2, 3, 1], name=level))
            continue
        clipped = graph.add("Clip", reduced, np.array(-127, "f4"), np.array(127, "f4"))
        whole = graph.add("Round", graph.add("Transpose", clipped, perm=[0, 2, 3, 1]))
        graph.add("Cast", whole, to=TensorProto.INT8, name=level)
        levels[level] = size[1] // cell_px, size[0] // cell_px, len(matrix)
    outputs.append(graph.add("Gather", graph.tensor(HEAT), heat_maps.astype("i8"), axis=1, name="heat"))
    # The landmark head needs the full square. Padded any earlier than this, it finds nobody.
    columns, rows = (FULL_CELLS - side // CELL_PX for side in size)
    pads = np.array([0, 0, 0, columns // 2, 0, 0, rows, columns // 2], "i8")
    graph.bound[TRUNK] = graph.add("Pad", graph.tensor(TRUNK), pads)
    for name, tensor in (("landmarks", LANDMARKS), ("world", WORLD), ("presence", PRESENCE)):
        outputs.append(graph.add("Identity", graph.tensor(tensor), name=name))
    return graph.finish([size[1], size[0], 3], outputs, levels)


def segmenter(flatbuffer: bytes, size: tuple[int, int]) -> bytes:
    """Gives each pixel's logit of belonging to the person in the middle of a crop."""
    graph = _from_bytes(flatbuffer, 0)
    return graph.finish([size[1], size[0], 3], [graph.add("Identity", graph.tensor(MASK), name="mask")])


def hand(flatbuffer: bytes, side: int) -> bytes:
    """Gives 21 points in pixels and again in metres, and the probabilities of a hand and of a right one."""
    graph = _from_bytes(flatbuffer, 0)
    outputs = [graph.add("Identity", graph.tensor(tensor), name=name) for name, tensor in HAND_OUTPUTS.items()]
    return graph.finish([side, side, 3], outputs)


def ssd(flatbuffer: bytes, side: int) -> bytes:
    """Gives each anchor's box, and its logit of a person."""
    graph = _from_bytes(flatbuffer, -1)
    boxes = graph.add("Identity", graph.tensor(SSD_BOXES), name="boxes")
    scores = graph.add("Gather", graph.tensor(SSD_CLASSES), np.array(SSD_PERSON, "i8"), axis=2, name="scores")
    return graph.finish([side, side, 3], [boxes, scores])
