"""Gives serialised messages of release 0.1.0 the fields that have been added since."""

from dataclasses import fields
from typing import Any

import numpy as np
from rosbags.typesys.store import Typestore

from hmr_ros.exports.definitions import BODY, BODY_ARRAY, FIRST_RELEASE, typestore
from hmr_ros.messages.reading import nanoseconds_of

PADDING = 3  # DDS may add this many bytes to a message.


def _parsed(store: Typestore, data: bytes, kind: str) -> Any:
    """The message, if the bytes have just this layout. Humble's bags do not store the one they were written with."""
    try:
        message = store.deserialize_cdr(data, kind)
        return message if 0 <= len(data) - len(store.serialize_cdr(message, kind)) <= PADDING else None
    except Exception:  # Bytes of another layout can raise almost anything.
        return None


def _fields(message: Any) -> dict[str, Any]:
    return {item.name: getattr(message, item.name) for item in fields(message) if item.name != "__msgtype__"}


class MessageUpgrader:
    """That release did not say which cameras could see, so no array is `watched`, and no joint `seen`."""

    TYPES = (BODY, BODY_ARRAY)

    def __init__(self) -> None:
        self.store = typestore()
        self._released = typestore(FIRST_RELEASE)
        self._measured: dict[tuple[str, str], float] = {}  # By topic and id.

    def upgraded(self, topic: str, kind: str, data: bytes) -> bytes | None:
        """None if the message is a current one already. Give a topic's messages in their order."""
        old = _parsed(self._released, data, kind)
        if old is None:
            if _parsed(self.store, data, kind) is None:
                raise ValueError(f"a message on {topic} is no {kind} of any release")
            return None
        new = self._array(topic, old) if kind == BODY_ARRAY else self._body(topic, old, 0.0)
        return bytes(self.store.serialize_cdr(new, kind))

    def _array(self, topic: str, old: Any) -> Any:
        stamp = nanoseconds_of(old.header.stamp) / 1e9
        kept = _fields(old) | {"bodies": [self._body(topic, body, stamp) for body in old.bodies]}
        cameras = sorted({name for body in old.bodies for name in body.cameras})
        return self.store.types[BODY_ARRAY](**kept, cameras=cameras, watched=False, rig_fault="", forecast=0.0)

    def _body(self, topic: str, old: Any, stamp: float) -> Any:
        if not old.predicted:
            self._measured[topic, old.id] = float(max(old.evidence.stamps, default=stamp))
        return self.store.types[BODY](
            **_fields(old),
            coarse=False,
            measured=self._measured.get((topic, old.id), stamp),
            seen=np.zeros(24, bool),
            forecast_joints=[],
            forecast_covariance=np.zeros(0),
            hands=[],
        )
