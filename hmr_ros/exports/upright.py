"""Which way is up in a result. BVH and TRC have y up, and a calibration's world may lie any way."""

import numpy as np

from hmr_ros.body.skeleton import JOINT
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.rotations import unit

X, Y, Z = np.eye(3)
AXES = np.array([Z, Y, -Y, -Z, X, -X])  # The more usual come first.
ANKLES = [JOINT["left_ankle"], JOINT["right_ankle"]]

# These are cosines.
STRAIGHT = np.cos(np.radians(20))  # Between the legs and the trunk of someone who stands or walks.
STANDING = np.cos(np.radians(15))  # Between up and such a person.
SITTING = np.cos(np.radians(30))  # Between up and someone who sits or stoops.
ALIGNED = np.cos(np.radians(10))  # An axis this near to people's own vertical is the true one.
CAMERA_TILT = np.cos(np.radians(50))  # Someone who leans further than this in an image is taken to be lying.

ERECT_SHARE = 0.1  # Of the poses. The rest may be lying down.
GROUNDED_SHARE = 0.8  # Of the poses. The rest may be jumping.
FLOOR_M = 0.15  # How far from the floor a body's lowest joint may be.
BED_M = 1.2  # How high the joints of someone who lies on a bed may be.


def _directions(joints: Float[Array, "poses 24 3"]) -> tuple[Array, Array, Array]:
    """The unit vectors up the trunk and up the whole body, and whether the body is straight."""
    ankles = joints[:, ANKLES].mean(1)
    pelvis, neck = joints[:, JOINT["pelvis"]], joints[:, JOINT["neck"]]
    trunks = unit(neck - pelvis)
    return trunks, unit(neck - ankles), (unit(pelvis - ankles) * trunks).sum(1) > STRAIGHT


def up_in_camera(joints: Float[Array, "poses 24 3"]) -> Float[Array, " 3"]:
    """In an optical frame, which may be tilted: the direction in which people stand, or else the image's own up."""
    _, bodies, straight = _directions(joints)
    standing = bodies[straight & (bodies @ -Y > CAMERA_TILT)]
    return unit(np.median(standing, 0)) if len(standing) else -Y


def up_in_world(joints: Float[Array, "poses 24 3"]) -> Float[Array, " 3"]:
    """It is z, as in ROS, unless the people show otherwise."""
    trunks, bodies, straight = _directions(joints)
    sitting = np.maximum(trunks @ AXES.T, bodies @ AXES.T) > SITTING
    erect = np.where(straight[:, None], bodies @ AXES.T > STANDING, sitting).mean(0) >= ERECT_SHARE
    grounded = (np.abs((joints @ AXES.T).min(1)) < FLOOR_M).mean(0) >= GROUNDED_SHARE
    if (erect & grounded).any():  # Most worlds have their origin on the floor.
        return np.asarray(AXES[(erect & grounded).argmax()])
    lying = ((joints @ Z > -FLOOR_M) & (joints @ Z < BED_M)).all(1).mean() >= GROUNDED_SHARE
    if erect[0] or lying:
        return np.asarray(Z)
    up = unit(np.median(bodies[straight] if straight.any() else trunks, 0))
    nearest = AXES[(AXES @ up).argmax()]
    return np.asarray(nearest if nearest @ up > ALIGNED or not up.any() else up)


def y_up(up: Float[Array, " 3"]) -> Float[Array, "3 3"]:
    """R_file_world, which turns `up` to y. It keeps x as nearly as it can."""
    back = unit(np.cross(X if abs(up @ X) < ALIGNED else Y, up))
    return np.array([np.cross(up, back), up, back])
