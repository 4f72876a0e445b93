"""Others' networks, all under Apache-2.0. They are downloaded from their makers, and converted once."""

from functools import cache
from pathlib import Path

import numpy as np

from hmr_ros.data.assets import REDUCTION
from hmr_ros.inference.cache import cached
from hmr_ros.inference.downloads import Download, Wheel, cache_folder, read_file, read_members, read_tarred, sha256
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
DINO = Download(
    "https://huggingface.co/facebook/dinov2-small/resolve/main/model.safetensors",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    88_249_960,
)
PROPOSER_PX, VERIFIER_PX, PROBE_PX, HAND_PX = 300, 320, 224, 224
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


def _dino() -> list[bytes]:
    from hmr_ros.inference import dino_graph

    return [dino_graph.features(read_file(DINO), PROBE_PX)]


def _hand() -> list[bytes]:
    from hmr_ros.inference import mediapipe_graphs

    return [mediapipe_graphs.hand(read_members(MEDIAPIPE, [HAND_MEMBER])[0], HAND_PX)]


def hand_file(repair: bool = False) -> Path:
    """Apart from the others, so that only those who ask for hands need it."""
    return cached(f"hand-{CONVERSION}", ["hand.onnx"], _hand, repair)[0]


def _file(name: str, repair: bool = False) -> Path:
    """A file is checked when it is loaded. On a CPU, that is only its optimised copy."""
    group, make = {
        "encoder": (f"blazepose-{CONVERSION}-{sha256(REDUCTION.read_bytes())[:8]}", _encoder),
        "proposer": (f"ssd-{CONVERSION}", _proposer),
        "verifier": (f"detr-{CONVERSION}-{VERIFIER_PX}", _verifier),
        "segmenter": (f"mask-{CONVERSION}", _segmenter),
        "features": (f"dino-{CONVERSION}-{PROBE_PX}", _dino),
    }[name]
    path = cache_folder() / group / f"{name}.onnx"
    return cached(group, [path.name], make, repair)[0] if repair or not path.exists() else path


def pretrained_files(repair: bool = False) -> list[Path]:
    """The ONNX files of the encoder, the proposer, the verifier, the segmenter and DINOv2, fetched if need be."""
    return [_file(name, repair) for name in ("encoder", "proposer", "verifier", "segmenter", "features")]


@cache
def pretrained_sessions(device: str) -> tuple[ImageSession, ImageSession]:
    """The encoder and the proposer, which all the pipelines of a process share."""
    pretrained_files()
    return ImageSession(_file("encoder"), device), ImageSession(_file("proposer"), device)


@cache
def hand_session(device: str) -> ImageSession:
    return ImageSession(hand_file(), device)


@cache
def verifier_session(device: str) -> Session:
    """It is large, so it is loaded when it is first needed."""
    return Session(_file("verifier"), device)


@cache
def dino_session(device: str) -> Session:
    return Session(_file("features"), device)


def load_verifiers(device: str) -> None:
    """Now, and not while a robot waits."""
    verifier_session(device)
    dino_session(device)


@cache
def segmenter_session(device: str) -> Session:
    """The encoder's trunk again, with the head for its mask, which would add half to every crop's time."""
    return Session(_file("segmenter"), device)
