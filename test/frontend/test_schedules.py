from dataclasses import replace

import numpy as np
import pytest

from hmr_ros import Pipeline, Settings
from support import scenes
from support.scenes import RATE, error_of, views_of, walk_images, walker
from support.spies import watch_steps

PAPER = {"encoder": 1, "start": 1, "aligner": 1, "solver": 1, "rounds": 3}


def work(monkeypatch, frames, **settings):
    """The bodies and the work of each frame after the first. The cameras run at 30 Hz."""
    pipeline, counts, results = Pipeline(Settings(temporal="off", **settings)), watch_steps(monkeypatch), []
    for views in frames:
        counts.clear()
        bodies = pipeline.step([replace(view, period=view.period or 1 / RATE) for view in views]).bodies
        results.append((bodies, counts.copy()))
    return results[1:]


def walk(numbers):
    return [views_of(walk_images()[number], number / RATE) for number in numbers]


def test_thorough_is_all_of_paff_on_every_view_even_of_a_still_person(monkeypatch):
    frames = [*walk(range(3)), *(views_of(walk_images()[2], number / RATE) for number in range(3, 6))]
    for ((body,), counts), views in zip(work(monkeypatch, frames, thorough=True, views=2), frames[1:], strict=True):
        assert counts == PAPER | {"crops": 4}
        assert (body.cameras, body.measured) == (tuple("abcd"), views[0].stamp)


def test_three_people_take_as_many_calls_as_one(monkeypatch):
    rig = [
        scenes.camera(name, centre) for name, centre in zip("abc", ((-1, -4, 2), (0, -4, 2), (1, -4, 2)), strict=True)
    ]
    people = {outfit: scenes.pose_at(outfit, (1.1 * outfit - 1.1, 0)) for outfit in range(3)}
    ((bodies, counts),) = work(monkeypatch, [scenes.views(people, n / RATE, rig) for n in range(2)], thorough=True)
    assert (len(bodies), counts) == (3, PAPER | {"crops": 9})


@pytest.mark.parametrize(("views", "crops"), [(4, 7), (2, 5)])
def test_the_fast_schedule_encodes_views_in_turn_and_follows_the_others(monkeypatch, views, crops):
    results = work(monkeypatch, walk(range(10)), views=views)
    assert sum(counts["crops"] for _, counts in results) == crops
    # By then each view has had a turn. One that is to be encoded is not followed first.
    assert all(counts["followed"] + counts["crops"] == 4 for _, counts in results[6:])
    # A new person's fit restarts until each view has had a turn, with all three rounds while there are only two views.
    restarts = [(counts["start"], counts["rounds"]) for _, counts in results[:4]]
    assert restarts == [
        (1, 3 if before == 2 else 2) for before in [views, *(len(b.cameras) for (b,), _ in results[:3])]
    ]
    assert [(counts["start"], counts["rounds"]) for _, counts in results[-2:]] == [(0, 1)] * 2
    for number, ((body,), _) in enumerate(results, 1):
        assert body.cameras == tuple("abcd") or number < 4
        assert error_of(body.joints, walker(number)) < 0.048


def test_someone_brisk_has_a_view_encoded_in_every_frame(monkeypatch):
    frames = [scenes.views({0: scenes.pose_at(n / 15, (1.5 * n / RATE, 0))}, n / RATE) for n in range(10)]
    assert [counts["crops"] for _, counts in work(monkeypatch, frames)][-5:] == [1] * 5


def test_a_frame_gets_no_more_encodings_because_others_were_dropped(monkeypatch):
    results = work(monkeypatch, walk([0, 1, 5, 9]))
    assert max(counts["crops"] for _, counts in results) == 1
    assert error_of(results[-1][0][0].joints, walker(9)) < 0.06


def test_a_camera_that_is_truly_slow_is_encoded_in_every_frame(monkeypatch):
    frames = [[replace(view, period=4 / RATE) for view in views] for views in walk([0, 4, 8])]
    assert [counts for _, counts in work(monkeypatch, frames)] == [PAPER | {"crops": 4}] * 2


def test_a_still_person_is_left_alone_once_each_view_has_had_a_turn_and_their_first_movement_is_seen(monkeypatch):
    images = walk_images()[:1] * 24 + walk_images()[1:2]
    results = work(monkeypatch, [views_of(frame, number / RATE) for number, frame in enumerate(images)])
    assert sum(counts["crops"] for _, counts in results[:6]) == 4
    assert np.flatnonzero([counts["rounds"] for _, counts in results]).tolist() == [0, 1, 2, 3, 4, 5, 19, 23]
    assert [round(body.measured * RATE) for (body,), _ in results[5:]] == [6] * 14 + [20] * 4 + [24]
    assert not any(body.predicted for (body,), _ in results)
