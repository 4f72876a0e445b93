import numpy as np

from hmr_ros import Pipeline, Settings
from support import scenes
from support.keypoints import detected


def ids_of(frame, poses):
    """Of the bodies at these poses."""
    return [body.id for pose in poses for body in frame.bodies if scenes.error_of(body.joints, pose) < 0.06]


def test_people_keep_their_ids_as_they_pass_each_other():
    pipeline, rng, seen = Pipeline(), np.random.default_rng(0), set()
    for step in range(40):
        x = 0.04 * step - 0.8
        poses = [scenes.pose_at(step / 30, (x, -0.22), 1.5), scenes.pose_at(step / 30, (-x, 0.22), -1.5)]
        seen.add(tuple(ids_of(pipeline.step(detected(poses, step / 30, rng)), poses)))
    assert seen in ({("p1", "p2")}, {("p2", "p1")})


def test_a_hidden_person_is_marked_as_predicted_then_dropped_then_known_again():
    pipeline, rng, pose = Pipeline(Settings(hold_s=0.4)), np.random.default_rng(0), scenes.walker(0)
    frames = [pipeline.step(detected([pose] * (not 5 <= step < 35), step / 10, rng)) for step in range(37)]
    seen, predicted = frames[4].bodies[0], frames[7].bodies[0]
    assert (seen.predicted, predicted.predicted) == (False, True)
    assert np.trace(predicted.covariance[0]) > 10 * np.trace(seen.covariance[0])
    assert not any(frame.bodies for frame in frames[10:35])
    assert ids_of(frames[35], [pose]) == [seen.id]


def test_past_the_limit_on_people_the_frame_says_so():
    poses = [scenes.pose_at(0, (x, x / 2)) for x in (-0.8, 0, 0.8)]
    frame = Pipeline(Settings(people=2)).step(detected(poses, 0, np.random.default_rng(0)))
    assert (len(frame.bodies), frame.crowded) == (2, True)


def test_a_camera_that_swaps_left_and_right_does_no_harm():
    views = detected([scenes.walker(0)], 0, np.random.default_rng(0))
    views[1].people[:, 1:] = views[1].people[:, 1:].reshape(1, 10, 2, 3)[:, :, ::-1].reshape(1, 20, 3)
    assert scenes.error_of(Pipeline().step(views).bodies[0].joints, scenes.walker(0)) < 0.03
