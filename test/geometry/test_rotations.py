import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from hmr_ros.geometry import rotations as r

vectors = st.lists(st.floats(-3.2, 3.2), min_size=3, max_size=3).map(np.array)


@given(vectors)
@example(np.zeros(3))
@example(np.array([np.pi, 0, 0]))
@example(np.array([0, 1e-9, 0]))
def test_conversions_agree_with_scipy_and_come_back(vector):
    matrix = r.exp(vector)
    assert np.allclose(matrix, Rotation.from_rotvec(vector).as_matrix(), atol=1e-9)
    assert np.allclose(r.exp(r.log(matrix)), matrix, atol=1e-9)
    assert np.allclose(Rotation.from_quat(r.to_quaternion(matrix)).as_matrix(), matrix, atol=1e-9)
    assert np.allclose(r.from_quaternion(r.to_quaternion(matrix)), matrix, atol=1e-9)


@given(vectors)
@example(np.array([0.3, np.pi / 2, 1]))
@example(np.array([0.3, -np.pi / 2, 1]))
def test_euler_angles_give_the_rotation_back_even_in_gimbal_lock(angles):
    matrix = Rotation.from_euler("ZXY", angles).as_matrix()
    assert np.allclose(Rotation.from_euler("ZXY", r.to_euler_zxy(matrix)).as_matrix(), matrix, atol=1e-9)


@given(vectors, vectors)
@example(np.zeros(3), np.ones(3))
def test_the_left_jacobian_is_the_derivative(vector, direction):
    step = 1e-6 * direction
    assert np.allclose(r.exp(vector + step), r.exp(r.left_jacobian(vector) @ step) @ r.exp(vector), atol=1e-9)


def test_the_nearest_rotation_is_never_a_mirror():
    assert np.allclose(np.linalg.det(r.nearest_rotation(np.random.default_rng(0).normal(size=(50, 3, 3)))), 1)
