"""One low camera, with depth or a floor, that may move."""

from dataclasses import replace

import numpy as np
import pytest

from hmr_ros import Depth, HmrError, Image, Pipeline, Settings, View
from hmr_ros.body.files import load_body
from hmr_ros.body.size import shape_of_stature
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import rigid
from support import depth, scenes

RATE = 15
FRONT = scenes.camera("front", (0, -3, 1.0), focal=420)


def tall(seconds=0.0, place=(0, 0), lift=0.0):
    """By the mean stature they would be some 30 cm nearer."""
    pose = replace(scenes.pose_at(seconds / 3, place, 0.4), betas=shape_of_stature(load_body(), np.array(1.92)))
    return replace(pose, position=pose.position + np.array([0, 0, lift - load_body().vertices(pose)[:, 2].min()]))


def misses(frames, poses, **settings):
    results = Pipeline(Settings(**settings)).run(frames)
    return np.array([np.linalg.norm(f.bodies[0].joints[0] - p.position) for f, p in zip(results, poses, strict=True)])


@pytest.fixture(scope="module")
def filmed():
    poses = [tall(frame / RATE) for frame in range(20)]
    return [[depth.view(FRONT, {0: pose}, frame / RATE)] for frame, pose in enumerate(poses)], poses


def test_depth_or_the_floor_gives_the_distance_that_one_image_does_not(filmed):
    frames, poses = (own[:5] for own in filmed)
    assert misses(frames, poses).max() < 0.05
    assert misses(frames, poses, depth=False, floor=0)[-1] < 0.1
    assert misses(frames, poses, depth=False).min() > 0.15


def test_the_size_is_remembered_when_the_depth_stops_and_through_a_jump(filmed):
    frames, poses = filmed
    later = [tall(n / RATE, lift=lift) for n, lift in enumerate([0, 0, 0.1, 0.2, 0.3, 0.3, 0.2, 0.1], len(poses))]
    frames = frames + [scenes.views({0: pose}, n / RATE, [FRONT]) for n, pose in enumerate(later, len(poses))]
    assert misses(frames, poses + later, floor=0)[len(poses) :].max() < 0.15


def test_a_table_in_front_does_not_pull_the_body():
    frames = [[depth.view(FRONT, {0: tall()}, frame / RATE, table=(2.4, 270))] for frame in range(2)]
    assert misses(frames, [tall()] * 2).max() < 0.06


def test_depth_tells_a_poster_from_a_person(filmed):
    poster = Depth(
        depth.flawed(
            np.tile(np.linspace(2.5, 3.5, 640, dtype=np.float32) ** -1, (480, 1)) * 9, np.random.default_rng(0)
        )
    )
    frames = [[replace(view, depth=poster)] for (view,) in filmed[0][:4]]
    assert not any(frame.bodies for frame in Pipeline().run(frames))


def test_depth_that_is_not_aligned_is_refused():
    with pytest.raises(HmrError, match="not aligned"):
        Pipeline().step(
            [View(FRONT, Image.packed(np.zeros((480, 640), np.uint8)), 0, depth=Depth(np.zeros((480, 848))))]
        )


def test_a_floor_that_was_learned_in_a_tilted_world_places_a_newcomer():
    T = rigid(exp(np.array([1.2, 0.3, 0])), np.array([1, 2, 3]))
    rig, pipeline = [FRONT, scenes.RIG[1]], Pipeline(Settings(hold_s=0))

    def step(people, seconds, cameras):
        views = scenes.views(people, seconds, cameras)
        return pipeline.step([replace(view, camera=scenes.moved(view.camera, T)) for view in views])

    def miss(start):
        *_, last = (step({0: tall(frame / 3)}, start + frame / 3, rig[:1]) for frame in range(4))
        return np.linalg.norm(last.bodies[0].joints[0] - tall().transformed(T).position)

    without = miss(0)
    pipeline = Pipeline(Settings(hold_s=0))
    for frame, place in enumerate([(0, 0), (0.3, 0), (0.5, 0.3), (0.3, 0.6), (0, 0.6), (-0.3, 0.4), (-0.4, 0)]):
        walker = replace(scenes.pose_at(-0.12, place), position=np.array([*place, 0.93]))
        step({1: walker}, frame / 3, rig)
    step({}, 3, rig[:1])
    assert miss(4) < 0.6 * without


