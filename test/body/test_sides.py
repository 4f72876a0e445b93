import numpy as np

from hmr_ros.body.landmarks import MIRRORED
from hmr_ros.body.sides import is_swapped, unswapped
from support import scenes


def test_exchanged_sides_are_found_and_put_right_and_a_tie_is_left_alone():
    body = scenes.keypoints_of(scenes.walker(0))
    mirrored = body[MIRRORED[:21]]
    observed = np.array([body, mirrored, 0.49 * body + 0.51 * mirrored])
    swapped = is_swapped(observed, np.ones((3, 21)), body)
    assert swapped.tolist() == [False, True, False]
    assert np.array_equal(unswapped(observed, swapped)[1], body)
