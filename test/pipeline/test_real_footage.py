"""On the demo's videos, which are downloaded once."""

from itertools import islice

import numpy as np
import pytest

from hmr_ros import Pipeline, Recording, Settings
from hmr_ros.body.skeleton import JOINT
from hmr_ros.recordings.demo import demo_folder


def the_man(cameras=(), **settings):
    frames = Pipeline(Settings(**settings)).run(islice(Recording(demo_folder(), cameras=cameras), 30))
    return [min(frame.bodies, key=lambda body: np.linalg.norm(body.joints[0, :2] - (-1, 0))) for frame in frames]


@pytest.fixture(scope="module")
def thorough():
    return the_man(thorough=True)


def test_a_real_person_is_followed_upright_on_the_floor_by_all_the_cameras(thorough):
    assert {(body.id, len(body.cameras), body.predicted) for body in thorough} == {("p1", 4, False)}
    heights = np.array([body.joints[:, 2] for body in thorough])
    assert np.abs(heights.min(1)).max() < 0.12
    assert 1.3 < heights[:, JOINT["head"]].min() < heights.max() < 2.1


@pytest.mark.parametrize(("cameras", "within"), [((), 0.025), (("cam01", "cam04"), 0.04)])
def test_the_fast_schedule_stays_near_the_thorough_one_on_real_images(thorough, cameras, within):
    apart = [np.linalg.norm(a.joints - b.joints, axis=1) for a, b in zip(the_man(cameras), thorough, strict=True)]
    assert np.mean(apart) < within
