"""Never nobody when somebody is there, and never somebody who is not."""

from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np
import pytest

from hmr_ros import Image, Pipeline, Recording, Settings, View
from hmr_ros.geometry.cameras import Camera, Lens
from hmr_ros.geometry.rotations import exp
from hmr_ros.recordings.demo import demo_folder
from hmr_ros.tracking.track import State
from hmr_ros.vision.boxes import overlap
from hmr_ros.vision.detector import Detector, Tile
from hmr_ros.vision.pretrained import VERIFIER_PX
from support import scenes
from support.scenes import RATE, RIG, error_of, photograph, pose_at, views, views_of, walk_images, walker

EMPTY = [photograph(camera, {}) for camera in RIG]


def pipeline(**settings):
    return Pipeline(Settings(temporal="off", **settings))


@cache
def real_image():
    """A man who stands in a laboratory, from the demo."""
    (view,) = next(iter(Recording(demo_folder(), cameras=["cam04"])))
    return view.image.rgb(view.image.size).copy(), view.camera


def one_camera(image, **settings):
    size = image.shape[1::-1]
    camera, own = Camera("a", Lens.pinhole(size, 1600), np.eye(4)), pipeline(no_calibration=True, **settings)
    return [own.step([View(camera, Image.packed(np.ascontiguousarray(image)), n / RATE)]) for n in range(10)], camera


def the_mans_keypoints():
    image, camera = real_image()
    (body,) = pipeline().step([View(camera, Image.packed(image), 0)]).bodies
    return camera.project(body.keypoints)


def test_legs_alone_are_somebody():
    hips = int(the_mans_keypoints()[11:13, 1].max())
    frames, camera = one_camera(real_image()[0][hips + 30 :])
    assert all(len(frame.bodies) == 1 for frame in frames)
    ankles, nose = camera.project(frames[-1].bodies[0].keypoints[[15, 0]])
    assert nose[1] < 0 < ankles[1]


@pytest.mark.parametrize("turns", [1, 3])
def test_someone_who_lies_down_is_somebody(turns):
    frames, _ = one_camera(np.rot90(real_image()[0], turns))
    assert [len(frame.bodies) for frame in frames] == [1] * 10


def test_a_coarse_body_says_so_and_its_covariance_covers_the_person():
    camera = scenes.camera("low", (0, -2.2, 0.3), at=(0, 0, -0.4), focal=600)
    (body,) = pipeline().step(views({0: pose_at(0)}, 0, [camera])).bodies
    misses = body.joints - scenes.joints_of(pose_at(0))
    assert (body.coarse, body.predicted, body.seen.any()) == (True, False, False)
    assert np.einsum("ni,nij,nj->n", misses, np.linalg.inv(body.covariance), misses).max() < 3**2


@pytest.mark.parametrize("meanwhile", [[0 * image for image in EMPTY], EMPTY], ids=["dark", "covered"])
def test_someone_who_is_hidden_for_a_second_returns_at_once_under_their_id(meanwhile):
    own, images = pipeline(), [*walk_images()[:3], *[meanwhile] * 10, *walk_images()[3:8]]
    frames = [own.step(views_of(frame, n / 10)) for n, frame in enumerate(images)]
    assert all(frame.blind or frame.bodies[0].predicted for frame in frames[3:13])
    assert [(body.id, body.predicted) for frame in frames[15:] for body in frame.bodies] == [("p1", False)] * 3


def test_someone_who_walks_out_of_view_is_gone_within_a_second():
    own = pipeline()
    places = np.arange(0.9, 4.4, 0.12)
    frames = [own.step(views({0: pose_at(n / 10, (x, 0), 1.5)}, n / 10, RIG[:1])) for n, x in enumerate(places)]
    left = max(n for n, x in enumerate(places) if RIG[0].sees(scenes.joints_of(pose_at(n / 10, (x, 0), 1.5))).any())
    assert frames[0].bodies
    assert left + 10 < len(frames)
    assert not any(frame.bodies for frame in frames[left + 10 :])


@pytest.mark.parametrize("first", range(4))
def test_whichever_camera_starts_first_there_is_one_body_by_the_second_full_frame(first):
    own = pipeline()
    own.step([views_of(walk_images()[0], 0)[first]])
    frames = [own.step(views_of(walk_images()[n], n / RATE)) for n in range(1, 6)]
    for number, frame in enumerate(frames[1:], 2):
        (body,) = frame.bodies
        assert body.id == "p1"
        assert error_of(body.joints, walker(number)) < 0.05


