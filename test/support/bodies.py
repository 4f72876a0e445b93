"""Bodies and frames in each state that tracking can give, made without it."""

from dataclasses import replace

import numpy as np

from hmr_ros.body.describing import Describer
from hmr_ros.body.files import load_body
from hmr_ros.body.pose import Pose
from hmr_ros.cameras.coverage import Coverage
from hmr_ros.data.bodies import Body, CameraReport, Frame
from support import scenes


def body_at(pose, sigma=0.01, **fields):
    (posed,) = Describer(load_body()).fields(load_body().posed(Pose.stack([pose])))
    plain = {"id": "p1", "covariance": np.tile(sigma**2 * np.eye(3), (24, 1, 1)), "velocities": np.zeros((24, 3))}
    return Body(**posed | plain | {"confidence": 0.9} | fields)


def reports(**faults):
    return tuple(CameraReport(name, fault) for name, fault in faults.items())


def every_state():
    """Seven frames of the cameras a and b: fitted, coarse, predicted, empty, half blind, blind, and a wrong rig."""
    rng = np.random.default_rng(0)
    fitted = body_at(scenes.walker(0), 0.125, cameras=("a", "b"), seen=np.arange(24) < 20)
    hands = rng.normal(size=(2, 21, 3))
    hands[1] = np.nan
    fitted = replace(fitted, hands=hands, forecast_joints=fitted.joints + 0.1, forecast_covariance=fitted.covariance)
    coarse = body_at(scenes.walker(1), 0.25, cameras=("b",), coarse=True, confidence=0.75)
    predicted = body_at(scenes.walker(2), 0.5, predicted=True, confidence=0.5)
    sound = reports(a="", b="")
    frames = [
        Frame(0.0, (fitted,), cameras=sound, forecast=0.5),
        Frame(0.125, (coarse,), cameras=sound),
        Frame(0.25, (predicted,), cameras=sound),
        Frame(0.3125, (), 1, sound),
        Frame(0.5, (), 1, reports(a="", b="fogged")),
        Frame(0.625, (), 1, reports(a="black", b="fogged")),
        Frame(0.75, (), 1, sound, rig_fault="a and b share nobody."),
    ]
    return list(map(Coverage("ab").step, frames))
