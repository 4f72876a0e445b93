import cv2
import numpy as np
import pytest

from hmr_ros import Image, Pipeline, Recording, Settings, View
from hmr_ros.cameras.health import Health
from support import scenes
from support.bags import write_video
from support.scenes import RIG, walk_images

IMAGE = walk_images()[0][0]
EMPTY = [scenes.photograph(camera, {}) for camera in RIG]


def grainy(image, seed=0, sigma=3):
    return (image + np.random.default_rng(seed).normal(0, sigma, (*image.shape[:2], 1))).clip(0, 255).astype(np.uint8)


def any_fault(frames):
    return any(fault for own in faults(frames) for fault in own)


def faults(frames):
    """Each frame's faults, for images of the first cameras of the rig."""
    health = Health()
    return [list(health.faults(scenes.views_of(images, 0, RIG[: len(images)])).values()) for images in frames]


def dark():
    return IMAGE * 0.02 + 4


def exit_sign():
    sign = np.zeros(IMAGE.shape)
    sign[40:65, 400:460] = 40, 230, 60
    return dark() + sign + 2 * cv2.GaussianBlur(sign, (0, 0), 30)


def card():
    return np.broadcast_to(np.linspace(50, 120, 640)[:, None], IMAGE.shape)


def card_and_hot_pixels():
    image = card().copy()
    image[[102, 302], [202, 402]] = 255
    return image


def fog():
    return cv2.GaussianBlur(IMAGE, (0, 0), 12) * 0.5 + 110


def person_before(wall, scale=1):
    person = np.where(np.equal(IMAGE, EMPTY[0]).all(-1, keepdims=True), wall, IMAGE).astype(np.uint8)[30:]
    small = cv2.resize(person, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    image = np.full_like(IMAGE, wall)
    image[: len(small), : small.shape[1]] = small
    return image


@pytest.mark.parametrize(
    ("scene", "fault"),
    [(dark, "black"), (exit_sign, "black"), (card, "black"), (card_and_hot_pixels, "black"), (fog, "fogged")],
)
def test_a_camera_that_shows_nothing_is_blind_from_its_first_image_until_it_recovers(scene, fault):
    assert faults([[grainy(image, n)] for n, image in enumerate([scene(), IMAGE, scene()])]) == [[fault], [""], [fault]]


def test_dark_video_whose_black_is_16_is_black():
    luma = grainy(exit_sign() + 26)[..., 1]
    image = Image.yuv(luma, *np.full((2, 240, 320), 128, np.uint8))
    assert Health().fault(View(RIG[0], image, 0)) == "black"


def test_a_dark_room_is_not_an_empty_one():
    frame = Pipeline().step(scenes.views_of([grainy(image * 0.02 + 4) for image in walk_images()[0]], 0))
    assert frame.blind


@pytest.mark.parametrize(
    "image",
    [IMAGE // 4, IMAGE // 6, EMPTY[0], person_before(150), person_before(150, 0.18), person_before(5)],
    ids=["dim", "dimmer", "empty", "plain wall", "far before a plain wall", "lit before a black wall"],
)
def test_a_dim_or_plain_scene_is_no_fault(image):
    assert faults([[image], [grainy(image)]]) == [[""], [""]]


def test_a_photograph_is_blind_only_if_it_is_blank():
    photographs = [person_before(5, 0.3), grainy(fog()), 0 * IMAGE]
    frames = Pipeline(Settings(stills=True)).run([scenes.views_of([image], 0, RIG[:1]) for image in photographs])
    assert [frame.blind for frame in frames] == [False, False, True]


def test_a_person_who_stands_still_freezes_no_camera():
    assert not any_fault([[grainy(IMAGE, seed)] for seed in range(20)])
    assert not any_fault(walk_images() + walk_images()[-1:] * 20)


def test_a_camera_with_nothing_to_show_is_not_frozen_while_the_others_see_motion():
    assert not any_fault([[a, b, EMPTY[2]] for a, b, _, _ in walk_images()])
    there_and_back = walk_images() + walk_images()[-2::-1]
    assert not any_fault([[a, b, c if n < 8 else EMPTY[2]] for n, (a, b, c, _) in enumerate(there_and_back)])


def test_images_that_a_slow_replay_repeats_are_not_frozen():
    assert not any_fault([[grainy(images[0], n)] for n, images in enumerate(walk_images()) for _ in range(4)])


@pytest.mark.parametrize("crf", [18, 30])
def test_a_scene_that_comes_to_rest_in_h264_is_not_frozen(tmp_path, crf):
    there_and_back = (walk_images() + walk_images()[-2:0:-1]) * 2
    write_video(tmp_path / "a.mp4", [there_and_back[min(n, 9)][0] for n in range(36)], crf=crf)
    write_video(tmp_path / "b.mp4", [images[1] for images in there_and_back], crf=crf)
    health = Health()
    found = [list(health.faults(views).values()) for views in Recording(tmp_path, no_calibration=True)]
    assert found == [["", ""]] * 36


def test_a_camera_whose_noise_stops_is_frozen_until_it_returns():
    order = [*range(10), *[9] * 5, 10, *[10] * 5, 11]
    found = np.ravel(faults([[grainy(IMAGE, seed)] for seed in order]))
    assert found[[9, 11, 12, 14, 15, 20, 21]].tolist() == ["", "", "frozen", "frozen", "", "frozen", ""]


def test_a_camera_whose_motion_stops_dead_while_the_others_go_on_is_frozen():
    frames = [[a, b, walk_images()[min(n, 5)][2]] for n, (a, b, _, _) in enumerate(walk_images())]
    assert faults([*frames, walk_images()[8][:3]])[-2:] == [["", "", "frozen"], ["", "", ""]]


def test_two_cameras_that_stop_together_are_both_frozen():
    frames = [[a, b, *walk_images()[min(n, 5)][2:]] for n, (a, b, _, _) in enumerate(walk_images())]
    assert faults(frames)[-1] == ["", "", "frozen", "frozen"]
