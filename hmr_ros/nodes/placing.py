"""Places cameras in the world by TF, or tells TF where a calibration file places them."""

import numpy as np
from tf2_msgs.msg import TFMessage

from hmr_ros.cameras.resolver import check_frame
from hmr_ros.geometry import Array
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.transforms import invert
from hmr_ros.nodes import messages
from hmr_ros.nodes.base import LATCHED, HmrNode
from hmr_ros.nodes.inputs import Source
from hmr_ros.nodes.settings import FusionSettings
from hmr_ros.nodes.tf_listener import TfListener
from hmr_ros.rig.topics import topic_name

SETTLE_S = 2.0  # Of a camera's images, so that its driver's and the robot's own frames have been heard of.


class Placer:
    def __init__(self, node: HmrNode, settings: FusionSettings) -> None:
        self.sources: dict[str, Source] = {}
        self._node = node
        self._world = settings.world_frame
        self._tf: TfListener | None = None
        self._static = node.create_publisher(TFMessage, "/tf_static", LATCHED) if settings.publish_cameras else None
        self._first_stamps: dict[str, float] = {}
        self._links: dict[str, Array] = {}  # T_world_child of what we publish.
        self._children: dict[str, str] = {}  # By camera.
        self._told: dict[str, Camera] = {}
        self.listen_if_needed(settings)

    def listen_if_needed(self, settings: FusionSettings) -> None:
        if not self._tf and (settings.publish_cameras or not settings.calibration):
            self._tf = TfListener(self._node)

    def lookup(self, source: Source, stamp: float, deadline: float) -> Array:
        """T_frame_world of the camera's images."""
        check_frame(source.name, {name: other.mount for name, other in self.sources.items()})
        assert self._tf
        return self._tf.lookup(source.frame, self._world, stamp, deadline)

    def publish(self, source: Source, camera: Camera, stamp: float, deadline: float) -> None:
        """If asked to, tells TF where the file places this camera."""
        settled = abs(stamp - self._first_stamps.setdefault(source.name, stamp)) > SETTLE_S
        if self._static and settled and self._told.get(source.name) is not camera:
            self._told[source.name] = camera
            shared = [other.frame for other in self.sources.values()].count(source.frame) > 1
            self._publish(camera, "" if shared else source.frame, stamp, deadline)

    def _publish(self, camera: Camera, frame: str, stamp: float, deadline: float) -> None:
        """To the root of the camera's own subtree, so that no frame gets a second parent."""
        assert self._tf and self._static
        frame = frame or f"{topic_name(camera.name)}_optical_frame"
        root = self._children.get(camera.name) or self._tf.root(frame)
        if camera.name not in self._children and (root == self._tf.root(self._world) or root in self._links):
            self._node.get_logger().info(f"TF already joins {frame} to {self._world}, and is left as it is.")
            return
        self._children[camera.name] = root
        self._links[root] = invert(camera.T_camera_world) @ self._tf.lookup(frame, root, stamp, deadline)
        links = [(self._world, child) for child in self._links]
        stamped = messages.header(round(stamp * 1e9), "").stamp
        self._static.publish(
            TFMessage(transforms=messages.transforms(stamped, links, np.array([*self._links.values()])))
        )
