"""Others' networks, all under Apache-2.0. They are downloaded from their makers, and converted once."""

from functools import cache
from pathlib import Path

import numpy as np

from hmr_ros.data.assets import REDUCTION
from hmr_ros.inference.cache import cached
from hmr_ros.inference.downloads import Download, Wheel, read_file, read_members, read_tarred, sha256
from hmr_ros.inference.sessions import ImageSession, Session
from hmr_ros.vision.crops import HEIGHT, WIDTH
from hmr_ros.vision.encoder import BLAZEPOSE, STEPS_PER_SIGMA

MEDIAPIPE = Wheel("mediapipe==0.10.21", "05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3", 35_622_638)
MEMBERS = ["mediapipe/modules/pose_landmark/pose_landmark_full.tflite"]
HAND_MEMBER = "mediapipe/modules/hand_landmark/hand_landmark_lite.tflite"  # `full` takes twice as long.
OBJECTRON = Download(
    "https://registry.npmjs.org/@mediapipe/objectron/-/objectron-0.4.1675468480.tgz",
    "fc3e37b326b05e8f596099c90b3e0931b05a56cd3160b9ac450b621794bac94c",
    32_667_233,
)
SSD_MEMBER, SSD_OFFSET = "package/objectron_solution_packed_assets.data", 184  # The list of classes comes first.
DETR = Download(
    "https://huggingface.co/facebook/detr-resnet-50/resolve/main/model.safetensors",
    "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
    166_587_896,
)
PROPOSER_PX, VERIFIER_PX, HAND_PX = 300, 320, 224
CONVERSION = 2  # Raise it when the graphs change, so that older cached ones are not used.

# The converters import onnx, which takes a second, so they are imported only when they are needed.


def _encoder() -> list[bytes]:
    from hmr_ros.inference import mediapipe_graphs

    with np.load(REDUCTION) as reduction:
        in_steps = {level: matrix * STEPS_PER_SIGMA for level, matrix in reduction.items()}
    return [mediapipe_graphs.encoder(read_members(MEDIAPIPE, MEMBERS)[0], (WIDTH, HEIGHT), in_steps, BLAZEPOSE)]


def _segmenter() -> list[bytes]:
    from hmr_ros.inference import mediapipe_graphs

    return [mediapipe_graphs.segmenter(read_members(MEDIAPIPE, MEMBERS)[0], (WIDTH, HEIGHT))]


def _proposer() -> list[bytes]:
    from hmr_ros.inference import mediapipe_graphs

    return [mediapipe_graphs.ssd(read_tarred(OBJECTRON, SSD_MEMBER)[SSD_OFFSET:], PROPOSER_PX)]


def _verifier() -> list[bytes]:
    from hmr_ros.inference import detr_graph

    return [detr_graph.detector(read_file(DETR), VERIFIER_PX)]


def _hand() -> list[bytes]:
    from hmr_ros.inference import mediapipe_graphs

    return [mediapipe_graphs.hand(read_members(MEDIAPIPE, [HAND_MEMBER])[0], HAND_PX)]


def hand_file(repair: bool = False) -> Path:
    """Apart from the others, so that only those who ask for hands need it."""
    return cached(f"hand-{CONVERSION}", ["hand.onnx"], _hand, repair)[0]


def pretrained_files(repair: bool = False) -> list[Path]:
    """The ONNX files of the encoder, the proposer, the verifier and the segmenter."""
    return [
        *cached(f"blazepose-{CONVERSION}-{sha256(REDUCTION.read_bytes())[:8]}", ["encoder.onnx"], _encoder, repair),
        *cached(f"ssd-{CONVERSION}", ["proposer.onnx"], _proposer, repair),
        *cached(f"detr-{CONVERSION}-{VERIFIER_PX}", ["verifier.onnx"], _verifier, repair),
        *cached(f"mask-{CONVERSION}", ["segmenter.onnx"], _segmenter, repair),
    ]


checked_files = cache(pretrained_files)  # Reading them for their digests takes a quarter of a second.


@cache
def pretrained_sessions(device: str) -> tuple[ImageSession, ImageSession]:
    """The encoder and the proposer, which all the pipelines of a process share."""
    encoder, proposer = checked_files()[:2]
    return ImageSession(encoder, device), ImageSession(proposer, device)


@cache
def hand_session(device: str) -> ImageSession:
    return ImageSession(hand_file(), device)


@cache
def verifier_session(device: str) -> Session:
    """It is large, so it is loaded when it is first needed. A node loads it as it starts."""
    return Session(checked_files()[2], device)


@cache
def segmenter_session(device: str) -> Session:
    """The encoder's trunk again, with the head for its mask, which would add half to every crop's time."""
    return Session(checked_files()[3], device)