@pytest.mark.parametrize("frame_of_one", [0, 1])
def test_a_still_person_gets_all_the_views_back_after_a_frame_with_one(frame_of_one):
    own = pipeline()
    for number in range(4):
        frame = own.step(views_of(walk_images()[0], number / RATE)[: 1 if number == frame_of_one else 4])
    assert [body.cameras for body in frame.bodies] == [tuple("abcd")]


def test_a_bystander_whom_two_cameras_see_has_no_copy_in_the_air():
    frames = list(pipeline().run(islice(Recording(demo_folder()), 12)))
    assert [len(frame.bodies) for frame in frames[2:]] == [2] * 10
    assert max(abs(body.joints[:, 2].min()) for frame in frames for body in frame.bodies) < 0.3


def test_far_cameras_search_along_the_ray_of_a_nearer_one():
    far = [
        scenes.camera(name, centre, (1920, 1080), 1000, at=(1, 0, 0))
        for name, centre in (("far", (17, 2, 3)), ("farther", (-12, 13, 3)))
    ]
    own, rig = pipeline(), [RIG[0], *far]
    for number in range(10):
        frame = own.step(views({0: walker(number)}, number / RATE, rig))
    (body,) = frame.bodies
    assert len(body.cameras) == 3
    assert error_of(body.joints, walker(9)) < 0.08


def test_a_picture_on_a_wall_is_no_person():
    own, images = pipeline(), [walk_images()[0][0], *EMPTY[1:]]
    assert not any(own.step(views_of(images, n / 10)).bodies for n in range(8))


def test_someone_whom_furniture_hides_from_all_but_one_camera_stays():
    own = pipeline(hold_s=0.2)
    images = [frame if n < 2 else [frame[0], *EMPTY[1:]] for n, frame in enumerate(walk_images())]
    frames = [own.step(views_of(frame, n / 10)) for n, frame in enumerate(images)]
    assert [(body.id, body.predicted) for frame in frames for body in frame.bodies] == [("p1", False)] * 10
    assert frames[-1].bodies[0].confidence > 0.9


def test_someone_in_other_clothes_does_not_take_the_id_of_one_who_was_there():
    own = pipeline()
    for number, people in enumerate([{0: walker(0)}] * 2 + [{}] * 8 + [{2: walker(0)}] * 4):
        frame = own.step(views(people, number / 10))
    assert [(body.id, body.predicted) for body in frame.bodies] == [("p2", False)]


def test_a_still_persons_pose_shows_its_age_and_is_soon_measured_again():
    own = pipeline()
    frames = [own.step(views_of(walk_images()[0], n / RATE)) for n in range(30)]
    ages = [frame.stamp - frame.bodies[0].measured for frame in frames]
    assert 0.1 < max(ages) < 0.5
    assert max(error_of(frame.bodies[0].joints, walker(0)) for frame in frames) < 0.04


def test_a_body_that_faces_the_wrong_way_in_one_camera_turns_round_within_a_second():
    own, sound = pipeline(), pipeline()
    for each in (own, sound):
        each.step(views({0: walker(0)}, 0, RIG[1:2]))
    (track,) = own.fusion.tracks.in_state(State.FITTED)
    pose = track.estimate.pose
    track.estimate = replace(track.estimate, pose=replace(pose, rotation=exp(np.array([0, 0, np.pi])) @ pose.rotation))
    track.facing_s = own.fusion.tracks.config.facing_memory_s
    for number in range(1, 10):
        (body,), (expected,) = (
            each.step(views({0: walker(number)}, number / 10, RIG[1:2])).bodies for each in (own, sound)
        )
    assert np.linalg.norm(body.joints - expected.joints, axis=1).mean() < 0.05


def test_an_even_grey_beside_someone_does_not_move_their_box():
    image = real_image()[0][::3, ::3]
    height, width = image.shape[:2]
    tile, found = Tile(height / 2, height / 2, height), []
    for level in (0, 114):
        padded = Image.packed(np.pad(image, ((0, 0), (200, height - width - 200), (0, 0)), constant_values=level))
        found.append(Detector("cpu").verify(tile.cut(padded, VERIFIER_PX), tile, padded.size)[0].box)
    assert overlap(*found) > 0.85
