"""What a depth image says of a box: how far away its person is, and whether they are only a picture."""

import cv2
import numpy as np

from hmr_ros.data.views import Depth
from hmr_ros.geometry import Array
from hmr_ros.vision.boxes import Box

CLOTHES_M = 0.012  # From the skin to what a camera sees. Also the sole of a shoe.
SAMPLES = 24  # Along each side of a box.
LEAST_VALID = 0.6
FLAT_M = 0.03  # A body stands further out than this from any plane.
NEAR_SHARE = 0.3  # Of a box's middle. At least this much of it is the person, even where only the legs show.


def noise_m(metres: Array) -> Array:
    """One sigma of a stereo camera's depth."""
    return 0.003 * metres**2


def grid(size: tuple[int, int], box: Box, margin: float, samples: int = SAMPLES) -> Array:
    """Pixels all over the box, which is grown on each side by this share of its size."""
    border = margin * (box[2:] - box[:2])
    low, high = np.maximum(box[:2] - border, 0), np.minimum(box[2:] + border, np.subtract(size, 1))
    return np.dstack(np.meshgrid(*np.linspace(low, high, samples).T))


def distance_m(depth: Depth, size: tuple[int, int], box: Box) -> float | None:
    """Along the optical axis, to the front of whoever is in the box."""
    metres = depth.at(grid(size, box, -0.15), size)
    valid = metres[np.isfinite(metres)]
    return float(np.quantile(valid, NEAR_SHARE)) if valid.size > LEAST_VALID / 2 * metres.size else None


def is_flat(depth: Depth, size: tuple[int, int], box: Box) -> bool:
    """Whether all that is in the box lies in one plane, as a poster or a screen does."""
    metres = depth.at(grid(size, box, 0), size)
    if np.isfinite(metres).mean() < LEAST_VALID:
        return False
    metres = cv2.medianBlur(np.nan_to_num(metres).astype(np.float32), 3)
    rows, columns = np.nonzero(metres)
    valid, design = metres[rows, columns], np.c_[rows, columns, np.ones(len(rows))]
    plane = design @ np.linalg.lstsq(design, 1 / valid, rcond=None)[0]  # A plane's inverse depth is linear.
    relief = np.abs(1 / valid - plane) * valid**2
    return bool(np.quantile(relief - noise_m(valid), 0.9) < FLAT_M)
