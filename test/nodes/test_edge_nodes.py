import time

import numpy as np
import pytest
from tf2_msgs.msg import TFMessage

from hmr_ros.cameras.clocks import RESTART_S
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import invert, rigid
from hmr_ros.nodes.base import STATIC_TF
from support import ros, scenes
from support.ros import Driver, until
from support.scenes import RIG


def test_edges_send_no_images_and_one_that_dies_is_a_failing_camera():
    drivers = [Driver(f"/{camera.name}/image_raw", f"{camera.name}_optical", camera) for camera in RIG[:3]]
    with ros.robot(drivers) as robot:
        robot.place()
        robot.start("temporal", lag=2)
        robot.start("fusion", cameras=["/a", "/b", "/c"], edges=True, sync_wait=0.3)
        robot.says("fusion: /a", "Start an encoder node")
        edges = [robot.start("encoder", cameras=own) for own in (["/a", "/b"], ["/c"])]
        robot.sees(["/a", "/b", "/c"])
        assert robot.node.count_subscribers("/a/image_raw") == 1
        edges[1].kill()
        robot.says("fusion: /c", "silent")
        assert robot.sees(["/a", "/b"]).bodies[0].id == "p1"


def test_a_late_edge_keeps_its_stamps_and_one_whose_clock_is_behind_is_corrected():
    drivers = [Driver(f"/{camera.name}/image_raw", f"{camera.name}_optical", camera) for camera in RIG[:2]]
    rooms, rng = [scenes.photograph(driver.camera, {}) for driver in drivers], np.random.default_rng(0)

    def move_a_blind(_):
        rows = rng.integers(10, 100)
        for driver, room in zip(drivers, rooms, strict=True):
            driver.picture = np.r_[np.full_like(room[:rows], 250), room[rows:]]

    def offset(words):
        return float({own.key: own.value for own in robot.says("fusion: /b", words).values}["clock_offset_s"])

    with ros.robot(drivers) as robot:
        robot.place()
        robot.on_tick, drivers[1].delay = move_a_blind, 0.55
        for name in ("/a", "/b"):
            robot.start("encoder", cameras=[name])
        robot.start("fusion", cameras=["/a", "/b"], edges=True)
        assert offset("late") == 0
        drivers[1].images = False
        robot.says("fusion: /b", "silent")
        time.sleep(RESTART_S)
        vars(drivers[1]).update(images=True, delay=0, clock=-0.9)
        assert offset("stamps are corrected") == pytest.approx(0.9, abs=0.2)


def test_a_calibration_is_published_to_the_root_of_each_camera_that_lacks_a_place(tmp_path):
    drivers = [Driver(f"/{camera.name}/image_raw", f"{camera.name}_optical", camera) for camera in RIG[:2]]
    T_link_optical = rigid(exp(np.array([-1.2, 1.2, -1.2])), np.array([0, 0.02, 0]))
    (tmp_path / "rig.toml").write_text(scenes.calibration_text(RIG))
    with ros.robot(drivers) as robot:
        robot.place({("world", "a_optical"): invert(RIG[0].T_camera_world), ("b_link", "b_optical"): T_link_optical})
        heard = robot.listen(TFMessage, "/tf_static", STATIC_TF)
        robot.start("fusion", calibration=str(tmp_path / "rig.toml"), publish_cameras=True)
        until(lambda: len(heard) > 1)
        (link,) = heard[-1].transforms
        assert (link.header.frame_id, link.child_frame_id) == ("world", "b_link")
        assert np.allclose(ros.matrix_of(link) @ T_link_optical, invert(RIG[1].T_camera_world))
