"""The same checks on each back end that is present; then the choice of device, on a pretended GPU."""

import importlib.util
import logging
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest

from hmr_ros import HmrError, Pipeline, Settings
from hmr_ros.inference import providers, resident, tensorrt
from hmr_ros.inference.batches import SIZES, Batches
from hmr_ros.inference.cache import cached
from hmr_ros.inference.providers import NAMES
from hmr_ros.inference.sessions import ImageSession
from hmr_ros.vision.crops import HEIGHT, WIDTH
from hmr_ros.vision.pretrained import PROPOSER_PX, pretrained_files, pretrained_sessions
from support import scenes

ENCODER, PROPOSER = range(2)
ABSENT = ("lacks it", "did not load", "no CUDA", "No module", "CUDA failure 35", "CUDA failure 100", "Please install")
both_networks = pytest.mark.parametrize("network", [ENCODER, PROPOSER], ids=["encoder", "proposer"])


@cache
def images(network):
    height, width = (HEIGHT, WIDTH) if network == ENCODER else (PROPOSER_PX, PROPOSER_PX)
    cameras = [scenes.camera("a", (x, -3, 1.2), (width, height), 280) for x in (-1, 0, 1)]
    return np.array([scenes.photograph(camera, {0: scenes.walker(0)}) for camera in cameras])


@cache
def on_cpu(network):
    return ImageSession(pretrained_files()[network])(images(network))


def assert_alike(outputs, expected, rows=slice(None), share=1e-3):
    for output, reference in zip(outputs, expected, strict=True):
        output = np.asarray(output)
        assert (output.shape, output.dtype) == (reference[rows].shape, reference.dtype)
        slack = 1 if output.dtype == np.int8 else share * np.abs(reference).max()
        assert np.abs(output.astype(float) - reference[rows]).max() <= slack


def torch_back_end():
    if not (importlib.util.find_spec("torch") and importlib.util.find_spec("onnx2torch")):
        pytest.skip("needs torch and onnx2torch")
    return importlib.import_module("hmr_ros.inference.torch_session")


@cache
def opened(back_end):
    return [ImageSession(path, back_end.split()[0]) for path in pretrained_files()[:2]]


@pytest.fixture(params=["cuda", "tensorrt", "torch", "torch on the CPU"])
def sessions(request, monkeypatch):
    device = request.param.split()[0]
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "0")
    if request.param == "torch on the CPU":
        module = torch_back_end()
        monkeypatch.setattr(module, "TorchSession", partial(module.TorchSession, device="cpu", sizes=(1, 4)))
    try:
        both = opened(request.param)
    except HmrError as error:
        if not any(absent in str(error) for absent in ABSENT):
            raise
        pytest.skip(f"{device}: {error.__cause__}")
    assert all(session.device == device for session in both)
    return both


@both_networks
def test_batches_of_any_size_give_the_cpus_outputs(sessions, network):
    for count in (1, 3, 5, max(SIZES) + 1):
        rows = np.arange(count) % 3
        assert_alike(sessions[network](images(network)[rows]), on_cpu(network), rows)


def test_threads_get_their_own_results(sessions):
    batches = [[0], [1], [2], [2, 1], [1], [0, 2]]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda rows: sessions[ENCODER](images(ENCODER)[rows]), batches))
    for rows, outputs in zip(batches, results, strict=True):
        assert_alike(outputs, on_cpu(ENCODER), rows)


@cache
def joints(device):
    frames = [scenes.views_of(frame, number / scenes.RATE) for number, frame in enumerate(scenes.walk_images()[:3])]
    settings = Settings(device=device, temporal="off", thorough=True if device == "cpu" else None)
    return np.array([frame.bodies[0].joints for frame in Pipeline(settings).run(frames)])


def test_bodies_are_within_a_millimetre_of_the_cpus(sessions):
    """A GPU is thorough by default."""
    assert np.linalg.norm(joints.__wrapped__(sessions[0].device) - joints("cpu"), axis=-1).mean() < 1e-3


@both_networks
def test_torch_reads_nothing_back_from_its_device_while_it_runs(network):
    """A CUDA graph could not capture that. Tensors on `meta` have no values to read."""
    module = torch_back_end()
    converted = module.convert(pretrained_files()[network].read_bytes(), "meta")
    outputs = converted(module.torch.from_numpy(images(network)).to("meta"))
    assert [tuple(output.shape) for output in outputs] == [output.shape for output in on_cpu(network)]


@both_networks
def test_the_graph_for_tensorrt_casts_first_and_gives_the_same(network):
    graph, shape = tensorrt.rewritten(pretrained_files()[network].read_bytes())
    assert onnx.load_from_string(graph).graph.node[0].op_type == "Cast"
    assert shape == "x".join(map(str, images(network).shape[1:]))
    assert_alike(ImageSession(graph)(images(network)), on_cpu(network), share=1e-6)


