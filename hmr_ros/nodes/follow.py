"""The service that locks on to one person, and the topic that says where they are."""

from geometry_msgs.msg import PoseStamped
from std_msgs.msg import Header

from hmr_ros import srv  # type: ignore[attr-defined]
from hmr_ros.body import rep155
from hmr_ros.data.bodies import Frame
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import rigid
from hmr_ros.nodes import messages
from hmr_ros.nodes.base import HmrNode
from hmr_ros.tracking.manager import TrackManager


class Follow:
    def __init__(self, node: HmrNode, tracks: TrackManager) -> None:
        self._tracks = tracks
        self._publisher = node.create_publisher(PoseStamped, "hmr/followed", 1)
        self._in_view: list[str] = []
        node.create_service(srv.Follow, "hmr/follow", self._lock)

    def _lock(self, request: srv.Follow.Request, response: srv.Follow.Response) -> srv.Follow.Response:
        response.success = not request.id or request.id in self._in_view
        if response.success:
            self._tracks.locked = request.id
        else:
            response.message = f"No body has the id `{request.id}`. In view: {', '.join(self._in_view) or 'nobody'}."
        return response

    def publish(self, header: Header, frame: Frame) -> None:
        """Nothing is sent while the person is not seen, so a robot never drives towards a guess."""
        self._in_view = [body.id for body in frame.bodies]
        for body in frame.bodies:
            if body.id == self._tracks.locked and not body.predicted:
                (pose,) = messages.poses(rigid(exp(body.global_orient) @ rep155.R_SMPL_ROS, body.joints[0])[None])
                self._publisher.publish(PoseStamped(header=header, pose=pose))
