"""The second opinion, on real images from the demo."""

from functools import cache

import numpy as np
import pytest

from hmr_ros import Image, Recording
from hmr_ros.recordings.demo import demo_folder
from hmr_ros.vision.boxes import overlap
from hmr_ros.vision.detector import FIRMEST_REFUSAL, Detector, Tile, joint_logit
from hmr_ros.vision.pretrained import PROBE_PX, VERIFIER_PX

TALL, LOW = np.array([0, 0, 50, 150]), np.array([0, 0, 150, 50])


@cache
def laboratory():
    """The image, and the man's box in it."""
    (view,) = next(iter(Recording(demo_folder(), cameras=["cam04"])))
    image = view.image
    tile = Tile(image.size[0] / 2, image.size[1] / 2, max(image.size))
    found = Detector("cpu").verify(tile.cut(image, VERIFIER_PX), tile, image.size)
    return image.rgb(image.size), max(found, key=lambda own: own.score).box


def probed(rgb, taken=()):
    image = Image.packed(np.ascontiguousarray(rgb))
    tile = Tile(image.size[0] / 2, image.size[1] / 2, max(image.size))
    found = Detector("cpu").probe(tile.cut(image, PROBE_PX), tile, image.size, taken)
    return [own for own in found if own.score > FIRMEST_REFUSAL]


def test_it_finds_someone_who_lies_in_dim_light():
    rgb, box = laboratory()
    (found,) = probed(rgb.swapaxes(0, 1) // 4)
    assert overlap(found.box, box[[1, 0, 3, 2]]) > 0.5


def test_it_finds_nobody_in_the_room_alone():
    rgb, box = laboratory()
    assert not probed(rgb[: int(box[1])])


def test_it_does_not_find_a_known_person_again():
    rgb, box = laboratory()
    assert probed(rgb)
    assert not probed(rgb, [box])


@pytest.mark.parametrize(
    ("verifier", "probe", "box", "person"),
    [(-4, 5, LOW, True), (-4, 1, LOW, False), (3, -4, LOW, False), (3, -4, TALL, True), (1, -4, TALL, False)],
)
def test_each_verifier_is_believed_where_it_knows_best(verifier, probe, box, person):
    assert (joint_logit(verifier, probe, box) > 0) == person
