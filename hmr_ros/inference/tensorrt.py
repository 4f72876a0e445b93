"""TensorRT's engines: each built once, for every size of batch, and kept."""

import ctypes
import fcntl
import logging
import os
import shutil
from contextlib import suppress

import onnxruntime

from hmr_ros.data.errors import HmrError
from hmr_ros.inference import providers
from hmr_ros.inference.batches import SIZES, Batches
from hmr_ros.inference.downloads import cache_folder, sha256

log = logging.getLogger(__name__)

RECIPE = 1  # Raise it when the options or the rewriting change, so that older engines are not used.
USUAL_BATCH = 4


def _platform() -> str:
    """What an engine is tied to, as far as it can be found. A cache may be copied to another machine."""
    found = [onnxruntime.__version__, os.environ.get("NVIDIA_TF32_OVERRIDE", "")]
    for major in range(8, 13):
        with suppress(OSError, AttributeError):
            found.append(str(ctypes.CDLL(f"libnvinfer.so.{major}").getInferLibVersion()))
    with suppress(OSError, AttributeError):
        driver, gpu, name = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.create_string_buffer(256)
        if not (driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(gpu), 0)):
            driver.cuDeviceGetName(name, len(name), gpu)
        found.append(name.value.decode())
    return " ".join(found)


def rewritten(graph: bytes) -> tuple[bytes, str]:
    """TensorRT can do nothing with bytes but cast them, so that comes first. Also gives the images' shape."""
    import onnx  # It takes a second.

    model = onnx.load_from_string(graph)
    first, second = model.graph.node[:2]
    if (first.op_type, second.op_type) == ("Transpose", "Cast"):
        cast = onnx.helper.make_node("Cast", first.input, first.output, to=second.attribute[0].i)
        second.CopyFrom(onnx.helper.make_node("Transpose", second.input, second.output, perm=first.attribute[0].ints))
        first.CopyFrom(cast)
    sides = model.graph.input[0].type.tensor_type.shape.dim[1:]
    # Should TensorRT leave a node to CUDA, it needs the shapes at the cut.
    return onnx.shape_inference.infer_shapes(model).SerializeToString(), "x".join(str(s.dim_value) for s in sides)


class Engine:
    def __init__(self, graph: bytes) -> None:
        self._graph = graph
        # ONNX Runtime's own name for an engine ignores the weights.
        home = cache_folder() / "tensorrt" / sha256(f"{RECIPE} {_platform()}".encode())[:12]
        self._folder = home / sha256(graph)[:12]
        self._record = self._folder / "built"

    def _listing(self) -> str:
        paths = sorted([*self._folder.glob("*.engine"), *self._folder.glob("*.profile")])
        return "".join(f"{sha256(path.read_bytes())}  {path.name}\n" for path in paths)

    @property
    def built(self) -> bool:
        """Whether an engine has run here, and is as it was then."""
        try:
            return self._record.read_bytes() == (listing := self._listing()).encode() and bool(listing)
        except OSError:
            return False

    def _load(self) -> Batches:
        graph, shape = rewritten(self._graph)
        options = {
            "trt_engine_cache_enable": "True",
            "trt_engine_cache_path": str(self._folder),
            "trt_timing_cache_enable": "True",
            "trt_timing_cache_path": str(self._folder.parent),
            # Without a profile, each new size of batch would build the engine again.
            "trt_profile_min_shapes": f"image:1x{shape}",
            "trt_profile_opt_shapes": f"image:{USUAL_BATCH}x{shape}",
            "trt_profile_max_shapes": f"image:{max(SIZES)}x{shape}",
        }
        session = providers.on_devices(graph, {"tensorrt": options, "cuda": providers.CUDA_OPTIONS})
        return providers.in_batches(dict.fromkeys(range(1, max(SIZES) + 1), session))

    def _build(self) -> Batches:
        log.warning("Building a TensorRT engine in %s. This happens once, and can take minutes.", self._folder)
        shutil.rmtree(self._folder, ignore_errors=True)  # What a build that was cut short left behind.
        self._folder.mkdir()
        batches = self._load()
        if not any(self._folder.glob("*.engine")):
            raise RuntimeError("TensorRT took no part of the graph")
        self._record.write_text(self._listing())
        return batches

    def open(self) -> Batches:
        if not self.built:
            home = self._folder.parent
            try:
                home.mkdir(parents=True, exist_ok=True)
                with (home / "lock").open("w") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX)  # Nodes that start together build it once.
                    if not self.built:
                        return self._build()
            except OSError as error:
                raise HmrError(
                    f"Cannot write to {home} ({error.strerror}). Set HMR_ROS_CACHE to another folder."
                ) from error
        return self._load()
