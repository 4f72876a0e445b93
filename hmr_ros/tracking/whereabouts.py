"""Where a person is, as a Gaussian. One view gives a ray and not a place, so it is long along that ray."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hmr_ros.geometry import Array, Float

ACROSS_M = 0.25  # The sigma of the middle of a body, as different views and postures have it.
ALONG = 0.3  # The sigma of a distance that is known only from a person's apparent size, as a share of it.


@dataclass(frozen=True, eq=False)
class Whereabouts:
    middle: Float[Array, " 3"]
    covariance: Float[Array, "3 3"]

    @classmethod
    def seen_from(cls, middle: Array, origin: Array | None) -> "Whereabouts":
        """`origin` is the centre of the one camera that sees the person, or None if several do."""
        offset = np.zeros(3) if origin is None else middle - origin
        return cls(middle, ACROSS_M**2 * np.eye(3) + ALONG**2 * np.outer(offset, offset))

    @classmethod
    def joined(cls, parts: Sequence["Whereabouts"]) -> "Whereabouts":
        precisions = np.linalg.inv([part.covariance for part in parts])
        covariance = np.linalg.inv(precisions.sum(0))
        return cls(covariance @ np.einsum("nij,nj->i", precisions, [part.middle for part in parts]), covariance)

    def sigmas_from(self, other: "Whereabouts", slack_m: float = 0) -> float:
        """The Mahalanobis distance, where the person may have moved by about `slack_m` in between."""
        offset = self.middle - other.middle
        return float(
            np.sqrt(offset @ np.linalg.solve(self.covariance + other.covariance + slack_m**2 * np.eye(3), offset))
        )
