import numpy as np

from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.temporal.chain import Chain


def test_the_chain_solves_the_whole_banded_problem():
    rng, size, frames, factors = np.random.default_rng(0), 3, 9, np.array([1, -2, 1])
    chain, rows, targets = Chain(size, frames), [], []
    for frame in range(frames):
        jacobian, residuals, now = rng.normal(size=(5, size)), rng.normal(size=5), rng.normal(size=size)
        chain.extend(Quadratic.of(residuals, jacobian), [(factors, now, 4 * np.eye(size))] * (frame >= 2))
        rows.append(np.kron(np.eye(frames)[frame], jacobian))
        targets.append(-residuals)
        if frame >= 2:
            rows.append(2 * np.kron(factors @ np.eye(frames)[frame - 2 : frame + 1], np.eye(size)))
            targets.append(-2 * now)
    assert np.allclose(chain.steps(frames).ravel(), np.linalg.lstsq(np.vstack(rows), np.hstack(targets), rcond=None)[0])
