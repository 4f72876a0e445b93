"""Each frame comes once, at its true time and in its true shape, whatever holds it."""

from fractions import Fraction

import av
import numpy as np
import pytest

from hmr_ros import HmrError, Recording
from support import scenes
from support.bags import number_of, numbered, write_video

PICTURES = numbered(40)
B_FRAMES = {"x264-params": "b-adapt=0:scenecut=0:bframes=5", "crf": "10"}
MPEG4 = {"bf": "2", "b": "2M", "sc_threshold": "1000000000"}


def write(path, ticks, codec="libx264", options=B_FRAMES, rate=15, pixel_aspect=None, edit=list):
    """`edit` changes the packets, which are timed in periods, on their way into the file."""
    with av.open(str(path), "w") as video:
        stream = video.add_stream(codec, rate, dict(options))
        stream.codec_context.height, stream.codec_context.width = PICTURES[0].shape[:2]
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if pixel_aspect:
            stream.codec_context.sample_aspect_ratio = pixel_aspect
        packets = []
        for tick in ticks:
            frame = av.VideoFrame.from_ndarray(PICTURES[tick], "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, rate)
            packets += stream.encode(frame)
        video.mux(edit(packets + stream.encode()))


def assert_plays(path, ticks, rate=15, first=0, **options):
    views = [view for (view,) in Recording(path, no_calibration=True, **options)]
    assert [number_of(view) - first for view in views] == list(ticks)
    assert [view.stamp for view in views] == pytest.approx([tick / rate for tick in ticks], abs=0.01)
    assert views[0].period == pytest.approx(1 / rate, rel=0.02)


def in_stored_order(packets):
    for number, packet in enumerate(packets):
        packet.pts = packet.dts = number
    return packets


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".asf", ".ts", ".m2ts", ".flv"])
def test_b_frames_and_a_gap_keep_their_times(tmp_path, caplog, suffix):
    write(tmp_path / f"a{suffix}", ticks := [*range(9), *range(13, 24)])
    assert_plays(tmp_path, ticks)
    assert not caplog.text


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_b_frames_that_were_stamped_in_the_order_of_storage_are_put_right(tmp_path, suffix):
    write(tmp_path / f"a{suffix}", range(20), edit=in_stored_order)
    assert_plays(tmp_path, range(20))


def test_wrong_guesses_at_the_stamps_of_b_frames_are_put_right(tmp_path):
    def guessed(packets):
        """As when an AVI is copied into another container."""
        for packet in packets[1:]:
            packet.pts += 2 if packet.pts % 3 == 1 else -1
        for number, packet in enumerate(packets):
            packet.dts = number - 3
        return packets

    write(tmp_path / "a.mkv", range(13), "mpeg4", MPEG4, edit=guessed)
    assert_plays(tmp_path, range(13))


def test_the_placeholders_of_xvid_take_no_time_and_its_last_packed_frame_is_shown(tmp_path, caplog):
    def as_xvid(packets):
        """Each P-frame has its first B-frame packed behind it, and an empty frame stands in its place."""
        first, *rest = map(bytes, packets)
        start = first.index(b"\0\0\1\xb3")
        chunks = [first[:start] + b"\0\0\1\xb2DivX503b1393p\0\0\1\xb2XviD0050" + first[start:], b"\x7f"]
        for p_frame, b_frame, second_b_frame in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            chunks += [p_frame + b_frame, second_b_frame, p_frame[:6]]
        chunks.insert(5, b"\x7f")
        packed = [av.Packet(chunk) for chunk in chunks[:-1]]
        for packet in packed:
            packet.stream, packet.time_base = packets[0].stream, packets[0].time_base
        return in_stored_order(packed)

    write(tmp_path / "a.avi", range(10), "mpeg4", MPEG4, edit=as_xvid)
    assert_plays(tmp_path, range(10))
    assert not caplog.text


@pytest.mark.parametrize("rate", [15, 30, 60])
def test_a_bare_stream_runs_at_the_rate_that_it_states(tmp_path, caplog, rate):
    write(tmp_path / "a.h264", range(12), rate=rate)
    assert_plays(tmp_path, range(12), rate)
    assert not caplog.text


def test_a_bare_stream_that_states_no_rate_takes_the_option(tmp_path, caplog):
    write(tmp_path / "a.mjpeg", range(12), "mjpeg", {})
    views = [view for (view,) in Recording(tmp_path, no_calibration=True, rate=12)]
    assert [view.stamp for view in views] == pytest.approx(np.arange(12) / 12)
    assert "--rate" in caplog.text


def test_what_an_edit_list_hides_is_no_damage(tmp_path, caplog):
    def trimmed(packets):
        for packet in packets:
            packet.pts -= 10
            packet.dts -= 10
        return packets

    write(tmp_path / "a.mp4", range(30), edit=trimmed)
    assert_plays(tmp_path, range(20), first=10)
    assert Recording(tmp_path, no_calibration=True).frames == 20
    assert not caplog.text


@pytest.mark.parametrize(("calibrated", "size"), [(None, (96, 48)), ((192, 96), (96, 48)), ((128, 96), (64, 48))])
def test_pixels_are_made_square_unless_they_were_calibrated_as_stored(tmp_path, calibrated, size):
    write(tmp_path / "a.mp4", [30], pixel_aspect=Fraction(3, 2))
    if calibrated:
        camera = scenes.camera("a", (0, -3, 1), calibrated, 100)
        (tmp_path / "calibration.toml").write_text(scenes.calibration_text([camera]))
    ((view,),) = Recording(tmp_path, no_calibration=True)
    assert view.image.size == view.camera.lens.size == size
    assert view.camera.lens.matrix[0, 0] == pytest.approx(view.camera.lens.matrix[1, 1])
    assert number_of(view) == 30


def test_a_video_past_the_size_limit_is_refused_on_opening(tmp_path):
    write_video(tmp_path / "a.mp4", [np.zeros((16, 8200, 3), np.uint8)])
    with pytest.raises(HmrError, match="more than 8192 pixels"):
        Recording(tmp_path, no_calibration=True)
