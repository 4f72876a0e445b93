"""Why a robot must not act on a frame's bodies. Each function gives the reason, or nothing."""

from hmr_ros import msg  # type: ignore[attr-defined]
from hmr_ros.body.model import BodyModel
from hmr_ros.data.bodies import Frame
from hmr_ros.nodes.settings import TemporalSettings


def other_body(message: msg.BodyArray, model: BodyModel) -> str:
    if message.body_model == model.name:
        return ""
    return f"fusion's body is {message.body_model}, and ours {model.name}. Give both the same body_model."


def distrust(frame: "Frame | msg.BodyArray", settings: TemporalSettings) -> str:
    if frame.rig_fault:
        return "the calibration is wrong"
    return "a camera cannot see" if settings.stop_unwatched and not frame.watched else ""
