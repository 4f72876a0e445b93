from dataclasses import replace

import cv2
import numpy as np
import pytest

from hmr_ros import HmrError, Pipeline, Settings
from hmr_ros.calibration.coverage_map import COLOURS, coverage_map
from hmr_ros.zones.files import load_zones
from hmr_ros.zones.volumes import in_polygon
from support import scenes
from support.keypoints import detected
from support.scenes import RIG

CELL = """
watch:
  near: {min: [-0.6, -0.6, 0], max: [0.6, 0.6, 2]}
  beside: {centre: [1.4, 0], radius: 0.3, z: [0, 2]}
  hall: {polygon: [[1.5, -1], [19, -1], [19, 9], [1.5, 9]], z: [0, 2]}
"""


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "zones.yaml").write_text(text, encoding)
        return tmp_path / "zones.yaml"

    return write


def last_frame(zones, pose, rig=RIG):
    frames = [detected([pose], frame / 30, np.random.default_rng(frame), 1, rig) for frame in range(4)]
    return list(Pipeline(Settings(zones=zones)).run(frames))[-1]


def test_a_concave_polygon_holds_what_opencv_says_it_does():
    corners, points = (
        np.array([[0, 0], [4, 0], [4, 4], [2, 1], [0, 4]], "f4"),
        np.random.default_rng(0).uniform(-1, 5, (300, 2)),
    )
    expected = [cv2.pointPolygonTest(corners, point, False) > 0 for point in points.tolist()]
    assert in_polygon(corners, points).tolist() == in_polygon(corners[::-1], points).tolist() == expected


def test_a_zone_is_clear_only_if_nobody_is_in_it_and_all_of_it_is_seen(file):
    near, beside, hall = last_frame(file(CELL), scenes.pose_at(0)).zones
    assert (near.people, near.cameras, near.clear) == (("p1",), 4, False)
    assert beside.clear and beside.covered == 1
    assert (hall.people, hall.cameras, hall.clear) == ((), 0, False) and 0 < hall.covered < 1


def test_a_hand_is_enough_to_be_in_a_zone(file):
    pose = replace(scenes.pose_at(0, (0.3, 0)), angles=np.zeros(63))
    assert last_frame(file(CELL), pose).zones[1].people == ("p1",)


def test_no_zone_is_clear_in_the_dark(file):
    dark = scenes.views_of([image // 50 for image in scenes.walk_images()[0]], 0)
    assert [zone.clear for zone in Pipeline(Settings(zones=file(CELL))).step(dark).zones] == [False] * 3


@pytest.mark.parametrize(("right", "watch", "count"), [(1, "", 0), (0.1, "", 1), (1, CELL, 1)])
def test_someone_is_ignored_only_while_wholly_in_such_a_zone_and_in_no_watched_one(file, right, watch, count):
    zones = file(f"ignore:\n  desk: {{min: [-1, -1, -0.2], max: [{right}, 1, 2]}}\n{watch}")
    assert len(last_frame(zones, scenes.pose_at(0)).bodies) == count


def test_a_mask_hides_someone_on_a_screen_and_not_someone_who_walks_in_front_of_it(file):
    def bodies(places):
        frames = [scenes.views({0: scenes.pose_at(0, (x, 0))}, n / 10, RIG[:1]) for n, x in enumerate(places)]
        return [len(frame.bodies) for frame in Pipeline(Settings(zones=zones)).run(frames)]

    zones = file("masks:\n  a:\n    - [[230, 40], [410, 40], [410, 440], [230, 440]]\n")
    assert bodies([0, 0, 0]) == [0, 0, 0]
    assert bodies(np.linspace(0.8, 0, 6)) == [1] * 6


def test_the_map_shows_a_blind_corner(file):
    picture = coverage_map(load_zones(file(CELL)), RIG, 400)
    assert all((picture == colour).all(-1).sum() > 100 for colour in COLOURS[[0, 3]])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(file, encoding):
    zones = load_zones(file(CELL.replace("\n", "\r\n").replace("centre", "Center"), encoding))
    assert [zone.name for zone in zones.watch] == ["near", "beside", "hall"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("watch", "wacth", "has `wacth`"),
        ("radius: 0.3, ", "", "zone `beside`: it needs"),
        ("0.6, 0.6, 2]", "600, 600, 2000]", "not in metres"),
        ("0.6, 0.6, 2]", "0.6, 0.6, .nan]", "`max` is not a list of numbers"),
        ("0.6, 0.6, 2]", "-0.7, 0.6, 2]", "`min` is not below"),
        ("beside", "near", "Cannot read the zones file .* `near` comes a second time"),
        (CELL, "", "must hold 1 to 64"),
    ],
)
def test_a_mistake_is_named(file, old, new, words):
    with pytest.raises(HmrError, match=words):
        load_zones(file(CELL.replace(old, new)))


def test_a_mask_must_be_of_one_camera(file):
    zones = load_zones(file("masks: {left: [[[0, 0], [9, 0], [9, 9]]]}"))
    zones.check_cameras(["/left/image_raw", "/right/image_raw"])
    with pytest.raises(HmrError, match="mask for `left`"):
        zones.check_cameras(["/cleft/image_raw"])
