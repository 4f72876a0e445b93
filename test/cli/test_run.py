import json
import shutil
import signal
import sys

import av
import numpy as np
import pytest

from hmr_ros.cli.main import main
from hmr_ros.data.assets import OPEN_BODY
from hmr_ros.pipeline.fusion import Fusion
from support import scenes, smpl


def write_video(path, images):
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libx264", scenes.RATE)
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        for image in images:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")))
        video.mux(stream.encode())


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prise vidéo")
    (folder / "calibration.toml").write_text(scenes.calibration_text(scenes.RIG))
    for camera, images in zip(scenes.RIG, zip(*scenes.walk_images(), strict=True), strict=True):
        write_video(folder / f"{camera.name}.mp4", images)
    (folder / "._a.mp4").write_text("macOS leaves these")
    return folder


@pytest.fixture(scope="module")
def result(videos, tmp_path_factory):
    out = tmp_path_factory.mktemp("result")
    assert main(["run", str(videos), "--out", str(out), "--overlay"]) == 0
    return out


def test_the_result_holds_the_true_body_in_each_frame(result):
    bodies, summary = np.load(result / "bodies.npz"), json.loads((result / "summary.json").read_text())
    assert bodies["frame"].tolist() == list(range(scenes.FRAMES))
    assert np.allclose(bodies["stamp"], bodies["frame"] / scenes.RATE)
    assert max(scenes.error_of(joints, scenes.walker(frame)) for frame, joints in enumerate(bodies["joints"])) < 0.04
    assert (str(bodies["frame_id"]), int(bodies["format_version"])) == ("world", 2)
    assert (summary["frames"], summary["people"]) == (scenes.FRAMES, {"p1": scenes.FRAMES})
    assert set(summary["seconds"]) == {"input", "fusion", "temporal"}


def test_the_parameters_give_the_joints_through_smplx(result):
    bodies = np.load(result / "bodies.npz")
    assert np.linalg.norm(smpl.smplx_output(np.load(OPEN_BODY), bodies)[0] - bodies["joints"], axis=-1).max() < 1e-4


def test_the_overlay_paints_over_the_person(result):
    with av.open(str(result / "overlay.mp4")) as video:
        pictures = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    x, y = scenes.RIG[0].project(scenes.joints_of(scenes.walker(0)))[6].astype(int)
    red, _, blue = pictures[0][y, x]
    assert len(pictures) == scenes.FRAMES
    assert blue > red  # The shirt is red, and the first person's mesh blue.


def test_eval_measures_a_result_against_a_reference(result, tmp_path, capsys):
    bodies = dict(np.load(result / "bodies.npz"))
    np.savez(tmp_path / "moved.npz", **bodies | {"transl": bodies["transl"] + (0.03, 0, 0.04)})
    assert main(["eval", str(result), "--reference", str(tmp_path / "moved.npz"), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["result"]
    assert [found[name] for name in ("translation_mm", "world_mpjpe_mm", "mpjpe_mm", "pve_mm", "recall")] == [
        50,
        50,
        0,
        0,
        100,
    ]


def test_without_calibration_the_result_names_the_first_camera(videos, tmp_path):
    shutil.copy(videos / "b.mp4", tmp_path)
    assert main(["run", str(tmp_path / "b.mp4"), "--no-calibration", "--out", str(tmp_path), "--overlay"]) == 0
    bodies = np.load(tmp_path / "bodies.npz")
    assert (str(bodies["frame_id"]), len(bodies["frame"])) == ("b", scenes.FRAMES)


def with_nan(folder):
    (folder / "calibration.toml").write_text(scenes.calibration_text(scenes.RIG).replace("[[600.0", "[[nan"))


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (shutil.rmtree, [], "does not exist"),
        (lambda folder: (folder / "b.mp4").write_text("text"), [], "Cannot read the video"),
        (lambda folder: (folder / "b.mp4").unlink(), ["--cameras", "a,b"], "no camera b"),
        (lambda folder: (folder / "b.mp4").rename(folder / "e.mp4"), [], "no camera named e"),
        (lambda folder: (folder / "calibration.toml").unlink(), [], "--calibration"),
        (with_nan, [], "camera b: `matrix` holds NaN"),
        (
            lambda folder: write_video(folder / "a.mp4", [scenes.walk_images()[0][0][:360]]),
            [],
            "neither scaled nor cropped",
        ),
        (lambda folder: None, ["--out", "/dev/null/out"], "Choose another --out"),
        (lambda folder: None, ["--weights", "/dev/null"], "Cannot use the weights"),
        (lambda folder: None, ["--views", "0"], "Choose from 1"),
    ],
)
def test_bad_input_gets_one_message_and_spares_the_earlier_result(
    videos, result, tmp_path, capsys, spoil, options, message
):
    spoil(folder := shutil.copytree(videos, tmp_path / "input"))
    before = {path: path.read_bytes() for path in result.iterdir()}
    assert main(["run", str(folder), "--out", str(result), *options]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert {path: path.read_bytes() for path in result.iterdir()} == before


def test_models_prints_only_the_path_of_the_body(capsys):
    assert main(["models", "--body"]) == 0
    assert capsys.readouterr().out == f"{OPEN_BODY}\n"


@pytest.fixture
def ctrl_c(monkeypatch):
    step = Fusion.step

    def interrupted(self, views, upcoming):
        if views[0].stamp == pytest.approx(3 / scenes.RATE):
            signal.raise_signal(signal.SIGINT)
        return step(self, views, upcoming)

    monkeypatch.setattr(Fusion, "step", interrupted)


def test_ctrl_c_keeps_the_frames_so_far(videos, tmp_path, ctrl_c):
    assert main(["run", str(videos), "--out", str(tmp_path)]) == 130
    assert np.load(tmp_path / "bodies.npz")["frame"].tolist() == [0, 1, 2, 3, 4]  # One more had been read.
    assert json.loads((tmp_path / "summary.json").read_text())["interrupted"]


def test_ctrl_c_keeps_an_earlier_result_too(videos, result, tmp_path, capsys, ctrl_c):
    out = shutil.copytree(result, tmp_path / "out")
    for name in ("interrupted", "interrupted-2"):
        assert main(["run", str(videos), "--out", str(out)]) == 130
        assert str(out / name / "bodies.npz") in capsys.readouterr().out
        assert len(np.load(out / name / "bodies.npz")["frame"]) == 5
    assert all((out / path.name).read_bytes() == path.read_bytes() for path in result.iterdir())


def test_offsets_bring_a_late_camera_into_step(videos, result, tmp_path):
    late = shutil.copytree(videos, tmp_path / "late")
    write_video(late / "b.mp4", [images[1] for images in scenes.walk_images()[:1] * 3 + scenes.walk_images()])
    assert main(["run", str(late), "--out", str(tmp_path), "--offsets", "b=0.1"]) == 0
    found, expected = (np.load(folder / "bodies.npz") for folder in (tmp_path, result))
    assert np.linalg.norm(found["joints"][found["stamp"] > 0.11] - expected["joints"][4:], axis=-1).mean() < 0.02


def test_a_missing_extra_gives_the_line_that_installs_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "hmr_ros.training.parameters", raising=False)
    assert main(["train", str(tmp_path), "--out", str(tmp_path)]) == 1
    assert "pip install moderngl onnxscript torch" in capsys.readouterr().err
