import numpy as np

from hmr_ros.temporal.banded import BandedSolver


def test_the_chain_solves_the_whole_banded_problem():
    rng, size, frames, factors = np.random.default_rng(0), 3, 9, np.array([1, -2, 1])
    chain, rows, targets = BandedSolver(size, 2, frames), [], []
    for frame in range(frames):
        jacobian, residuals, now = rng.normal(size=(5, size)), rng.normal(size=5), rng.normal(size=size)
        shared = rng.normal(size=5)  # How the residuals change with a parameter that is set last, to 0.7.
        ties = [(factors, now, 4 * np.eye(size))] * (frame >= 2)
        chain.extend(jacobian.T @ jacobian, jacobian.T @ np.c_[residuals, shared], ties)
        rows.append(np.kron(np.eye(frames)[frame], jacobian))
        targets.append(-residuals - 0.7 * shared)
        if frame >= 2:
            rows.append(2 * np.kron(factors @ np.eye(frames)[frame - 2 : frame + 1], np.eye(size)))
            targets.append(-2 * now)
    assert np.allclose(
        (chain.steps(frames) @ [1, 0.7]).ravel(), np.linalg.lstsq(np.vstack(rows), np.hstack(targets), rcond=None)[0]
    )
