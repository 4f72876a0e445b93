"""Builds our messages and TF's from any set of message classes: rclpy's for the nodes, and rosbags' for export."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hmr_ros.body import rep155
from hmr_ros.data.bodies import PARAMETERS, Body, Evidence, Frame
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.rotations import to_quaternion


def _rows(optional: Array | None) -> Float[Array, "rows 3"]:
    return np.zeros((0, 3)) if optional is None else optional.reshape(-1, 3)


class MessageBuilder:
    def __init__(self, types: Callable[[str], Any], sequence: Callable[[Array, str], Any]) -> None:
        """`types` gives the class for a name such as `std_msgs/msg/Header`.

        `sequence` turns an array into a sequence of variable length, given the code of its items as `array` has them.
        Booleans have the code `?`.
        """
        self._types = types
        self._sequence = sequence

    def header(self, nanoseconds: int, frame: str) -> Any:
        sec, nanosec = divmod(nanoseconds, 10**9)
        stamp = self._types("builtin_interfaces/msg/Time")(sec=sec, nanosec=nanosec)
        return self._types("std_msgs/msg/Header")(stamp=stamp, frame_id=frame)

    def points(self, rows: Float[Array, "points 3"], kind: str = "Point") -> list[Any]:
        new = self._types(f"geometry_msgs/msg/{kind}")
        return [new(x=x, y=y, z=z) for x, y, z in rows.astype(float).tolist()]

    def quaternions(self, T: Float[Array, "poses 4 4"]) -> list[Any]:
        new = self._types("geometry_msgs/msg/Quaternion")
        return [new(x=x, y=y, z=z, w=w) for x, y, z, w in to_quaternion(T[:, :3, :3]).tolist()]

    def transforms(
        self, stamp: Any, links: Sequence[tuple[str, str]], T_parent_child: Float[Array, "links 4 4"]
    ) -> list[Any]:
        """`links` are the names of parents and children."""
        stamped, transform = (self._types(f"geometry_msgs/msg/Transform{end}") for end in ("Stamped", ""))
        header = self._types("std_msgs/msg/Header")
        shifts = self.points(T_parent_child[:, :3, 3], "Vector3")
        return [
            stamped(
                header=header(stamp=stamp, frame_id=parent),
                child_frame_id=child,
                transform=transform(translation=shift, rotation=turn),
            )
            for (parent, child), shift, turn in zip(links, shifts, self.quaternions(T_parent_child), strict=True)
        ]

    def body_transforms(self, header: Any, id: str, links: list[rep155.Link]) -> list[Any]:
        """REP-155's frames of one person."""
        names = [(f"{link.parent}_{id}" if link.parent else header.frame_id, f"{link.name}_{id}") for link in links]
        return self.transforms(header.stamp, names, rep155.in_parents(links))

    def body_array(self, header: Any, frame: Frame, body_model: str) -> Any:
        return self._types("hmr_ros/msg/BodyArray")(
            header=header,
            body_model=body_model,
            weights=frame.weights,
            shot=frame.shot,
            calibrated=frame.calibrated,
            bodies=[self._body(body) for body in frame.bodies],
            cameras=list(frame.seeing),
            watched=bool(frame.watched),
            rig_fault=frame.rig_fault,
            forecast=float(frame.forecast),
        )

    def _body(self, body: Body) -> Any:
        return self._types("hmr_ros/msg/Body")(
            id=body.id,
            joints=self.points(body.joints),
            keypoints=self.points(body.keypoints),
            velocities=self.points(body.velocities, "Vector3"),
            covariance=body.covariance.astype(float).ravel(),
            predicted=bool(body.predicted),
            confidence=float(body.confidence),
            cameras=list(body.cameras),
            evidence=self._evidence(body.evidence),
            coarse=bool(body.coarse),
            measured=float(body.measured),
            seen=self._sequence(body.seen, "?"),
            forecast_joints=self.points(_rows(body.forecast_joints)),
            forecast_covariance=self._sequence(_rows(body.forecast_covariance), "d"),
            hands=self.points(_rows(body.hands)),
            **{name: np.array(getattr(body, name), float) for name in PARAMETERS},
        )

    def _evidence(self, evidence: Evidence | None) -> Any:
        stamps = views = places = whitening = feature = np.zeros(0)
        if evidence:
            seen = evidence.measurements
            stamps, feature = evidence.stamps, evidence.feature
            views, places, whitening = seen.T_view_world, seen.coordinates, seen.whitening
        return self._types("hmr_ros/msg/Evidence")(
            stamps=self._sequence(stamps, "d"),
            views=self._sequence(views, "d"),
            places=self._sequence(places, "d"),
            whitening=self._sequence(whitening, "d"),
            feature=self._sequence(feature, "f"),
        )
