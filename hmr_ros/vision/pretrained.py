"""BlazePose (Google, Apache-2.0): downloaded in its makers' wheel, and converted once."""

from functools import cache
from pathlib import Path

import numpy as np

from hmr_ros.data.assets import REDUCTION
from hmr_ros.inference.cache import cached
from hmr_ros.inference.downloads import Wheel, read_members, sha256
from hmr_ros.inference.sessions import ImageSession
from hmr_ros.vision.crops import HEIGHT, WIDTH
from hmr_ros.vision.encoder import BLAZEPOSE, STEPS_PER_SIGMA

MEDIAPIPE = Wheel("mediapipe==0.10.21", "05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3", 35_622_638)
MEMBERS = [
    "mediapipe/modules/pose_landmark/pose_landmark_full.tflite",
    "mediapipe/modules/pose_detection/pose_detection.tflite",
]
TILE_PX = 224
CONVERSION = 2  # Raise it when the graphs change, so that older cached ones are not used.


def _convert() -> list[bytes]:
    from hmr_ros.inference import blazepose_graphs  # Importing onnx takes a second.

    landmarks, detection = read_members(MEDIAPIPE, MEMBERS)
    with np.load(REDUCTION) as reduction:
        in_steps = {level: matrix * STEPS_PER_SIGMA for level, matrix in reduction.items()}
    encoder = blazepose_graphs.encoder(landmarks, (WIDTH, HEIGHT), in_steps, BLAZEPOSE)
    return [encoder, blazepose_graphs.detector(detection, TILE_PX)]


def pretrained_files(repair: bool = False) -> list[Path]:
    """The encoder's and the detector's ONNX files."""
    group = f"blazepose-{CONVERSION}-{sha256(REDUCTION.read_bytes())[:8]}"
    return cached(group, ["encoder.onnx", "detector.onnx"], _convert, repair)


@cache
def pretrained_sessions(device: str) -> tuple[ImageSession, ImageSession]:
    """The encoder and the detector, which all the pipelines of a process share."""
    encoder, detector = pretrained_files()
    return ImageSession(encoder, device), ImageSession(detector, device)
