import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from hmr_ros import HmrError, Image, Pipeline, Settings
from hmr_ros.body.skeleton import JOINT
from hmr_ros.geometry.rotations import exp, unit
from hmr_ros.geometry.transforms import apply, rigid
from hmr_ros.training.metrics import distances, procrustes
from support import scenes, smpl
from support.footage import turned
from support.scenes import RATE, RIG, error_of, views, views_of, walk_images, walker

EXACT_M = 0.04
WEIGHTS_1 = Path(__file__).parents[1] / "fixtures" / "weights_1"


def run(images, rig=RIG, **settings):
    frames = [views_of(frame, number / RATE, rig) for number, frame in enumerate(images)]
    return list(Pipeline(Settings(**{"temporal": "off"} | settings)).run(frames))


@pytest.fixture(scope="module")
def walked():
    return run(walk_images())


def test_a_person_is_found_in_the_first_frame_and_followed(walked):
    for number, frame in enumerate(walked):
        (body,) = frame.bodies
        assert (body.id, body.predicted) == ("p1", False)
        assert error_of(body.joints, walker(number)) < EXACT_M
    assert walked[-1].bodies[0].cameras == ("a", "b", "c", "d")


def test_stamps_since_1970_give_the_bodies_that_stamps_since_zero_give(walked):
    frames = [views_of(frame, 1.7e9 + number / RATE) for number, frame in enumerate(walk_images())]
    last = list(Pipeline(Settings(temporal="off")).run(frames))[-1]
    assert np.array_equal(last.bodies[0].joints, walked[-1].bodies[0].joints)


def test_views_that_were_taken_earlier_do_not_hold_the_body_back():
    pipeline, early, speed = Pipeline(Settings(temporal="off")), [0, 0.025, 0.025, 0.025], 1.5

    def runner(seconds):
        return scenes.pose_at(0, (speed * (seconds - 0.2), 0), 0.4)

    for now in np.arange(12) / RATE:
        moments = zip(RIG, now - np.array(early), strict=True)
        (body,) = pipeline.step([views({0: runner(then)}, then, [camera])[0] for camera, then in moments]).bodies
    behind = (scenes.joints_of(runner(now)) - body.joints)[:, 0].mean()
    assert abs(behind) < speed * max(early) / 2


def test_the_same_input_gives_the_same_output(walked):
    assert np.array_equal(run(walk_images()[:4])[-1].bodies[0].joints, walked[3].bodies[0].joints)


def test_run_looks_ahead_and_still_gives_what_step_gives(walked):
    pipeline = Pipeline(Settings(temporal="off"))
    stepped = [pipeline.step(views_of(images, n / RATE)) for n, images in enumerate(walk_images())]
    assert np.array_equal(stepped[-1].bodies[0].joints, walked[-1].bodies[0].joints)


def test_the_order_of_the_cameras_and_the_world_frame_change_nothing(walked):
    T = rigid(exp(np.array([1.1, -0.4, 2.0])), np.array([30, -12, 4]))
    frames = run([images[::-1] for images in walk_images()], [scenes.moved(camera, T) for camera in RIG[::-1]])
    for frame, expected in zip(frames, walked, strict=True):
        assert distances(frame.bodies[0].joints, apply(T, expected.bodies[0].joints)).max() < 2e-3


def test_one_camera_gives_a_metric_body_that_is_unsure_along_the_ray(walked):
    (body,) = run([images[:1] for images in walk_images()[:3]], RIG[:1])[-1].bodies
    variances, axes = np.linalg.eigh(body.covariance[0])
    assert abs(axes[:, -1] @ unit(body.joints[0] - RIG[0].centre)) > 0.98
    assert variances[-1] > 10 * max(variances[-2], np.linalg.eigvalsh(walked[2].bodies[0].covariance[0])[-1])
    assert np.linalg.norm(body.joints[0] - walker(2).position) < min(0.4, 3 * np.sqrt(variances[-1]))


