import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from hmr_ros import HmrError
from hmr_ros.body import limits
from hmr_ros.body.files import load_body
from hmr_ros.body.fitting import Linearised, normalised_coordinates, residuals
from hmr_ros.body.landmarks import sampled_points
from hmr_ros.body.points import Points
from hmr_ros.body.pose import STEP, Pose
from hmr_ros.body.prior import pose_mixture, prior_cost
from hmr_ros.body.skeleton import JOINT
from hmr_ros.data.assets import OPEN_BODY
from hmr_ros.data.measurements import Measurements
from support import scenes, smpl

POSES = Pose.at_rest().plus(np.random.default_rng(0).normal(0, 0.5, (3, STEP)))
# SMPL's neutral skeleton, as its users publish it.
SMPL_JOINTS = {
    "pelvis": (-0.002, -0.223, 0.028),
    "left_knee": (0.102, -0.690, 0.017),
    "left_ankle": (0.088, -1.088, -0.027),
    "neck": (0, 0.288, -0.015),
    "left_shoulder": (0.172, 0.226, -0.015),
    "left_elbow": (0.432, 0.213, -0.042),
}


@pytest.fixture(scope="module")
def official(tmp_path_factory):
    folder, arrays = tmp_path_factory.mktemp("smpl"), smpl.official_arrays()
    smpl.write_pickle(folder / "SMPL_MALE.pkl", arrays)
    np.savez(folder / "SMPL_MALE.npz", **arrays)
    return folder, arrays


@pytest.mark.parametrize("name", [None, "SMPL_MALE.pkl", "SMPL_MALE.npz"])
def test_joints_and_mesh_agree_with_smplx(official, name):
    model = load_body(name and official[0] / name)
    parameters = dict(zip(("global_orient", "body_pose", "transl"), model.to_smpl(POSES), strict=True))
    joints, vertices = smpl.smplx_output(
        official[1] if name else np.load(OPEN_BODY), parameters | {"betas": POSES.betas}
    )
    assert np.abs(model.posed(POSES).joints - joints).max() < 1e-5
    assert np.abs(model.vertices(POSES) - vertices).max() < 1e-5


def old_coordinates(dense):
    """As SciPy pickled it before 1.13."""
    matrix, old = sparse.coo_matrix(dense), sparse.coo_matrix.__new__(sparse.coo_matrix)
    vars(old).update(row=matrix.row, col=matrix.col, data=matrix.data, _shape=tuple(np.array(dense.shape)))
    return old


@pytest.mark.parametrize(
    "saved",
    [
        {"matrix": sparse.csr_matrix},
        {"matrix": sparse.coo_matrix, "protocol": 3},
        {"matrix": old_coordinates},
        {"matrix": sparse.csr_array, "protocol": 5},
        {"cut": True},
    ],
    ids=["csr", "coo", "old coo", "csr array", "cut betas"],
)
def test_a_converted_pickle_gives_the_same_body(official, tmp_path, saved):
    smpl.write_pickle(path := tmp_path / "body.pkl", official[1], **saved)
    found, expected = load_body(path), load_body(official[0] / "SMPL_MALE.npz")
    assert np.allclose(found.vertices(POSES), expected.vertices(POSES), atol=1e-6)
    assert np.allclose(found.posed(POSES).joints, expected.posed(POSES).joints, atol=1e-6)


def test_a_vast_sparse_matrix_is_refused(official, tmp_path):
    smpl.write_pickle(path := tmp_path / "body.pkl", official[1], lambda _: sparse.coo_matrix((24, 10**9)))
    with pytest.raises(HmrError, match="sparse matrix of 24 x 1000000000"):
        load_body(path)


def test_points_are_their_blend_of_the_mesh_with_pose_blend_shapes(official):
    model = load_body(official[0] / "SMPL_MALE.npz")
    regressor = official[1]["J_regressor"]
    found = Points.blending(model, regressor).positions(model.posed(POSES))
    assert np.abs(found - regressor @ model.vertices(POSES)).max() < 1e-5


def test_anchors_mean_the_same_on_another_mesh_and_skeleton(model, official):
    other, rest = load_body(official[0] / "SMPL_MALE.npz"), Pose.at_rest()
    ours, theirs = (sampled_points(body).positions(body.posed(rest)) for body in (model, other))
    assert np.linalg.norm(theirs / 1.02 - ours, axis=1).max() < 0.01


def test_the_open_body_rests_as_smpl_does(model):
    for name, place in SMPL_JOINTS.items():
        assert np.linalg.norm(model.rest_joints(np.zeros(10))[JOINT[name]] - place) < 0.06, name


def test_keypoints_lie_where_the_open_bodys_regressor_puts_them(model):
    pose = scenes.walker(0)
    expected = np.load(OPEN_BODY)["keypoint_regressor"][:17] @ model.vertices(pose)
    assert np.linalg.norm(scenes.keypoints_of(pose)[:17] - expected, axis=1).max() < 0.02


@pytest.mark.parametrize("make", [sampled_points, Points.joints])
def test_jacobians_agree_with_finite_differences(model, make):
    points, steps = make(model), 1e-6 * np.eye(STEP)
    ahead, behind = (points.positions(model.posed(POSES[0].plus(sign * steps))) for sign in (1, -1))
    assert np.allclose(
        points.linearised(model.posed(POSES[0]))[1], np.moveaxis(ahead - behind, 0, -1) / 2e-6, atol=1e-6
    )


def test_the_jacobian_of_sightings_agrees_with_finite_differences(model):
    points, pose, rng = sampled_points(model), scenes.walker(0), np.random.default_rng(0)
    T = np.array([camera.T_camera_world for camera in scenes.RIG])
    coordinates = normalised_coordinates(T, points.positions(model.posed(pose)), pose.position)[0]
    measurements, step = (
        Measurements(T, coordinates, rng.normal(size=(*coordinates.shape, 3))),
        rng.normal(0, 1e-6, STEP),
    )
    moved, _ = residuals(Linearised.at(points, pose.plus(step)), measurements)
    assert np.allclose(moved, residuals(Linearised.at(points, pose), measurements)[1] @ step, atol=1e-9)


def test_the_priors_push_a_backward_knee_forward():
    angles, knee = scenes.walker(0).angles, 3 * (JOINT["left_knee"] - 1)

    def pull_of_the_limits():
        return (
            prior_cost(replace(scenes.walker(0), angles=angles)).gradient[6:69] - pose_mixture().cost(angles).gradient
        )

    assert not pull_of_the_limits().any()
    angles[knee] = -0.6
    assert pull_of_the_limits()[knee] < 0
    assert pose_mixture().cost(angles).gradient[knee] < 0
    assert np.allclose(limits.mirrored(limits.mirrored(angles)), angles)


def test_a_pickle_cannot_run_code(tmp_path):
    class Writes:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "body.pkl").write_bytes(pickle.dumps({"v_template": Writes()}, 2))
    with pytest.raises(HmrError, match="asks to run"):
        load_body(tmp_path / "body.pkl")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [b"", b"PK not an archive", pickle.dumps([1, 2]), pickle.dumps({"f": 1})])
@pytest.mark.parametrize("suffix", [".pkl", ".npz"])
def test_a_file_that_is_no_body_says_what_was_expected(tmp_path, content, suffix):
    (path := tmp_path / f"body{suffix}").write_bytes(content)
    with pytest.raises(HmrError, match="Expected an SMPL model"):
        load_body(path)
