import threading
from dataclasses import replace

import numpy as np
import pytest

from hmr_ros import Settings
from hmr_ros.frontend import search
from hmr_ros.frontend.candidate import Candidate
from hmr_ros.frontend.crop_encoder import CropEncoder
from hmr_ros.frontend.trials import Trials
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import rigid
from hmr_ros.pipeline.assembly import for_images
from hmr_ros.vision import boxes
from hmr_ros.vision.detector import Detector
from hmr_ros.vision.pretrained import pretrained_sessions
from support import scenes

UPRIGHT = scenes.RIG[0]
ON_ITS_SIDE = replace(
    UPRIGHT, T_camera_world=rigid(exp(np.array([0, 0, np.pi / 2])), np.zeros(3)) @ UPRIGHT.T_camera_world
)


class Counting(CropEncoder):
    crops = 0

    def encode(self, cutouts):
        self.crops += len(cutouts)
        return super().encode(cutouts)


@pytest.fixture
def encoder():
    return Counting(pretrained_sessions("cpu")[0])


def person_in(camera):
    (view,) = scenes.views({0: scenes.walker(0)}, 0, [camera])
    return view, Candidate(boxes.box_of(camera, scenes.keypoints_of(scenes.walker(0))), 0.6, None, 0)


def stamps_found(trials, view, candidates, frames, at_once=False):
    steps = (trials.step([(replace(view, stamp=n), candidates)], n / 30, at_once) for n in frames)
    return [[own.stamp for own in found] for found in steps]


def test_an_upright_person_is_found_at_once_with_one_crop(encoder):
    view, candidate = person_in(UPRIGHT)
    assert stamps_found(Trials(encoder), view, [candidate], range(2)) == [[0], []]
    assert encoder.crops == 1


def test_a_person_who_needs_another_framing_is_found_a_frame_later_and_in_that_frames_image(encoder):
    view, candidate = person_in(ON_ITS_SIDE)
    assert stamps_found(Trials(encoder), view, [candidate], range(3)) == [[], [1], []]


def test_a_cameras_first_frame_puts_nothing_off(encoder):
    view, candidate = person_in(ON_ITS_SIDE)
    assert stamps_found(Trials(encoder), view, [candidate], range(2), at_once=True) == [[0], []]


def test_a_slower_camera_keeps_its_turn_through_the_frames_that_lack_it(encoder):
    (view, candidate), trials = person_in(ON_ITS_SIDE), Trials(encoder)
    assert stamps_found(trials, view, [candidate], [0]) == [[]]
    assert trials.step([], 1 / 30, at_once=False) == []
    assert stamps_found(trials, view, [candidate], [2]) == [[2]]


def test_many_empty_boxes_take_turns_and_a_refused_one_is_tried_no_more(encoder):
    (view,), trials, spent = scenes.views({}, 0, [UPRIGHT]), Trials(encoder), []
    candidates = [Candidate(np.array([left, 100.0, left + 80, 300]), 0.4, None, 0) for left in range(50, 550, 80)]
    for frame in range(5):
        candidates[-1].logit = candidates[-2].logit = candidates[-3].logit = candidates[-4].logit = -frame or None
        before = encoder.crops
        stamps_found(trials, view, candidates, [frame])
        spent.append(encoder.crops - before)
    assert spent[0] == len(candidates)
    assert all(2 <= crops <= 4 for crops in spent[1:4])
    assert spent[4] == 0


def test_a_live_search_goes_on_without_a_late_verdict_and_takes_it_when_it_comes(monkeypatch):
    fusion, released, verify = for_images(Settings(), live=True), threading.Event(), Detector.verify
    rig, stamps = [UPRIGHT], iter(np.arange(60) / 30)

    def step(people):
        return fusion.step([replace(view, period=1 / 30) for view in scenes.views(people, next(stamps), rig)]).bodies

    assert not any(step({}) for _ in range(3))
    waits = []
    monkeypatch.setattr(Detector, "verify", lambda *given: waits.append(released.wait(5)) or verify(*given))
    for _ in range(round(30 * (search.VERDICT_S + search.LATE_S))):
        step({0: scenes.walker(0)})
    released.set()
    assert [step({0: scenes.walker(0)}) for _ in range(15)][-1]
    assert waits
    assert all(waits)
