import numpy as np
import pytest

from hmr_ros import HmrError
from hmr_ros.cameras.transform_tree import NotYet, TransformTree
from hmr_ros.geometry.rotations import exp

HALF = np.sqrt(0.5)


@pytest.fixture
def tree():
    tree = TransformTree()
    tree.set("base", "camera", 0, (1, 0, 0, 0, 0, 0, 1), static=True)
    tree.set("odom", "base", 10, (0, 0, 0, 0, 0, 0, 1), static=False)
    tree.set("odom", "base", 11, (2, 0, 0, 0, 0, HALF, HALF), static=False)
    return tree


def test_a_moving_frame_is_interpolated_at_the_stamp(tree):
    T = tree.lookup("odom", "camera", 10.5)
    assert np.allclose(T[:3, 3], (1 + HALF, HALF, 0))
    assert np.allclose(T[:3, :3], exp(np.array([0, 0, np.pi / 4])))
    assert np.allclose(tree.lookup("camera", "odom", 10.5) @ T, np.eye(4))


def test_nothing_is_extrapolated_and_what_is_missing_is_named(tree):
    with pytest.raises(NotYet):
        tree.lookup("odom", "camera", 11.1)
    with pytest.raises(HmrError, match="from odom to base"):
        tree.lookup("odom", "camera", 20)
    with pytest.raises(HmrError, match="Nothing joins odom to map"):
        tree.lookup("map", "camera", 10)


def test_a_jump_back_in_time_keeps_only_the_static_transforms(tree):
    tree.set("odom", "base", 1, (5, 0, 0, 0, 0, 0, 1), static=False)
    assert tree.lookup("odom", "camera", 1)[0, 3] == 6
    with pytest.raises(HmrError):
        tree.lookup("odom", "camera", 10.5)


@pytest.mark.parametrize("stamp", [0, -50, 1000])
def test_a_link_on_another_clock_changes_no_other(tree, stamp):
    tree.set("map", "marker", stamp, (0, 0, 0, 0, 0, 0, 1), static=False)
    assert tree.lookup("odom", "base", 10.5)[0, 3] == 1
