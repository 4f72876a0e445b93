from dataclasses import replace

import numpy as np

from hmr_ros import Frame, Pipeline, Settings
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


def test_a_coarse_body_is_drawn_without_a_calibration(model):
    camera = scenes.camera("low", (0, -2.2, 0.3), at=(0, 0, -0.4), focal=600)
    (view,) = scenes.views({0: scenes.pose_at(0)}, 0, [camera])
    frame = Pipeline(Settings(no_calibration=True)).step([view])
    assert [body.coarse for body in frame.bodies] == [True]
    assert (Overlay(model).draw(view, frame) != Overlay(model).draw(view, replace(frame, bodies=()))).mean() > 0.01