def test_the_covariance_grows_for_parallel_views_and_for_hidden_legs():
    def sigma(rig, joint, cover=False):
        images = [scenes.photograph(camera, {0: walker(0)}) for camera in rig]
        for image in images * cover:
            image[270:] = 90
        return np.sqrt(np.linalg.eigvalsh(run([images], rig)[0].bodies[0].covariance[JOINT[joint]])[-1])

    apart, together = ([RIG[0], scenes.camera("e", centre)] for centre in ((3, -1, 1.5), (0.7, -3.2, 1.5)))
    assert sigma(together, "pelvis") > 2 * sigma(apart, "pelvis")
    assert sigma(apart, "left_ankle", cover=True) > 2 * sigma(apart, "left_ankle")


def test_without_calibration_the_body_is_in_the_first_cameras_frame():
    unplaced = [camera.at_origin for camera in RIG[:3]]
    frame = run([images[:3] for images in walk_images()[:4]], unplaced, no_calibration=True)[-1]
    (body,), truth = frame.bodies, apply(RIG[0].T_camera_world, scenes.joints_of(walker(3)))
    assert (frame.calibrated, body.cameras) == (False, ("a", "b", "c"))
    assert distances(procrustes(body.joints, truth), truth).mean() < EXACT_M
    assert distances(body.joints, truth).mean() < 0.4


def test_the_users_smpl_serves_with_the_same_weights(tmp_path, walked):
    smpl.write_pickle(tmp_path / "SMPL.pkl", smpl.official_arrays())
    (body,) = run(walk_images()[:2], body_model=tmp_path / "SMPL.pkl")[-1].bodies
    assert distances(body.keypoints, walked[1].bodies[0].keypoints).mean() < 0.015


def test_someone_who_vanishes_is_not_reported_as_seen_from_older_encodings():
    frames = run(walk_images()[:5] + [[scenes.photograph(camera, {}) for camera in RIG]] * 2, views=1)
    assert [frame.bodies[0].predicted for frame in frames[4:]] == [False, True, True]


def test_an_empty_room_gives_nobody_and_a_newcomer_is_found_and_dropped():
    pipeline, empty = Pipeline(Settings(hold_s=0.45)), [scenes.photograph(camera, {}) for camera in RIG]
    images = [empty] * 2 + walk_images()[:6] + [empty] * 10
    frames = [pipeline.step(views_of(frame, number / 10)) for number, frame in enumerate(images)]
    states = "".join("-" if not frame.bodies else "p" if frame.bodies[0].predicted else "s" for frame in frames)
    assert states[:2] + states[6:] == "--sspppp------"
    assert not any(frame.blind for frame in frames)


def test_a_bystander_who_walks_in_front_gets_an_id_of_their_own():
    pipeline, rig = Pipeline(), RIG[:3]
    for step in range(14):
        people = {0: scenes.pose_at(step / 10)} | (
            {1: scenes.pose_at(step / 10, (0.14 * step - 1.1, -0.7), 1.5)} if step else {}
        )
        bodies = {body.id: body for body in pipeline.step(views(people, step / 10, rig)).bodies}
        assert error_of(bodies["p1"].joints, people[0]) < 0.08
        if step > 5:
            assert sorted(bodies) == ["p1", "p2"]
            assert error_of(bodies["p2"].joints, people[1]) < 0.1


def test_a_newcomer_is_found_within_half_a_second_at_full_rate():
    pipeline, there = Pipeline(), {0: walker(9)}
    for step in range(17):
        newcomer = {1: scenes.pose_at(step / RATE, (0.03 * step - 1.2, 0.9), 1.5)} if step > 1 else {}
        frame = pipeline.step(views(there | newcomer, step / RATE, RIG[:2]))
    assert len(frame.bodies) == 2


def test_a_person_hidden_from_half_the_cameras_is_seen_in_every_frame():
    empty = [scenes.photograph(camera, {}) for camera in RIG[2:]]
    frames = run([images[:2] + empty for images in walk_images()])
    assert [body.cameras for frame in frames for body in frame.bodies] == [("a", "b")] * len(frames)


