"""The wrong conventions in which cameras' poses are often given, and how to mend each."""

import numpy as np

from hmr_ros.geometry.transforms import invert, rigid

OPTICAL = rigid(np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0.0]]), np.zeros(3))  # T_optical_body.
MISTAKES = {
    "its pose is inverted: it leads from the camera to the world": invert,
    "its pose is in body axes (x forward), not optical ones (z forward, y down)": lambda T: OPTICAL @ T,
    "its pose is in OpenGL's axes (z back), not optical ones (z forward, y down)": lambda T: (
        np.diag([1, -1, -1, 1]) @ T
    ),
    "its translation is its position in the world, not the world's in its frame": (
        lambda T: rigid(T[..., :3, :3], -(T[..., :3, :3] @ T[..., :3, 3:])[..., 0])
    ),
}