def test_only_the_prepared_sizes_are_ever_run():
    sizes = []
    batches = Batches(dict.fromkeys(SIZES, lambda image: sizes.append(len(image)) or [image + 1]), (1,))
    assert sizes == list(SIZES)
    for count in range(50):
        sizes.clear()
        image = np.arange(count, dtype=np.uint8)[:, None]
        assert np.array_equal(batches(image)[0], image + 1)
        assert set(sizes) <= set(SIZES)
        assert sum(sizes) <= max(2 * count, 1)


def test_auto_imports_nothing_slow():
    code = (
        "import sys; from pathlib import Path; from hmr_ros.inference.sessions import ImageSession\n"
        "ImageSession(Path(sys.argv[1]), 'auto'); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code, pretrained_files()[ENCODER]], text=True).split()
    assert "torch" not in modules
    assert "onnx" not in modules or providers.listed("tensorrt")


def tiny(weight=2.0):
    text = f"""<ir_version: 7, opset_import: ["" : 13]>
        tiny (uint8[batch, 2, 2, 3] image) => (float[batch, 3, 2, 2] scaled) <float weight = {{{weight}}}> {{
            planes = Transpose <perm = [0, 3, 1, 2]> (image)
            floats = Cast <to = 1> (planes)
            scaled = Mul(floats, weight)
        }}"""
    return onnx.parser.parse_model(text).SerializeToString()


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """ONNX Runtime's GPU build, as far as we see it. The CPU does the sums."""
    state = SimpleNamespace(listed=set(NAMES), loading=set(NAMES), failing=set(), parses=True, builds=0, sessions=[])
    devices = {name: device for device, name in NAMES.items()}

    class Pretended(onnxruntime.InferenceSession):
        def __init__(self, graph, options, wanted, **flags):
            super().__init__(graph, options, [NAMES["cpu"]], **flags)
            asked = dict((own, {}) if isinstance(own, str) else own for own in wanted)
            self.loaded = {devices[name]: own for name, own in asked.items() if devices[name] in state.loading}
            self.sizes = set()
            state.sessions.append(self)
            if "tensorrt" in self.loaded and state.parses:
                engine = Path(self.loaded["tensorrt"]["trt_engine_cache_path"]) / "graph.engine"
                if not engine.exists():
                    state.builds += 1
                    engine.write_bytes(b"engine")

        def get_providers(self):
            return [NAMES[device] for device in self.loaded]

        def run(self, names, inputs):
            if next(iter(self.loaded)) in state.failing:
                raise onnxruntime.capi.onnxruntime_pybind11_state.Fail("no kernel image\nis available")
            self.sizes.add(len(inputs.get("image", ())))
            return super().run(names, inputs)

    monkeypatch.setenv("HMR_ROS_CACHE", str(tmp_path))
    monkeypatch.setattr(onnxruntime, "InferenceSession", Pretended)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [NAMES[device] for device in state.listed])
    monkeypatch.setattr(providers, "_preload", lambda: None)
    return state


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
@pytest.mark.parametrize(
    ("fault", "reason"), [("listed", "lacks it"), ("loading", "did not load"), ("failing", "no kernel image is")]
)
def test_a_device_that_does_not_work_is_an_error_and_not_the_cpu(gpu, device, fault, reason):
    getattr(gpu, fault).symmetric_difference_update({device})
    with pytest.raises(HmrError, match=rf"device {device} \(.*{reason}.*onnxruntime-gpu.*`cpu`"):
        ImageSession(tiny(), device)


def test_torch_without_cuda_is_an_error(monkeypatch):
    monkeypatch.setattr(torch_back_end().torch.cuda, "is_available", lambda: False)
    with pytest.raises(HmrError, match=r"finds no CUDA device.*Install `onnx2torch`"):
        ImageSession(tiny(), "torch")


def test_no_torch_and_an_unknown_device_are_errors(monkeypatch):
    monkeypatch.setitem(sys.modules, "hmr_ros.inference.torch_session", None)
    with pytest.raises(HmrError, match="Install `onnx2torch`"):
        ImageSession(tiny(), "torch")
    with pytest.raises(HmrError, match="no device `gpu`"):
        ImageSession(tiny(), "gpu")


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_no_new_shape_reaches_a_provider_after_the_start(gpu, device):
    session = ImageSession(tiny(), device)
    warmed = [set(own.sizes) for own in gpu.sessions]
    for count in range(1, 40):
        assert (session(np.ones((count, 2, 2, 3), np.uint8))[0] == np.full((count, 3, 2, 2), 2)).all()
    assert [own.sizes for own in gpu.sessions] == warmed
    assert not any(own._enable_fallback for own in gpu.sessions)
    if device == "cuda":
        assert warmed == [{size} for size in SIZES]
    else:
        assert gpu.sessions[0].loaded[device]["trt_profile_max_shapes"] == f"image:{max(warmed[0])}x2x2x3"


