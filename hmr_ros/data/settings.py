"""Every setting of the pipeline, once. The ROS parameters and the command's options come from here."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from hmr_ros.data.errors import HmrError
from hmr_ros.data.limits import MOST_CAMERAS, MOST_PEOPLE


def setting(default: Any, description: str, **rules: Any) -> Any:
    """`rules` may hold `choices`, `span` (the least and the most), `path`, `switch` (true, false or unset),
    `number` (or unset), and `live`, for a parameter that may be set while a node runs.
    """
    return field(default=default, metadata={"description": description, **rules})


@dataclass(frozen=True)
class Checked:
    def __post_init__(self) -> None:
        for item in fields(self):
            value, rules = getattr(self, item.name), item.metadata
            if "choices" in rules and value not in rules["choices"]:
                raise HmrError(f"`{item.name}` is {value!r}. Choose one of {', '.join(rules['choices'])}.")
            if "span" in rules and not rules["span"][0] <= value <= rules["span"][1]:
                raise HmrError(f"`{item.name}` is {value}. Choose from {rules['span'][0]} to {rules['span'][1]}.")
            if "number" in rules and value is not None and not abs(value) < 1000:
                raise HmrError(f"`{item.name}` is {value}. Give metres.")
            if "path" in rules:
                object.__setattr__(self, item.name, Path(value).expanduser() if value else None)


@dataclass(frozen=True)
class Settings(Checked):
    body_model: Path | None = setting(None, "An SMPL .pkl or .npz file, in place of the shipped body.", path=True)
    weights: Path | None = setting(
        None, "A folder from `adapt` or `train`, in place of the shipped weights.", path=True
    )
    device: str = setting("auto", "Where the networks run.", choices=("auto", "cpu", "cuda", "tensorrt", "torch"))
    views: int = setting(
        4,
        "The most cameras in which the image network runs for one person in one frame. `thorough` ignores it.",
        span=(1, MOST_CAMERAS),
    )
    people: int = setting(20, "The most people tracked at once.", span=(1, MOST_PEOPLE), live=True)
    no_calibration: bool = setting(False, "Ignore the cameras' poses. Bodies are then in the first camera's frame.")
    stills: bool = setting(False, "The frames are unrelated photographs: treat each alone.")
    thorough: bool | None = setting(
        None,
        "Run the whole estimator on every camera in every frame. It is more exact, and on a CPU about half as fast. "
        "By default it is on with a GPU, and off without.",
        switch=True,
    )
    hold_s: float = setting(
        5.0,
        "Seconds for which a person who is lost inside the watched space is still reported, as predicted.",
        span=(0.0, 3600.0),
        live=True,
    )
    id_memory_s: float = setting(
        120.0, "Seconds for which an id waits for its person to return.", span=(0.0, 86400.0), live=True
    )
    depth: bool | None = setting(
        None, "Use each camera's aligned depth image. By default it is used wherever there is one.", switch=True
    )
    floor: float | None = setting(
        None, "The floor's z in the world frame, in metres. By default it is learned from people's feet.", number=True
    )
    zones: Path | None = setting(
        None, "A YAML file of zones to watch and to ignore, and of masks.", path=True, live=True
    )
    hands: bool = setting(False, "Find each person's fingers, and correct the turn of their wrists.")
    forecast: float = setting(0.0, "Seconds ahead for which the joints are forecast. 0 is off.", span=(0.0, 0.5))
    temporal: str = setting(
        "causal",
        "Smoothing: `causal` uses earlier frames only, and `full`, for recordings, also looks ahead.",
        choices=("off", "causal", "full"),
    )
