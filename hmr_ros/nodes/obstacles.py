"""People as obstacles: collision objects for MoveIt, and a point cloud for Nav2."""

from collections.abc import Iterable, Sequence

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2, PointField
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header

from hmr_ros.body.model import BodyModel
from hmr_ros.body.volumes import capsules, shell
from hmr_ros.data.bodies import Body
from hmr_ros.geometry import Array, Float, transforms
from hmr_ros.geometry.rotations import look_along
from hmr_ros.nodes import messages
from hmr_ros.render.mesh import coarse

try:
    from moveit_msgs.msg import CollisionObject
except ImportError:
    CollisionObject = None

CELL_M = 0.04
FIELDS = [
    PointField(name=name, offset=4 * index, datatype=PointField.FLOAT32, count=1) for index, name in enumerate("xyz")
]


def occupied(model: BodyModel, bodies: Sequence[Body]) -> Float[Array, "points 3"]:
    """Everyone's skin, and wherever else someone may be whose pose was not measured."""
    mesh = coarse(model, CELL_M)
    skins = [mesh.vertices(mesh.pose_of(body)) for body in bodies]
    return np.concatenate([np.zeros((0, 3)), *skins, *(shell(body) for body in bodies if not body.fitted)])


def cloud(header: Header, places: Float[Array, "points 3"]) -> PointCloud2:
    points = np.ascontiguousarray(places, "<f4")
    sizes = {"height": 1, "width": len(points), "point_step": 12, "row_step": points.nbytes}
    return PointCloud2(
        header=header, fields=FIELDS, is_dense=True, data=messages.packed(points.view("u1"), "B"), **sizes
    )


class CollisionObjects:
    """One for each person, named as their TF frame is."""

    def __init__(self, node: Node, model: BodyModel, ids: Iterable[str]) -> None:
        """`ids` are all that an earlier run may have left in the planning scene."""
        self._model, self._standing = model, set(ids)
        self._publisher = (
            node.create_publisher(CollisionObject, "hmr/collision_objects", 256) if CollisionObject else None
        )

    def publish(self, header: Header, bodies: Sequence[Body]) -> None:
        if not self._publisher or not self._publisher.get_subscription_count():
            return
        present = {body.id for body in bodies}
        for id in sorted(self._standing - present):
            self._publisher.publish(CollisionObject(header=header, id=f"body_{id}", operation=CollisionObject.REMOVE))
        self._standing = present
        for body in bodies:
            ends, radii = capsules(coarse(self._model, CELL_M), body)
            spans = ends[:, 1] - ends[:, 0]
            turns = look_along(spans, np.eye(3)[np.abs(spans).argmin(1)]).swapaxes(1, 2)
            lengths = np.linalg.norm(spans, axis=1).tolist()
            shapes = [
                SolidPrimitive(type=SolidPrimitive.CYLINDER, dimensions=list(sizes))
                for sizes in zip(lengths, radii.tolist(), strict=True)
            ]
            shapes += [
                SolidPrimitive(type=SolidPrimitive.SPHERE, dimensions=[radius])
                for radius in np.repeat(radii, 2).tolist()
            ]
            places = np.r_[transforms.rigid(turns, ends.mean(1)), transforms.rigid(np.eye(3), ends.reshape(-1, 3))]
            parts = {"primitives": shapes, "primitive_poses": messages.poses(places)}
            self._publisher.publish(
                CollisionObject(header=header, id=f"body_{body.id}", operation=CollisionObject.ADD, **parts)
            )
