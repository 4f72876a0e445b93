"""People of other builds than the mean one."""

from dataclasses import replace

import numpy as np
import pytest

from hmr_ros import Pipeline, Settings
from hmr_ros.body.size import excess_volume, shape_of_stature, stature_shapes, volume
from hmr_ros.geometry.rotations import unit
from support import scenes


def found_shape(betas, temporal="causal", height=0.92):
    """From two cameras."""
    poses = [replace(scenes.pose_at(frame / 15), betas=betas, position=np.array([0, 0, height])) for frame in range(16)]
    frames = [scenes.views({0: pose}, number / 15, scenes.RIG[:2]) for number, pose in enumerate(poses)]
    return list(Pipeline(Settings(temporal=temporal)).run(frames))[-1].bodies[0].betas


@pytest.mark.parametrize("temporal", ["causal", "full"])
def test_a_heavy_person_gets_a_heavier_mesh_and_a_slim_one_does_not(model, temporal):
    heavy, slim = (sigmas * unit(excess_volume(model)) for sigmas in (5, -0.5))
    litres = 1000 * volume(model, np.array([heavy, found_shape(heavy, temporal), slim, found_shape(slim, temporal)]))
    assert litres[1] > litres[0] - 22 > litres[2] + 20
    assert abs(litres[3] - litres[2]) < 10


def test_a_child_has_its_own_stature(model):
    betas = found_shape(shape_of_stature(model, np.array(1.2)), height=0.62)
    assert stature_shapes(model) @ np.r_[1, betas] == pytest.approx(1.2, abs=0.08)
