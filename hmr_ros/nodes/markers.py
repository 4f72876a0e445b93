"""What RViz draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from hmr_ros.body import hands
from hmr_ros.body.meshes import coarse
from hmr_ros.body.model import BodyModel
from hmr_ros.body.skeleton import JOINT, PARENTS
from hmr_ros.data.bodies import Body
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rotations import unit
from hmr_ros.geometry.transforms import rigid
from hmr_ros.nodes.messages import points, poses, vector
from hmr_ros.render.mesh import UNMEASURED, colour_of

MESH_CELL_M = 0.045  # rclpy takes some microseconds for each corner of each triangle.
SIGMAS_95 = 2.8
UNCERTAIN = [JOINT[name] for name in ("pelvis", "head", "left_wrist", "right_wrist", "left_ankle", "right_ankle")]
BONES = np.c_[PARENTS, np.arange(len(PARENTS))][1:].ravel()
FRUSTUM_M = 0.35
WHITE = np.ones(3)


def _marker(
    header: Header, ns: str, id: int, kind: int, colour: Array, alpha: float, scale: Sequence[float], **rest: Any
) -> Marker:
    """It fades unless it is renewed, so a stale body is not left standing."""
    red, green, blue = colour.tolist()
    paint = ColorRGBA(r=red, g=green, b=blue, a=alpha)
    return Marker(
        header=header, ns=ns, id=id, type=kind, color=paint, scale=vector(list(scale)), lifetime=Duration(sec=1), **rest
    )


def _label(header: Header, ns: str, id: int, text: str, place: Array) -> Marker:
    (pose,) = poses(rigid(np.eye(3), place)[None])
    return _marker(header, ns, id, Marker.TEXT_VIEW_FACING, WHITE, 1.0, (0, 0, 0.14), text=text, pose=pose)


def of_bodies(header: Header, model: BodyModel, bodies: Sequence[Body]) -> MarkerArray:
    mesh, drawn = coarse(model, MESH_CELL_M), [Marker(header=header, action=Marker.DELETEALL)]
    for number, body in enumerate(bodies):
        colour = UNMEASURED if body.coarse else colour_of(body.id)
        corners = points(mesh.vertices(mesh.pose_of(body)))
        triangles = [corners[index] for index in mesh.faces.ravel().tolist()]
        head, neck = body.joints[[JOINT["head"], JOINT["spine3"]]]
        drawn += [
            _marker(
                header,
                "mesh",
                number,
                Marker.TRIANGLE_LIST,
                colour,
                0.8 if body.fitted else 0.3,
                (1, 1, 1),
                points=triangles,
            ),
            _label(header, "id", number, body.label, head + 0.35 * unit(head - neck)),
        ]
        if not body.coarse:
            bones = points(body.joints[BONES])
            drawn.append(_marker(header, "skeleton", number, Marker.LINE_LIST, WHITE, 1.0, (0.012, 0, 0), points=bones))
        for side, hand in hands.seen_hands(body).items():
            bones, id = points(hand[hands.BONES.ravel()]), 2 * number + side
            drawn.append(_marker(header, "fingers", id, Marker.LINE_LIST, WHITE, 1.0, (0.004, 0, 0), points=bones))
        variances, axes = np.linalg.eigh(body.covariance[UNCERTAIN])
        axes[..., 0] *= np.linalg.det(axes)[:, None]
        for index, (pose, sizes) in enumerate(
            zip(poses(rigid(axes, body.joints[UNCERTAIN])), 2 * SIGMAS_95 * np.sqrt(variances), strict=True)
        ):
            drawn.append(
                _marker(
                    header,
                    "covariance",
                    number * len(UNCERTAIN) + index,
                    Marker.SPHERE,
                    np.array([1, 0.85, 0.2]),
                    0.35,
                    sizes,
                    pose=pose,
                )
            )
    return MarkerArray(markers=drawn)


def wireframe(header: Header, number: int, edges: Array, colour: Array, text: str) -> list[Marker]:
    corners = edges.reshape(-1, 3)
    lines = _marker(header, "zone", number, Marker.LINE_LIST, colour, 1.0, (0.015, 0, 0), points=points(corners))
    return [lines, _label(header, "name", number, text, np.r_[corners.mean(0)[:2], corners[:, 2].max() + 0.1])]


def clearance(header: Header, number: int, centre: Array, radius: float, distance: float) -> list[Marker]:
    """A sphere of the robot, from red at no distance to green at a metre."""
    share, (pose,) = min(distance, 1), poses(rigid(np.eye(3), centre)[None])
    colour, sizes = np.array([1 - share, share, 0.1]), [2 * max(radius, 0.02)] * 3
    sphere = _marker(header, "sphere", number, Marker.SPHERE, colour, 0.5, sizes, pose=pose)
    return [sphere, _label(header, "distance", number, f"{distance:.2f} m", centre + np.array([0, 0, radius + 0.1]))]


def frustum(header: Header, camera: Camera, number: int) -> list[Marker]:
    corners = camera.centre + FRUSTUM_M * camera.rays(np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * camera.lens.size)
    lines = np.stack([np.tile(camera.centre, (4, 1)), corners, corners, np.roll(corners, 1, 0)], 1).reshape(-1, 3)
    return [
        _marker(
            header,
            "frustum",
            number,
            Marker.LINE_LIST,
            np.array([0.4, 0.8, 1]),
            1.0,
            (0.01, 0, 0),
            points=points(lines),
        ),
        _label(header, "camera", number, camera.name, camera.centre + 0.5 * (camera.centre - corners.mean(0))),
    ]