def test_on_cuda_the_pyramid_goes_from_the_encoder_to_paff_without_a_download(request, monkeypatch):
    """The device's memory is pretended too. Five views make batches of four and one, which fill one tensor."""
    rig = [*scenes.RIG, scenes.camera("e", (2, 2.5, 1.5))]
    frames = [scenes.views({0: scenes.walker(number)}, number / 30, rig) for number in range(2)]
    expected = list(Pipeline(Settings(device="cpu", thorough=True)).run(frames))[-1]
    cache = pretrained_files()[0].parents[1]
    request.getfixturevalue("gpu")
    request.addfinalizer(pretrained_sessions.cache_clear)
    monkeypatch.setenv("HMR_ROS_CACHE", str(cache))
    monkeypatch.setattr(resident, "MEMORY", "cpu")
    pipeline = Pipeline(Settings(device="cuda"))
    pipeline.step(frames[0])
    monkeypatch.setattr(resident.Resident, "__array__", lambda *_, **__: pytest.fail("The pyramid was downloaded."))
    (body,) = pipeline.step(frames[1]).bodies
    assert body.cameras == tuple("abcde")
    assert np.allclose(body.joints, expected.bodies[0].joints, atol=1e-4)


def test_auto_takes_tensorrt_only_once_its_engine_is_built(gpu, tmp_path, monkeypatch):
    assert (ImageSession(tiny(), "auto").device, gpu.builds) == ("cuda", 0)
    ImageSession(tiny(), "tensorrt")
    assert (ImageSession(tiny(), "auto").device, gpu.builds) == ("tensorrt", 1)
    assert ImageSession(tiny(weight=3.0), "auto").device == "cuda"
    next(tmp_path.rglob("*.engine")).write_bytes(b"rotten")
    assert (ImageSession(tiny(), "auto").device, gpu.builds) == ("cuda", 1)
    assert (ImageSession(tiny(), "tensorrt").device, gpu.builds) == ("tensorrt", 2)
    monkeypatch.setattr(onnxruntime, "__version__", "99")
    assert (ImageSession(tiny(), "auto").device, gpu.builds) == ("cuda", 2)


def test_nodes_that_start_together_build_one_engine(gpu):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(partial(ImageSession, device="tensorrt"), [tiny()] * 4))
    assert gpu.builds == 1


def test_tensorrt_that_leaves_all_to_cuda_or_cannot_keep_its_engine_is_an_error(gpu, tmp_path, monkeypatch):
    gpu.parses = False
    with pytest.raises(HmrError, match="took no part"):
        ImageSession(tiny(), "tensorrt")
    (tmp_path / "file").touch()
    monkeypatch.setenv("HMR_ROS_CACHE", str(tmp_path / "file"))
    with pytest.raises(HmrError, match="Set HMR_ROS_CACHE"):
        ImageSession(tiny(), "tensorrt")


@pytest.mark.parametrize(
    ("listed", "failing", "device", "warnings"),
    [(["cpu"], [], "cpu", 0), (NAMES, ["tensorrt"], "cuda", 1), (NAMES, ["tensorrt", "cuda"], "cpu", 2)],
)
def test_auto_logs_its_choice_and_warns_of_a_gpu_that_fails(gpu, caplog, listed, failing, device, warnings):
    ImageSession(tiny(), "tensorrt")
    gpu.listed, gpu.failing = listed, failing
    caplog.clear()
    with caplog.at_level(logging.INFO):
        session = ImageSession(tiny(), "auto")
    assert session.device == device
    assert [record.levelname for record in caplog.records] == ["WARNING"] * warnings + ["INFO"]
    assert caplog.messages[-1].endswith(f"device {device}.")


def test_a_cached_graph_gives_the_same_when_it_is_optimised_and_when_it_cannot_be(tmp_path, monkeypatch):
    source, expected = pretrained_files()[ENCODER], on_cpu(ENCODER)
    monkeypatch.setenv("HMR_ROS_CACHE", str(tmp_path))
    (graph,) = cached("group", [source.name], lambda: [source.read_bytes()])
    ImageSession(graph)
    (weights,) = tmp_path.glob("group-cpu-*/weights.bin")
    weights.write_bytes(b"damaged")
    assert_alike(ImageSession(graph)(images(ENCODER)), expected)

    shutil.rmtree(weights.parent)
    weights.parent.touch()  # No folder can now be put there.
    assert_alike(ImageSession(graph)(images(ENCODER)), expected)


def test_a_damaged_graph_is_neither_optimised_nor_run(tmp_path, monkeypatch):
    monkeypatch.setenv("HMR_ROS_CACHE", str(tmp_path))
    (graph,) = cached("group", ["tiny.onnx"], lambda: [tiny()])
    graph.write_bytes(tiny() + b"\0")
    with pytest.raises(HmrError, match="damaged"):
        ImageSession(graph)
    assert [path.name for path in tmp_path.iterdir()] == ["group"]
