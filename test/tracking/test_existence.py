import numpy as np

from hmr_ros import Settings
from hmr_ros.tracking.config import TrackingConfig
from hmr_ros.tracking.existence import Existence
from hmr_ros.vision.boxes import Detection
from support.scenes import RIG

CONFIG = TrackingConfig.of(Settings())


def probability(*confidences, **known):
    existence = Existence(**known)
    for confidence in confidences:
        existence.add_fit(confidence, 1, CONFIG)
    return existence.probability(CONFIG)


def test_the_verifier_cannot_refuse_a_mesh_that_moves_and_fits_well():
    assert probability(0.95, verdict=-4, novel=True) > 0.5
    assert probability(0.95, 0.8, verdict=-4, novel=True) > 0.5
    assert probability(0.95, verdict=-4) < 0.5
    assert probability(0.6, verdict=-4, novel=True) < 0.5


def test_a_picture_that_two_other_cameras_deny_is_no_person_however_clear_it_is():
    assert probability(0.999, verdict=4, empty_views=2) < 0.5


def test_a_box_that_two_cameras_had_is_no_picture_when_only_one_has_it():
    existence, boxes = (
        Existence(empty_views=3),
        [Detection(own, 0, np.array([99, 99, 199, 399]), 4, False) for own in RIG],
    )
    for detections in (boxes[:2], boxes[:1]):
        existence.add_detections(detections)
        existence.add_no_mesh(detections, CONFIG)
    assert existence.probability(CONFIG) > 0.5
