"""ONNX Runtime's execution providers, and their options."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnxruntime

from hmr_ros.geometry import Array
from hmr_ros.inference import resident
from hmr_ros.inference.batches import SIZES, Batches

NAMES = {"tensorrt": "TensorrtExecutionProvider", "cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}
CUDA_OPTIONS = {
    "cudnn_conv_algo_search": "HEURISTIC",  # The default search slows each start.
    "use_tf32": "0",  # TF32, like FP16, can move a joint by more than a millimetre.
}


def listed(device: str) -> bool:
    """Whether this build has the provider, which may still not load, or have no kernels for the GPU."""
    return NAMES[device] in onnxruntime.get_available_providers()


def _one_thread() -> onnxruntime.SessionOptions:
    """Each run takes one core, so results do not depend on how many there are."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return options


def on_cpu(graph: Path | bytes) -> onnxruntime.InferenceSession:
    source = graph if isinstance(graph, bytes) else str(graph)
    slower = ["SkipLayerNormFusion"]  # Its kernel for CPUs takes several times as long as the two that it replaces.
    return onnxruntime.InferenceSession(source, _one_thread(), [NAMES["cpu"]], disabled_optimizers=slower)


@cache
def _preload() -> None:
    if hasattr(onnxruntime, "preload_dlls"):  # From 1.21: finds CUDA in pip's packages.
        with redirect_stdout(sys.stderr):
            onnxruntime.preload_dlls()


def on_devices(graph: bytes, options: dict[str, dict[str, str]]) -> onnxruntime.InferenceSession:
    """A session on these devices, which is never retried on others."""
    _preload()
    wanted = [(NAMES[device], own) for device, own in options.items()]
    session = onnxruntime.InferenceSession(graph, _one_thread(), wanted, enable_fallback=0)
    session.disable_fallback()  # Older releases ignore the argument.
    for name, _ in wanted:
        if name not in session.get_providers():  # It is dropped with no more than a log line.
            raise RuntimeError(f"{name} did not load")
    return session


def _run(session: onnxruntime.InferenceSession, image: Array, *kept: resident.Resident) -> list[Array]:
    if not kept:
        return list(session.run(None, {"image": image}))
    names = [output.name for output in session.get_outputs()]
    binding = session.io_binding()
    binding.bind_cpu_input("image", image)
    for name, output in zip(names, kept, strict=False):
        binding.bind_output(name, resident.MEMORY, 0, np.int8, output.shape, output.address)
    for name in names[len(kept) :]:
        binding.bind_output(name)
    session.run_with_iobinding(binding)
    binding.synchronize_outputs()
    return [output.numpy() for output in binding.get_outputs()[len(kept) :]]


def in_batches(sessions: Mapping[int, onnxruntime.InferenceSession]) -> Batches:
    """From the session for each size of batch. Outputs in bytes, which are the pyramid, stay on the device."""
    first = next(iter(sessions.values()))
    kept = [tuple(output.shape[1:]) for output in first.get_outputs() if output.type == "tensor(int8)"]
    runs = {size: partial(_run, session) for size, session in sessions.items()}
    return Batches(runs, tuple(first.get_inputs()[0].shape[1:]), kept)


def on_cuda(graph: bytes) -> Batches:
    """A session for each size, since a session plans all its convolutions again whenever the size changes."""
    return in_batches({size: on_devices(graph, {"cuda": CUDA_OPTIONS}) for size in SIZES})
