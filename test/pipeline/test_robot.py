import numpy as np
import pytest
from rosbags.typesys import Stores, get_typestore

from hmr_ros import HmrError
from hmr_ros.geometry.transforms import rigid
from hmr_ros.messages.builder import MessageBuilder
from hmr_ros.nodes.settings import TemporalSettings
from hmr_ros.pipeline.robot import Robot

TYPES = get_typestore(Stores.ROS2_JAZZY).types
BUILDER = MessageBuilder(TYPES.__getitem__, np.asarray)


def place(robot, parent, child, x, stamp=None):
    header = BUILDER.header(round((stamp or 0) * 1e9), "")
    links = BUILDER.transforms(header.stamp, [(parent, child)], rigid(np.eye(3), np.array([[x, 0, 0]])))
    robot.add(TYPES["tf2_msgs/msg/TFMessage"](links), static=stamp is None)


def test_a_frame_is_where_tf_last_had_it_until_that_is_stale():
    robot = Robot({"base": 0.3, "tool": 0.1})
    with pytest.raises(HmrError, match="between base and world"):
        robot.spheres("world", 100)
    place(robot, "world", "base", 1)
    place(robot, "map", "world", 7, 5)  # Stale, but not between the two.
    for stamp, x in ((100, 0.5), (100.1, 0.6)):
        place(robot, "base", "tool", x, stamp)
        robot.spheres("world", stamp + 0.01)
    base, tool = robot.spheres("world", 100.15)
    assert (base.centre[0], base.radius, base.velocity[0], base.age) == (1, 0.3, 0, 0)
    assert (tool.centre[0], tool.radius, tool.velocity[0], tool.age) == pytest.approx((1.6, 0.1, 1, 0.05))
    with pytest.raises(HmrError, match="transform to tool is stale"):
        robot.spheres("world", 100.5)


def test_each_frame_may_have_a_radius():
    settings = TemporalSettings(separation_frames=("tool0:0.1", "/base", "arm::link_2: .25", "ur/wrist:1"))
    assert settings.separation_radii == {"tool0": 0.1, "base": 0, "arm::link_2": 0.25, "ur/wrist": 1}
    assert not TemporalSettings().separation_radii


@pytest.mark.parametrize("frames", ["tool0:-1", "tool0:nan", "tool0:100", "tool0:", ":0.1", "tool0 0.1", "a,a:1"])
def test_a_bad_frame_or_radius_is_refused(frames):
    with pytest.raises(HmrError, match="`separation_frames`"):
        Robot(TemporalSettings(separation_frames=tuple(frames.split(","))).separation_radii)
