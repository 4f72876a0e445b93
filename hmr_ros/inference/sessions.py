"""Runs ONNX graphs on the chosen device."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.inference import providers
from hmr_ros.inference.batches import Batches
from hmr_ros.inference.cache import checked
from hmr_ros.inference.threads import parallel_map

log = logging.getLogger(__name__)

REMEDIES = {
    "cuda": "Replace `onnxruntime` with an `onnxruntime-gpu` that fits your GPU and CUDA",
    "tensorrt": "Install TensorRT, and replace `onnxruntime` with an `onnxruntime-gpu` that was built for it",
    "torch": "Install `onnx2torch` and a build of torch that fits your GPU and CUDA",
}


def _bytes(graph: Path | bytes) -> bytes:
    return graph if isinstance(graph, bytes) else checked(graph).read_bytes()


def _on_gpu(graph: Path | bytes, device: str) -> Batches:
    # Imported late: torch and onnx take seconds, which the CPU's users should not wait for.
    try:
        if device == "torch":
            from hmr_ros.inference.torch_session import TorchSession

            return TorchSession(_bytes(graph))
        if not providers.listed(device):
            raise RuntimeError("this build of ONNX Runtime lacks it")
        if device == "tensorrt":
            from hmr_ros.inference.tensorrt import Engine

            return Engine(_bytes(graph)).open()
        return providers.on_cuda(_bytes(graph))
    except HmrError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no narrower base.
        reason = " ".join(str(error).split()) or type(error).__name__
        raise HmrError(
            f"Cannot use the device {device} ({reason}). {REMEDIES[device]} (see docs/gpu.md), or choose the device "
            "`cpu`."
        ) from error


def _worth_trying(graph: Path | bytes) -> list[str]:
    """The best first. TensorRT counts only once its engine is built, which takes minutes."""
    devices = [device for device in ("tensorrt", "cuda") if providers.listed(device)]
    if "tensorrt" in devices:
        from hmr_ros.inference.tensorrt import Engine

        if not Engine(_bytes(graph)).built:
            devices.remove("tensorrt")
    return devices


def _best(graph: Path | bytes) -> tuple[str, Batches | None]:
    for device in _worth_trying(graph):
        try:
            return device, _on_gpu(graph, device)
        except HmrError as error:
            log.warning("%s", error)
    return "cpu", None


class _Stopwatch(threading.local):
    seconds = 0.0


_stopwatch = _Stopwatch()


@contextmanager
def waiting_for_networks() -> Iterator[None]:
    """Counts the time inside towards `network_seconds`, once, however these blocks nest."""
    origin = time.perf_counter() - _stopwatch.seconds
    yield
    _stopwatch.seconds = time.perf_counter() - origin


def network_seconds() -> float:
    """How long this thread has spent so far running networks, or waiting for them."""
    return _stopwatch.seconds


class ImageSession:
    """A network whose one input is a batch of images in bytes. It is safe to run from several threads."""

    def __init__(self, graph: Path | bytes, device: str = "cpu") -> None:
        if device == "auto":
            self.device, self._gpu = _best(graph)
            log.info("Running %s on the device %s.", graph.name if isinstance(graph, Path) else "a graph", self.device)
        elif device == "cpu" or device in REMEDIES:
            self.device = device
            self._gpu = None if device == "cpu" else _on_gpu(graph, device)
        else:
            raise HmrError(f"There is no device `{device}`. Choose from auto, cpu, {', '.join(REMEDIES)}.")
        if not self._gpu:
            self._cpu = providers.on_cpu(graph)

    def __call__(self, images: Array) -> list[Any]:
        """A GPU takes the images as one batch. A CPU gains nothing from that, and takes one on each core."""
        with waiting_for_networks():
            if self._gpu:
                return self._gpu(images)
            rows = parallel_map(lambda image: self._cpu.run(None, {"image": image[None]}), images)
            return rows[0] if len(rows) == 1 else [np.concatenate(output) for output in zip(*rows, strict=True)]


class Session:
    """A small network with named inputs. With `cuda` and `tensorrt` it runs on CUDA, beside the pyramid."""

    def __init__(self, graph: Path, device: str = "cpu") -> None:
        if device in ("cuda", "tensorrt"):
            self._session = providers.on_devices(_bytes(graph), {"cuda": providers.CUDA_OPTIONS})
        else:
            self._session = providers.on_cpu(graph)
        # Version 1 of a weights folder has graphs for exactly one person.
        self.takes_batches = self._session.get_inputs()[0].shape[0] != 1

    def __call__(self, **inputs: Any) -> list[Array]:
        with waiting_for_networks():
            return list(self._session.run(None, inputs))
