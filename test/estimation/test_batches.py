import numpy as np

from hmr_ros.body.landmarks import sampled_points
from hmr_ros.estimation.interface import Observed
from hmr_ros.estimation.paff_estimator import PaffEstimator
from hmr_ros.frontend.crop_encoder import CropEncoder, cut_out
from hmr_ros.paff.model import Paff
from hmr_ros.paff.weights import Weights
from hmr_ros.vision.crops import Crops
from hmr_ros.vision.pretrained import pretrained_sessions
from support import scenes


def observed(model, number, count):
    points = sampled_points(model).positions(model.posed(scenes.walker(number)))
    crops = Crops.aimed(np.array([camera.centre for camera in scenes.RIG[:count]]), points)
    views = scenes.views_of(scenes.walk_images()[number], 0)[:count]
    return CropEncoder(pretrained_sessions("cpu")[0]).encode(cut_out(views, crops))


def test_padding_and_the_other_people_of_a_batch_change_nobody(model):
    people = [Observed(observed(model, number, count)) for number, count in ((0, 1), (3, 4), (6, 2), (9, 3))]
    estimator = PaffEstimator(Paff(model, Weights.load()), calibrated=True)
    for person, together in zip(people, estimator.estimate(people, 0), strict=True):
        (alone,) = estimator.estimate([person], 0)
        assert len(together.cameras) == len(person.observations)
        assert np.allclose(together.points, alone.points, atol=1e-4)
        assert np.isclose(together.confidence, alone.confidence, atol=1e-4)


def test_a_view_that_shows_the_person_elsewhere_is_left_out(model):
    *sound, _ = observed(model, 0, 4)
    far = scenes.pose_at(1, (0.7, 0.5), 2)
    points = sampled_points(model).positions(model.posed(far))
    cutouts = cut_out(scenes.views({0: far}, 0)[3:], Crops.aimed(scenes.RIG[3].centre[None], points))
    wrong = CropEncoder(pretrained_sessions("cpu")[0]).encode(cutouts)
    (estimate,) = PaffEstimator(Paff(model, Weights.load()), True).estimate([Observed([*sound, *wrong])], 0)
    assert estimate.cameras == tuple("abc")
    assert scenes.error_of(model.posed(estimate.pose).joints, scenes.walker(0)) < 0.04
