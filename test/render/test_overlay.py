import numpy as np

from hmr_ros import Frame
from hmr_ros.render.overlay import Overlay
from support import scenes
from support.bodies import body_at


def test_a_coarse_body_is_drawn_grey_and_a_fitted_one_in_colour(model):
    (view,) = scenes.views_of([np.zeros((480, 640, 3), np.uint8)], 0, scenes.RIG[:1])
    fitted, coarse = (
        Overlay(model).draw(view, Frame(0, (body_at(scenes.walker(0), coarse=own),))) for own in (False, True)
    )
    assert coarse[200:].any()
    assert np.ptp(coarse, axis=-1).max() == 0 < np.ptp(fitted, axis=-1).max()
