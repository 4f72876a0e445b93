"""Rotations, cameras, rays and least squares.

Units are metres and radians, and points are rows. `T_a_b` is a 4 x 4 matrix that takes coordinates in frame b to
frame a. Optical frames have z forward and y down, and a pixel's centre is at whole coordinates.

Annotations give shapes in jaxtyping's notation, as in `Float[Array, "*batch points 3"]`, where `*batch` stands for
any leading dimensions. They are plain `typing.Annotated`, so they cost nothing and are not checked at run time.
"""

from typing import Annotated as Bool
from typing import Annotated as Float
from typing import Annotated as Int
from typing import Any

from numpy.typing import NDArray

__all__ = ["Array", "Bool", "Float", "Int"]

Array = NDArray[Any]