def test_ids_hold_on_a_drive_past_three_people_and_someone_still_stays_put():
    def people(seconds):
        crossing = {1: ((-1.9 + 0.9 * seconds, 0.6), 1.3), 2: ((0.3 - 0.9 * seconds, 1.3), -1.3)}
        return {0: tall(place=(1.2, 0.3))} | {n: scenes.pose_at(seconds, *own) for n, own in crossing.items()}

    pipeline, places = Pipeline(), {}
    for seconds in np.arange(30) / RATE:
        camera = scenes.camera("front", (-0.4 + 0.4 * seconds, -3.2, 0.6), focal=420, at=(0.4 - 0.4 * seconds, 0, 0.8))
        truth = people(seconds)
        for body in pipeline.step([depth.view(replace(camera, lens=FRONT.lens), truth, seconds)]).bodies:
            nearest = min(truth, key=lambda n: np.linalg.norm(truth[n].position - body.joints[0]))
            places.setdefault((body.id, nearest), []).extend([body.joints[0]] * body.fitted)
    seen = {key: own for key, own in places.items() if own}
    assert len(seen) == len({id for id, _ in seen}) == len({person for _, person in seen}) == 3
    (still,) = [own for (_, person), own in seen.items() if person == 0]
    assert len(still) == 30 and np.linalg.norm(np.ptp(still, axis=0)) < 0.1


def test_someone_whom_a_turn_brings_into_view_is_found_at_once():
    pipeline, found = Pipeline(), []
    for frame in range(45):
        heading = 2.3 - frame / RATE * 0.7  # They are wholly in view from frame 38.
        camera = scenes.camera("front", (0, -3, 1), at=(np.sin(heading), np.cos(heading) - 3, 1))
        view = scenes.views({0: tall()} if frame > 30 else {}, frame / RATE, [replace(camera, lens=FRONT.lens)])[0]
        texture = np.roll(np.resize([0, 0, 0, 40, 40, 0, 40], 80).repeat(8), 20 * frame).astype(np.uint8)
        view.image.planes[0][:40] -= texture[:, None]
        found.append(bool(pipeline.step([view]).bodies))
    assert all(found[42:])


def test_a_locked_id_waits_for_its_person_alone():
    pipeline = Pipeline(Settings(id_memory_s=1, hold_s=1))

    def ids(people, seconds):
        return [body.id for body in pipeline.step(scenes.views(people, seconds, scenes.RIG[:2])).bodies if body.fitted]

    assert ids({0: scenes.walker(0)}, 0) == ["p1"]
    pipeline.fusion.tracks.locked = "p1"
    assert [ids({}, seconds) for seconds in (0.3, 2, 4)] == [[]] * 3
    assert ids({2: scenes.walker(0)}, 5) == ["p2"]
    assert [ids({}, seconds) for seconds in (6, 8)] == [[]] * 2
    assert ids({0: scenes.pose_at(0, (0.5, 0.5))}, 9) == ["p1"]


def looking_down(distance, height):
    """The image ends 0.9 m above the floor at the origin."""
    pitch = np.arctan((0.9 - height) / distance) - np.arctan(240 / 420)
    return scenes.camera("low", (0, -distance, height), focal=420, at=(0, 0, height + distance * np.tan(pitch)))


@pytest.mark.parametrize(("distance", "height"), [(1.1, 0.6), (2.5, 0.3)])
def test_depth_places_the_pelvis_of_someone_who_shows_only_their_legs(distance, height):
    pose = scenes.pose_at(0.1, heading=0.4)
    pose = replace(pose, position=pose.position - [0, 0, load_body().vertices(pose)[:, 2].min()])
    frames = [[depth.view(looking_down(distance, height), {0: pose}, frame / 10)] for frame in range(3)]
    (body,) = list(Pipeline().run(frames))[-1].bodies
    assert np.linalg.norm(body.joints[0] - pose.position) < 0.05


def test_depth_places_someone_near_whose_head_is_out_of_view_and_whose_legs_a_table_hides():
    camera = scenes.camera("front", (0, -1, 0.6), focal=380, at=(0, 0, 0.8))
    frames = [[depth.view(camera, {0: tall()}, frame / 10, table=(0.5, 290))] for frame in range(3)]
    assert misses(frames, [tall()] * 3)[-1] < 0.06
