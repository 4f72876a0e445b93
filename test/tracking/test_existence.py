from hmr_ros import Settings
from hmr_ros.tracking.config import TrackingConfig
from hmr_ros.tracking.existence import Existence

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
