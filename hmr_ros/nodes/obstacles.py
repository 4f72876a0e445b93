"""People as a point cloud of obstacles."""

from collections.abc import Sequence

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from hmr_ros.body.meshes import coarse
from hmr_ros.body.model import BodyModel
from hmr_ros.body.volumes import shell
from hmr_ros.data.bodies import Body
from hmr_ros.geometry import Array, Float
from hmr_ros.nodes import messages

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
