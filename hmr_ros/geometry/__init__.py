"""Rotations, cameras, rays and least squares.

Conventions: metres and radians. Points are rows, and functions take any leading batch dimensions.
`T_a_b` is a 4 x 4 matrix that takes coordinates in frame b to frame a. Optical frames have z
forward and y down, and a pixel's centre is at whole coordinates.
"""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
