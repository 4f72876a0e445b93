import numpy as np
import pytest

from hmr_ros.body.volumes import FLESH_M, LARGEST_MARGIN_M, capsules, shell
from support import scenes
from support.bodies import body_at


def test_the_shell_reaches_along_the_ray_and_not_across_it():
    ray = np.array([0.6, 0.8, 0])
    covariance = np.tile(0.4**2 * np.outer(ray, ray) + 1e-4 * np.eye(3), (24, 1, 1))
    body = body_at(scenes.walker(0), covariance=covariance, coarse=True)
    along, across = (np.ptp(shell(body) @ axis) - np.ptp(body.joints @ axis) for axis in (ray, [0.8, -0.6, 0]))
    assert along == pytest.approx(2 * (2.8 * 0.4 + FLESH_M), rel=0.03)
    assert across < 0.3


def test_someone_who_is_long_lost_does_not_fill_the_building(model):
    body = body_at(scenes.walker(0), 5, predicted=True)
    assert LARGEST_MARGIN_M < np.linalg.norm(shell(body) - body.joints[0], axis=1).max() < LARGEST_MARGIN_M + 1.2
    radii = capsules(model, body)[1]
    assert LARGEST_MARGIN_M < radii.min() < radii.max() < LARGEST_MARGIN_M + 0.3
