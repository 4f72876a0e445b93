import numpy as np

from hmr_ros.geometry.least_squares import Quadratic


def test_minimum_and_marginal_agree_with_a_direct_solve():
    rng = np.random.default_rng(0)
    residuals, jacobian = rng.normal(size=20), rng.normal(size=(20, 6))
    cost, expected = Quadratic.of(residuals, jacobian), np.linalg.lstsq(jacobian, -residuals, rcond=None)[0]
    assert np.allclose(cost.minimum(), expected)
    assert np.allclose(cost.marginal(slice(2, 4)).minimum(), expected[2:4])
    assert np.allclose(cost.after(expected).gradient, 0)
