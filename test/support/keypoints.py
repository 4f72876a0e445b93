"""What a 2D detector would say of known bodies."""

import numpy as np

from hmr_ros import KeypointView
from support import scenes


def detected(poses, stamp, rng, noise_px=1.5, rig=scenes.RIG):
    views = []
    for camera in rig:
        pixels = np.reshape([camera.project(scenes.keypoints_of(pose)) for pose in poses], (-1, 21, 2))
        people = np.dstack([rng.normal(np.nan_to_num(pixels), noise_px), 0.9 * camera.lens.holds(pixels)])
        views.append(KeypointView(camera, rng.permutation(people), stamp))
    return views
