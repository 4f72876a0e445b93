"""Between the padded arrays of the geometry and the flat batches of the networks.

The geometry has a row for each person and a column for each view. People differ in their number of views, so short
rows are padded, and `valid` says which entries are real. The networks take only the real ones, in one call.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hmr_ros.geometry import Array, Bool
from hmr_ros.inference.resident import Tensor, storage
from hmr_ros.inference.sessions import Session

LEVEL_NAMES = ("coarse", "middle", "fine")


def flat_inputs(
    pyramid: Mapping[str, Tensor], per_view: Mapping[str, Array], valid: Bool[Array, "*batch views"]
) -> dict[str, Any]:
    """The inputs that both networks share, as `training.networks` describes them, and the real views' own."""
    inputs: dict[str, Any] = {}
    for name, level in pyramid.items():
        inputs[name], rows = storage(level)
    by_person = valid.reshape(-1, valid.shape[-1])
    inputs |= {"rows": rows[valid], "people": np.nonzero(by_person)[0], "valid": by_person}
    return inputs | {name: value[valid] for name, value in per_view.items()}


def run(
    network: Session,
    pyramid: Mapping[str, Tensor],
    per_view: Mapping[str, Array],
    valid: Bool[Array, "*batch views"],
    **shared: Array,
) -> list[Array]:
    """The network's flat outputs, which hold each real view, or each person, after the last."""
    if network.takes_batches:
        return network(**flat_inputs(pyramid, per_view, valid), **shared)
    inputs = {name: np.asarray(value) for name, value in {**pyramid, **per_view}.items()}
    people = [
        network(**{name: value[person][valid[person]][None] for name, value in inputs.items()}, **shared)
        for person in np.ndindex(valid.shape[:-1])
    ]
    return [np.concatenate([own[0] for own in output]) for output in zip(*people, strict=True)]


def padded(flat: Array, valid: Bool[Array, "*batch views"], padding: float | Array = 0) -> Array:
    """From a row for each real view."""
    result = np.empty((*valid.shape, *flat.shape[1:]))
    result[~valid] = padding
    result[valid] = flat
    return result
