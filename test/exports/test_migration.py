import json
from pathlib import Path

import numpy as np

from hmr_ros.exports.result import Result

FIXTURES = Path(__file__).parents[1] / "fixtures"


def as_version_1(folder, arrays, **summary):
    names = np.load(FIXTURES / "result_1/bodies.npz").files
    np.savez(folder / "bodies.npz", **{name: arrays[name] for name in names} | {"format_version": 1})
    (folder / "summary.json").write_text(json.dumps({"frames": 10, **summary}))
    return Result.read(folder)


def test_a_version_1_result_keeps_its_arrays_and_gains_those_of_version_2():
    stored = dict(np.load(FIXTURES / "result_1/bodies.npz"))
    old, new = (Result.read(FIXTURES / name).arrays for name in ("result_1", "result_2"))
    assert {name: array.dtype.kind for name, array in old.items()} == {n: a.dtype.kind for n, a in new.items()}
    for name in stored.keys() - {"frame_id", "body_model", "format_version"}:
        assert np.array_equal(old[name], stored[name]), name
    assert new["frame_watched"].all()
    assert not old["frame_watched"].any()


def test_empty_frames_get_stamps_and_predictions_their_age(write_result):
    frames = list(as_version_1(*write_result()).frames())
    assert np.allclose([frame.stamp for frame in frames], np.arange(10) / 30)
    assert [body.measured for body in frames[3].bodies] == [2 / 30, 3 / 30]
    assert not any(frame.blind for frame in frames)


def test_after_a_fault_an_empty_frame_is_not_taken_for_an_empty_room(write_result):
    result = as_version_1(*write_result(), faults={"a was black": 2})
    assert [number for number, frame in enumerate(result.frames()) if frame.blind] == [0, 6]
