"""A second opinion on a box, for DETR knows few people who lie down.

The probe is a linear classifier on DINOv2's features, which says for each patch of a tile whether it shows a person.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from hmr_ros.data.assets import PROBE
from hmr_ros.geometry import Array, Float
from hmr_ros.vision.boxes import Box

FINENESS = 4  # Outlines are drawn on a grid with so many cells along each patch.
BLEED = FINENESS / 2  # A person's region reaches so many cells past their box.


@dataclass(frozen=True, eq=False)
class Probe:
    patch: Float[Array, " 385"]  # From a patch's features, and a 1, to its logit.
    region: Float[Array, " 2"]  # From a region's strength, and a 1, to its logit.

    def regions(
        self, features: Float[Array, "rows columns 384"], taken: Iterable[Box] = ()
    ) -> tuple[Float[Array, "regions 4"], Float[Array, " regions"]]:
        """Each connected region of a person's patches: x, y, width and height from 0 to 1, and its logit.

        The probe cannot tell one person from the next, so the boxes that known people have `taken` are left out.
        """
        logits = cv2.resize(features @ self.patch[:-1] + self.patch[-1], None, fx=FINENESS, fy=FINENESS)
        for box in taken:
            left, top, right, bottom = (
                (box * len(logits) + BLEED * np.array([-1, -1, 1, 1])).round().clip(0).astype(int)
            )
            logits[top:bottom, left:right] = logits.min()
        count, labels, stats, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
        # A region's strength is that of its best two by two patches, since one alone is often a stray.
        smooth = cv2.blur(logits, (2 * FINENESS, 2 * FINENESS))
        strengths = np.array([smooth[labels == label].max() for label in range(1, count)])
        corners, sides = np.split(stats[1:, :4] / len(logits), 2, 1)
        return np.c_[corners + sides / 2, sides], self.region[0] * strengths + self.region[1]


@cache
def shipped_probe() -> Probe:
    with np.load(PROBE) as stored:
        return Probe(stored["patch"], stored["region"])
