"""The colours of a person's limbs, which tell people apart."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from hmr_ros.body.landmarks import POINT
from hmr_ros.geometry import Array
from hmr_ros.vision.encoder import PEAK, VISIBLE

# Each part's colour is taken between two landmarks, on each side of the body: "*" is that side, and "~" the other.
# The number is how much the part tells: hair and a face differ with the side that is seen.
PARTS = {
    "head": (0.3, "*_ear ~_eye"),
    "trunk": (2.5, "*_shoulder ~_hip"),
    "upper arms": (0.6, "*_shoulder *_elbow"),
    "forearms": (0.5, "*_elbow *_wrist"),
    "thighs": (1.5, "*_hip *_knee"),
    "shins": (1.0, "*_knee *_ankle"),
    "feet": (0.4, "*_heel *_big_toe"),
}
TELLING = np.array([telling for telling, _ in PARTS.values()])
_ENDS = np.array([
    [[POINT[end] for end in ends.replace("*", a).replace("~", b).split()] for a, b in permutations(("left", "right"))]
    for _, ends in PARTS.values()
])  # fmt: skip
_ALONG = np.array([[0.75, 0.25], [0.6, 0.4], [0.45, 0.55], [0.3, 0.7]])
MEMORY = 60  # Views.
EXPOSURES = np.geomspace(1 / 1.2, 1.2, 7)[:, None, None]  # One camera may be this much brighter, squared.
UNKNOWN_GAP, UNKNOWN_WEIGHT = 0.12, 0.4  # Two people who show no part in common differ by this much.


@dataclass(frozen=True, eq=False)
class Colours:
    rgb: Array  # (7, 3), from 0 to 1.
    views: Array  # (7,): how many have shown each part.

    @classmethod
    def of(cls, crops: Array, landmarks: Array) -> list["Colours"]:
        """From a batch of crops' bytes, black outside their images, and the encoder's landmarks in them."""
        pixels = (_ALONG @ landmarks[:, _ENDS][..., PEAK]).clip(0, np.array(crops.shape[2:0:-1]) - 1).astype(int)
        rows = np.arange(len(crops)).reshape(-1, 1, 1, 1)
        samples = np.sort(crops[rows, pixels[..., 1], pixels[..., 0]].reshape(len(crops), len(PARTS), -1, 3), 2)
        shown = samples[:, :, 1].any(-1) & (landmarks[:, _ENDS, VISIBLE].max((2, 3)) > 0)
        return list(map(cls, samples[:, :, 3:5].mean(2) / 255, shown.astype(float)))

    def with_later(self, other: "Colours") -> "Colours":
        views = np.minimum(self.views + other.views, MEMORY)
        return Colours(self.rgb + (other.rgb - self.rgb) * (other.views / np.maximum(views, 1))[:, None], views)

    def gap(self, other: "Colours") -> float:
        """The mean difference of the parts that both have shown, at the exposure that suits them best."""
        weights = TELLING * (self.views > 0) * (other.views > 0)
        differences = self.rgb * EXPOSURES - other.rgb / EXPOSURES
        shade = differences.mean(-1, keepdims=True)  # Light and shadow change this, and hardly the hue.
        gaps = np.abs(shade[..., 0]) / 2 + np.abs(differences - shade).mean(-1) * 2
        return float(((gaps @ weights).min() + UNKNOWN_GAP * UNKNOWN_WEIGHT) / (weights.sum() + UNKNOWN_WEIGHT))
