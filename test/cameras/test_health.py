import numpy as np

from hmr_ros.cameras.health import Health
from support import scenes

IMAGE, STANDING = scenes.walk_images()[0][0], scenes.keypoints_of(scenes.walker(0))


def faults(health, images, bodies):
    return [
        health.fault(scenes.views_of([image], 0, scenes.RIG[:1])[0], {"p1": body})
        for image, body in zip(images, bodies, strict=True)
    ]


def noisy(count):
    return [IMAGE // 2 + np.random.default_rng(seed).integers(0, 4, IMAGE.shape, np.uint8) for seed in range(count)]


def test_a_person_who_stands_still_is_not_a_frozen_camera():
    assert not any(faults(Health(), [IMAGE] * 60, [STANDING] * 60))
    assert not any(faults(Health(), noisy(20), [STANDING] * 20))


def test_a_camera_whose_noise_stops_is_frozen_until_it_returns():
    images = noisy(20)
    found = faults(Health(), images[:10] + [images[9]] * 5 + images[10:], [STANDING] * 25)
    assert (found[9], found[14], found[-1]) == ("", "frozen", "")


def test_a_camera_that_misses_what_the_others_see_is_frozen():
    assert faults(Health(), [IMAGE] * 8, [STANDING + 0.02 * step for step in range(8)])[-1] == "frozen"


def test_a_dark_camera_is_black_and_a_dim_one_is_not():
    assert faults(Health(), [noisy(1)[0] // 40, IMAGE // 4], [STANDING] * 2) == ["black", ""]
