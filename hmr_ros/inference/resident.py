"""Byte tensors that stay in a GPU's memory on their way from one network to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from onnxruntime import OrtValue

from hmr_ros.geometry import Array, Int

MEMORY = "cuda"


@dataclass(frozen=True, eq=False)
class Resident:
    """Some rows of an int8 tensor on the device. Indexing it copies nothing, and `np.asarray` downloads it."""

    tensor: OrtValue
    rows: Int[Array, "*batch"]

    @classmethod
    def empty(cls, shape: Sequence[int]) -> "Resident":
        return cls(OrtValue.ortvalue_from_shape_and_type(list(shape), np.int8, MEMORY), np.arange(shape[0]))

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.rows.shape, *self.tensor.shape()[1:]

    @property
    def address(self) -> int:
        """Where its first row starts, for a network to write to."""
        return int(self.tensor.data_ptr() + self.rows.flat[0] * prod(self.tensor.shape()[1:]))

    def __getitem__(self, index: Any) -> "Resident":
        return Resident(self.tensor, self.rows[index])

    def reshape(self, shape: Sequence[int]) -> "Resident":
        return Resident(self.tensor, self.rows.reshape(shape[: 1 - len(self.tensor.shape())]))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self.tensor.numpy()[self.rows], dtype)


Tensor = Array | Resident


def concatenate(parts: Sequence[Tensor]) -> Tensor:
    """Rows of one tensor stay on its device. Any others come to the host."""
    resident = [part for part in parts if isinstance(part, Resident)]
    if len(resident) == len(parts) and all(part.tensor is resident[0].tensor for part in resident):
        return Resident(resident[0].tensor, np.concatenate([part.rows for part in resident]))
    return np.concatenate([np.asarray(part) for part in parts])


def storage(maps: Tensor) -> tuple[Array | OrtValue, Int[Array, "*batch"]]:
    """For feature maps (*batch, height, width, channels): a flat batch that holds them, and each one's row in it."""
    if isinstance(maps, Resident):
        return maps.tensor, maps.rows
    return maps.reshape(-1, *maps.shape[-3:]), np.arange(prod(maps.shape[:-3])).reshape(maps.shape[:-3])
