import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from hmr_ros.tracking.association import assign


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_assignment_costs_as_little_as_scipys_with_ties_and_forbidden_pairs(dtype):
    rng = np.random.default_rng(0)
    for _ in range(200):
        costs = rng.choice([*np.arange(-0.2, 1.6, 0.1), np.inf, np.nan], rng.integers(0, 8, 2)).astype(dtype)
        pairs, gains = assign(costs), np.fmin(costs, 1) - 1
        assert all(len(set(own)) == len(pairs) for own in zip(*pairs, strict=True))
        assert sum(costs[pair] - 1 for pair in pairs) == pytest.approx(gains[linear_sum_assignment(gains)].sum())
