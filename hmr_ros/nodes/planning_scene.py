"""People as collision objects for MoveIt, sent no faster than it takes them.

MoveIt queues ten messages, looks up every TF frame for each, and warns of each removal of an object that it lacks.
"""

import threading
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
from shape_msgs.msg import SolidPrimitive
from std_msgs.msg import Header

from hmr_ros.body.meshes import coarse
from hmr_ros.body.model import BodyModel
from hmr_ros.body.volumes import capsules
from hmr_ros.data.bodies import Body
from hmr_ros.geometry import transforms
from hmr_ros.geometry.rotations import look_along
from hmr_ros.nodes import messages
from hmr_ros.nodes.base import HmrNode
from hmr_ros.nodes.obstacles import CELL_M

try:
    from moveit_msgs.msg import CollisionObject
except ImportError:
    CollisionObject = None
try:
    from moveit_msgs.srv import GetPlanningScene
except ImportError:
    GetPlanningScene = None

PERIOD_S = 0.1
BURST = 4  # Messages in each period.
ASK_S = 1.0


class CollisionObjects:
    """One for each person, named as their TF frame is."""

    def __init__(self, node: HmrNode, model: BodyModel, ids: Iterable[str]) -> None:
        """`ids` are all that may be ours. Other objects in the scene are left alone."""
        self._model = model
        self._ours = {f"body_{id}" for id in ids}
        self._lock = threading.Lock()
        self._header: Header | None = None  # Of the newest frame.
        self._present: dict[str, Body] = {}
        self._standing: set[str] = set()  # In the scene, as far as we know.
        self._due: dict[str, None] = {}  # To be added or removed, longest waiting first.
        self._question: Any = None
        if CollisionObject:
            self._publisher = node.create_publisher(CollisionObject, "hmr/collision_objects", 10)
            node.every(PERIOD_S, self._send)
        if GetPlanningScene:
            self._scene = node.create_client(GetPlanningScene, "get_planning_scene")
            node.every(ASK_S, self._ask)

    def update(self, header: Header, bodies: Sequence[Body]) -> None:
        with self._lock:
            self._header = header
            self._present = {f"body_{body.id}": body for body in bodies}
            self._due |= dict.fromkeys([*sorted(self._standing - self._present.keys()), *self._present])

    def _send(self) -> None:
        if not self._publisher.get_subscription_count():
            return
        with self._lock:
            header, present = self._header, self._present
            # Someone who came and went unsent needs no removal.
            self._due = {name: None for name in self._due if name in present or name in self._standing}
            names = list(islice(self._due, BURST))
            for name in names:
                del self._due[name]
            self._standing = (self._standing - set(names)) | (present.keys() & names)
        for name in names:
            fields = self._added(present[name]) if name in present else {"operation": CollisionObject.REMOVE}
            self._publisher.publish(CollisionObject(header=header, id=name, **fields))

    def _ask(self) -> None:
        """The scene may hold people whom an earlier run left there, or whose removal its queue dropped."""
        if not self._publisher.get_subscription_count() or not self._scene.service_is_ready():
            return
        if self._question:
            self._scene.remove_pending_request(self._question)
        request = GetPlanningScene.Request()
        request.components.components = request.components.WORLD_OBJECT_NAMES
        self._question = self._scene.call_async(request)
        self._question.add_done_callback(self._hear)

    def _hear(self, question: Any) -> None:
        with self._lock:
            self._standing |= self._ours & {own.id for own in question.result().scene.world.collision_objects}

    def _added(self, body: Body) -> dict[str, Any]:
        ends, radii = capsules(coarse(self._model, CELL_M), body)
        spans = ends[:, 1] - ends[:, 0]
        turns = look_along(spans, np.eye(3)[np.abs(spans).argmin(1)]).swapaxes(1, 2)
        lengths = np.linalg.norm(spans, axis=1).tolist()
        shapes = [
            SolidPrimitive(type=SolidPrimitive.CYLINDER, dimensions=list(sizes))
            for sizes in zip(lengths, radii.tolist(), strict=True)
        ]
        shapes += [
            SolidPrimitive(type=SolidPrimitive.SPHERE, dimensions=[radius]) for radius in np.repeat(radii, 2).tolist()
        ]
        places = np.r_[transforms.rigid(turns, ends.mean(1)), transforms.rigid(np.eye(3), ends.reshape(-1, 3))]
        return {"operation": CollisionObject.ADD, "primitives": shapes, "primitive_poses": messages.poses(places)}
