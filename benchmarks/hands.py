"""How often hands are found in a recording of one person, how steady the palms are, and what they cost.

python benchmarks/hands.py RECORDING
"""

import sys
import time
from pathlib import Path

import numpy as np

from hmr_ros import Recording, Settings
from hmr_ros.body.hands import MIDDLE_KNUCKLE, WRIST
from hmr_ros.frontend.hands import Hands
from hmr_ros.inference.threads import own_the_process
from hmr_ros.pipeline.assembly import for_images


def row(folder, thorough):
    fusion, hands = for_images(Settings(thorough=thorough)), Hands(Settings(thorough=thorough))
    found, spent = [], []
    for views in Recording(folder):
        bodies, began = fusion.step(views).bodies[:1], time.perf_counter()
        found += [body.hands for body in hands.step(views, bodies)]
        spent.append(1000 * (time.perf_counter() - began))
    palms = 1000 * np.linalg.norm(np.diff(np.array(found)[:, :, [WRIST, MIDDLE_KNUCKLE]], axis=2)[:, :, 0], axis=-1)
    left, right = 100 * np.isfinite(palms).sum(0) / len(spent)
    spread, span = np.nanstd(palms, 0).max(), (np.nanmax(palms, 0) - np.nanmin(palms, 0)).max()
    median, most = np.percentile(spent, [50, 95])
    return f"| {left:.0f}, {right:.0f} | {spread:.1f}, {span:.1f} | {median:.1f}, {most:.1f} |"


if __name__ == "__main__":
    own_the_process()
    print("| | Found, %: left, right | The palm's length, mm: sigma, range | ms: median, 95% |\n|---|---|---|---|")
    for name, thorough in (("Default", False), ("`--thorough`", True)):
        print(f"| {name} {row(Path(sys.argv[1]), thorough)}")