def test_a_black_and_a_frozen_camera_are_set_aside():
    frames = run([[a, b, walk_images()[min(n, 5)][2], 0 * d] for n, (a, b, _, d) in enumerate(walk_images())])
    assert [report.fault for report in frames[-1].cameras] == ["", "", "frozen", "black"]
    assert [(body.id, body.cameras) for body in frames[-1].bodies] == [("p1", ("a", "b"))]
    assert run([[0 * image for image in walk_images()[0]]])[0].blind


def test_each_views_own_time_is_allowed_for():
    def pose(seconds):
        return scenes.pose_at(0, (1.5 * seconds - 0.6, 0), 1.5)

    pipeline = Pipeline(Settings(temporal="off"))
    for now in np.arange(8) / 10:
        frame = pipeline.step(
            [views({0: pose(now - lag)}, now - lag, [c])[0] for c, lag in zip(RIG, (0.07, 0, 0.07), strict=False)]
        )
    assert error_of(frame.bodies[0].joints, pose(now)) < EXACT_M


def test_time_that_jumps_back_starts_afresh_as_stills_do():
    pipeline = Pipeline()
    jumped = [pipeline.step(views_of(walk_images()[number], stamp)) for number, stamp in ((9, 5.0), (0, 1.0))][-1]
    still = run([walk_images()[9], walk_images()[0]], stills=True)[-1]
    assert jumped.shot == still.shot == 1
    assert np.allclose(jumped.bodies[0].joints, still.bodies[0].joints, atol=0.01)


def test_views_that_do_not_fit_are_refused():
    pipeline, (view, *_) = Pipeline(), views_of(walk_images()[0], 0)
    for wrong in (
        [],
        [view, view],
        [replace(view, stamp=np.nan)],
        [replace(view, image=Image.packed(walk_images()[0][1]))],
    ):
        with pytest.raises(HmrError):
            pipeline.step(wrong)


def test_inference_imports_neither_torch_nor_ros(walk):
    code = (
        "import sys, hmr_ros\n"
        f"assert next(hmr_ros.Pipeline().run(hmr_ros.Recording({str(walk)!r}))).bodies\n"
        "assert not {'torch', 'rclpy', 'onnx', 'scipy'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("degrees", [3.5, 15])
def test_a_bumped_camera_is_set_aside_until_it_is_put_back(degrees):
    pipeline, there_and_back = Pipeline(Settings(temporal="off")), walk_images() + walk_images()[::-1]
    bumped = [RIG[0], turned(RIG[1], degrees), *RIG[2:]]
    frames = [pipeline.step(views_of(images, n / 5, bumped)) for n, images in enumerate(there_and_back[:14])]
    assert [bool(report.fault) for report in frames[-1].cameras] == [False, True, False, False]
    assert [body.cameras for body in pipeline.step(views_of(there_and_back[14], 3.3, bumped)).bodies] == [tuple("acd")]
    assert not any(report.fault for report in pipeline.step(views_of(there_and_back[15], 3.5)).cameras)


def test_a_frame_in_which_only_a_faulty_cameras_stamp_advances_is_survived():
    pipeline = Pipeline(Settings(temporal="off"))
    for number in range(3):
        pipeline.step(views_of(walk_images()[number], number / RATE))
    sound = views_of(walk_images()[2], 2 / RATE)[:3]
    (body,) = pipeline.step([*sound, *views_of([0 * walk_images()[2][3]], 3 / RATE, RIG[3:])]).bodies
    assert error_of(body.joints, walker(2)) < EXACT_M
    assert body.measured <= 2 / RATE


def test_weights_of_the_first_release_give_the_same_bodies():
    people = {0: walker(0), 1: scenes.pose_at(0, (-0.9, 0.8), 1.0)}
    frames = [views(people, 0), views(people, 0.2)[:3]]
    old, new = (list(Pipeline(Settings(weights=own)).run(frames))[-1].bodies for own in (WEIGHTS_1, None))
    assert len(old) == len(new) == 2
    assert max(distances(a.joints, b.joints).max() for a, b in zip(old, new, strict=True)) < 0.005
