"""Runs ONNX graphs on the chosen device."""

from pathlib import Path

import onnxruntime

from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.inference.downloads import cache_folder

PROVIDERS = {"tensorrt": "TensorrtExecutionProvider", "cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}


class Session:
    """Safe to run from several threads. Each run takes one core, so results do not depend on how many there are."""

    def __init__(self, graph: Path | bytes, device: str = "cpu") -> None:
        available = onnxruntime.get_available_providers()
        wanted = device if device != "auto" else "cuda" if PROVIDERS["cuda"] in available else "cpu"
        missing = HmrError(
            f"This ONNX Runtime cannot use {device}. Replace `onnxruntime` with an `onnxruntime-gpu` that fits your "
            "CUDA (see docs/install.md), or choose the device `cpu`."
        )
        if PROVIDERS[wanted] not in available:
            raise missing
        if wanted != "cpu" and hasattr(onnxruntime, "preload_dlls"):  # From 1.21: finds CUDA in pip's packages.
            onnxruntime.preload_dlls()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        engines = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(cache_folder() / "tensorrt")}
        fallbacks = list(PROVIDERS)[list(PROVIDERS).index(wanted) :]
        providers = [(PROVIDERS[name], engines if name == "tensorrt" else {}) for name in fallbacks]
        self._session = onnxruntime.InferenceSession(
            graph if isinstance(graph, bytes) else str(graph), options, providers
        )
        # A provider whose libraries do not load is dropped with no more than a log line.
        self.device = next(name for name in fallbacks if PROVIDERS[name] in self._session.get_providers())
        if device not in ("auto", self.device):
            raise missing

    def __call__(self, **inputs: Array) -> list[Array]:
        return list(self._session.run(None, inputs))
