"""ONNX Runtime's execution providers, and their options."""

import sys
import tempfile
from collections.abc import Mapping
from contextlib import redirect_stdout
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.inference import resident
from hmr_ros.inference.batches import SIZES, Batches
from hmr_ros.inference.cache import cached, checked
from hmr_ros.inference.downloads import cache_folder, sha256

OPTIMISED = ["graph.onnx", "weights.bin"]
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


def _cpu_session(source: bytes | str, options: onnxruntime.SessionOptions) -> onnxruntime.InferenceSession:
    slower = ["SkipLayerNormFusion"]  # Its kernel for CPUs takes several times as long as the two that it replaces.
    return onnxruntime.InferenceSession(source, options, [NAMES["cpu"]], disabled_optimizers=slower)


def _optimised(graph: Path) -> list[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        options = _one_thread()
        options.log_severity_level = 3  # It warns that the result suits only this processor.
        options.optimized_model_filepath = str(Path(folder, OPTIMISED[0]))
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", OPTIMISED[1])
        _cpu_session(str(checked(graph)), options)
        return [Path(folder, name).read_bytes() for name in OPTIMISED]


def on_cpu(graph: Path | bytes) -> onnxruntime.InferenceSession:
    """A graph from the cache is optimised once for each kind of machine, and its weights are then mapped, not read.

    ONNX Runtime holds up every Python thread while it loads a graph, which would otherwise take up to a second.
    """
    options = _one_thread()
    if isinstance(graph, Path) and graph.parent.parent == cache_folder():
        machine = sha256(f"{onnxruntime.__version__} {cv2.getCPUFeaturesLine()}".encode())[:8]
        try:
            graph = cached(f"{graph.parent.name}-cpu-{machine}", OPTIMISED, partial(_optimised, graph), repair=True)[0]
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            options.add_session_config_entry("session.disable_prepacking", "1")
        except HmrError:  # The cache may be read-only.
            checked(graph)
    return _cpu_session(graph if isinstance(graph, bytes) else str(graph), options)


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
