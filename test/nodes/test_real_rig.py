"""One pair of nodes on four cameras, named and encoded as real drivers have them."""

import time
from contextlib import contextmanager
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from sensor_msgs.msg import Image, JointState, PointCloud2
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from hmr_ros import Settings
from hmr_ros.body.skeleton import JOINT
from hmr_ros.cameras.clocks import SETTLING
from hmr_ros.geometry.cameras import Camera
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import invert, rigid
from hmr_ros.nodes.base import LATCHED
from support import ros, scenes
from support.ros import Driver, until
from support.scenes import RIG

REALSENSE, USB_CAM, ZED, OAK = NAMES = [
    "/camera",
    "/camera1/image_raw",
    "/zed/zed_node",
    "/oak/rgb/image_raw/compressed",
]
TRUTH = scenes.joints_of(ros.STANDING)
T_WORLD_BASE = rigid(exp(np.array([0, 0, 1.0])), np.array([2.0, 1, 0]))


def as_raw(info):
    """The lens before rectification, which must not be used."""
    info.k, info.d = info.k * [1.3, 1, 0.9, 1, 1.3, 1.1, 1, 1, 1], [-0.3, 0.1, 0.0, 0.0, 0.0]


def as_binned(info):
    """A sensor twice as fine, of which a part is read out."""
    info.k = RIG[3].lens.scaled((1280, 800)).cropped((1600, 1200), -200, -100).matrix.ravel()
    info.width, info.height, info.binning_x, info.binning_y = 1600, 1200, 2, 2
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 200, 100, 1280, 800


def links_of(drivers):
    links = {("world", driver.frame): invert(driver.camera.T_camera_world) for driver in drivers[1:]}
    inner = rigid(exp(np.array([-1.2, 1.2, -1.2])), np.array([0, 0.015, 0]))
    return links | {
        ("world", "camera_link"): invert(drivers[0].camera.T_camera_world) @ invert(inner),
        ("camera_link", "camera_color_frame"): np.eye(4),
        ("camera_color_frame", drivers[0].frame): inner,
        ("world", "base_link"): T_WORLD_BASE,
    }


@pytest.fixture(scope="module")
def rig():
    rectified = Camera("c", replace(RIG[2].lens, distortion=np.zeros(0), model="plumb_bob"), RIG[2].T_camera_world)
    drivers = [
        Driver("/camera/camera/color/image_raw", "camera_color_optical_frame", RIG[0]),
        Driver(USB_CAM, "default_cam", RIG[1], "yuv422_yuy2", clock=-0.6),
        Driver(
            "/zed/zed_node/rgb/image_rect_color",
            "zed_left_camera_optical_frame",
            rectified,
            "bgra8",
            latched=True,
            edit_info=as_raw,
        ),
        Driver(OAK, "oak_rgb_camera_optical_frame", RIG[3], "jpeg", edit_info=as_binned),
    ]
    with ros.robot(drivers) as robot:
        for decoy in ("/camera/camera/depth/image_rect_raw", "/zed/zed_node/depth/depth_registered"):
            robot.node.create_publisher(Image, decoy, 1)
        robot.place(links_of(drivers))
        robot.start("fusion", cameras=NAMES)
        robot.start("temporal", cloud_frame="base_link", cloud_timeout=2.0)
        yield robot


@pytest.fixture
def robot(rig):
    rig.id = rig.sees(NAMES).bodies[0].id
    return rig


@contextmanager
def changed(*drivers, **fields):
    before = [{name: getattr(driver, name) for name in fields} for driver in drivers]
    for driver in drivers:
        vars(driver).update(fields)
    try:
        yield
    finally:
        for driver, own in zip(drivers, before, strict=True):
            vars(driver).update(own)


def test_bodies_and_tf_frames_are_where_the_person_is(robot):
    transforms = robot.listen(TFMessage, "/tf")
    message, T = robot.sees(NAMES, within=0.04), {"world": np.eye(4)}
    for link in until(lambda: transforms)[-1].transforms:
        T[link.child_frame_id] = T[link.header.frame_id] @ ros.matrix_of(link)
    assert message.header.frame_id == "world"
    assert abs(message.header.stamp.sec - time.time()) < 3
    assert np.linalg.norm(T[f"body_{robot.id}"][:3, 3] - TRUTH[1:3].mean(0)) < 0.05
    assert T[f"body_{robot.id}"][:3, 0] @ (np.sin(0.4), -np.cos(0.4), 0) > 0.95
    assert T[f"head_{robot.id}"][2, 3] > T[f"torso_{robot.id}"][2, 3] > T[f"waist_{robot.id}"][2, 3]
    for name in (
        f"{side}_{part}"
        for side in ("left", "right")
        for part in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
    ):
        assert np.linalg.norm(T[f"{name[0]}_{name.split('_')[1]}_{robot.id}"][:3, 3] - TRUTH[JOINT[name]]) < 0.08, name


def test_diagnostics_give_each_cameras_figures_and_its_clock(robot):
    def figures():
        found = {entry.key: entry.value for entry in robot.says(f"fusion: {USB_CAM}", "stamps are corrected").values}
        return found["reprojection_px"] != "nan" and found  # As it is after a frame that lacked the camera.

    values = ros.until(figures)
    assert float(values["clock_offset_s"]) == pytest.approx(0.6, abs=0.1)
    assert 0 < float(values["rate_hz"]) < 2 / ros.PERIOD_S  # A busy machine drops images.
    assert float(values["reprojection_px"]) < 12


def covered(robot):
    return robot.bodies[-1].cameras, robot.bodies[-1].watched


def truncate(image):
    image.data = image.data[: len(image.data) // 2]


def unstamp(image):
    image.header.stamp.sec = image.header.stamp.nanosec = 0


@pytest.mark.parametrize(
    ("camera", "fault", "words"),
    [
        (0, {"edit_image": truncate}, "/camera/camera/color/image_raw: an image is truncated"),
        (3, {"edit_image": truncate}, "is truncated"),
        (0, {"edit_image": lambda image: setattr(image, "encoding", "32FC1")}, "encoding is `32FC1`"),
        (0, {"edit_image": lambda image: setattr(image, "width", 9000)}, "2 to 8192 pixels"),
        (0, {"edit_image": unstamp}, "stamp of zero"),
        (0, {"edit_info": lambda info: setattr(info, "k", np.zeros(9))}, "all zero"),
        (2, {"picture": np.zeros((500, 600, 3), np.uint8)}, "black"),
        (2, {"noisy": False}, "frozen"),
        (2, {"delay": 0.55}, "late"),
        (2, {"images": False}, "silent"),  # After `late`, since a silence has the camera's clock measured again.
    ],
    ids=["truncated", "truncated jpeg", "encoding", "size", "stamp", "info", "black", "frozen", "late", "silent"],
)
def test_a_failing_camera_is_named_set_aside_and_taken_back(robot, camera, fault, words):
    # Noise can stop only once it has been seen for a while, and a camera is late only once its clock is known.
    for _ in range({"frozen": 8, "late": SETTLING}.get(words, 0)):
        robot.sees(NAMES)
    with changed(robot.drivers[camera], **fault):
        assert robot.says(f"fusion: {NAMES[camera]}", words).level == b"\x01"
        robot.sees(set(NAMES) - {NAMES[camera]})
        until(lambda: covered(robot) == ([name for name in NAMES if name != NAMES[camera]], False))
    assert robot.sees(NAMES).bodies[0].id == robot.id
    until(lambda: covered(robot) == (NAMES, True))
    robot.says(f"fusion: {NAMES[camera]}", "ok")


def test_a_nan_transform_costs_only_its_view(robot):
    links = links_of(robot.drivers)
    robot.place(links | {("world", "default_cam"): rigid(np.eye(3), np.full(3, np.nan))})
    robot.says(f"fusion: {USB_CAM}", "holds NaN")
    robot.sees(set(NAMES) - {USB_CAM})
    robot.place(links)


def test_changed_camera_info_takes_effect(robot):
    camera = robot.drivers[0].camera
    shifted = replace(camera, lens=camera.lens.cropped(camera.lens.size, 120, 0))
    with changed(robot.drivers[0], camera=shifted, picture=scenes.photograph(shifted, {0: ros.STANDING})):
        time.sleep(3 * ros.PERIOD_S)
        robot.sees(NAMES)


def test_nothing_is_published_while_no_camera_can_see(robot):
    with changed(*robot.drivers, edit_image=truncate):
        assert robot.says("fusion: bodies", "nothing is published").level == b"\x02"
        robot.bodies.clear()
        time.sleep(4 * ros.PERIOD_S)
        assert not robot.bodies


def test_the_message_says_that_three_of_four_cameras_are_dead(robot):
    with changed(*robot.drivers[1:], images=False):
        until(lambda: covered(robot) == ([REALSENSE], False))
    until(lambda: covered(robot) == (NAMES, True))


def test_markers_frustums_and_overlays(robot):
    bodies, cameras = (robot.listen(MarkerArray, f"hmr/{name}") for name in ("markers", "cameras"))
    overlays = robot.listen(Image, "hmr/overlay/camera_0")
    markers = {marker.ns: marker for marker in until(lambda: bodies)[-1].markers}
    corners = np.array([(point.x, point.y, point.z) for point in markers["mesh"].points])
    assert {"skeleton", "covariance"} < set(markers)
    assert markers["id"].text == robot.id
    assert np.abs(corners.mean(0) - TRUTH.mean(0)).max() < 0.2 < 1.5 < np.ptp(corners[:, 2])
    apex = until(lambda: [m for message in list(cameras) for m in message.markers if (m.ns, m.id) == ("frustum", 0)])[
        0
    ].points[0]
    assert np.allclose((apex.x, apex.y, apex.z), RIG[0].centre)
    assert (until(lambda: overlays)[-1].width, overlays[-1].header.frame_id) == (640, "camera_color_optical_frame")


def test_joint_states_fit_the_urdf(robot):
    under = f"humans/bodies/{robot.id}"
    states, urdfs = robot.listen(JointState, f"{under}/joint_states"), robot.listen(String, f"{under}/urdf", LATCHED)
    cropped = robot.listen(Image, f"{under}/cropped")
    joints = {joint.get("name"): joint for joint in ElementTree.fromstring(until(lambda: urdfs)[0].data).iter("joint")}
    assert set(until(lambda: states)[0].name) == {
        name for name, joint in joints.items() if joint.get("type") == "revolute"
    }
    thigh = np.array(joints[f"l_knee_{robot.id}"].find("origin").get("xyz").split(), float)
    assert np.allclose(thigh, (0, 0, -np.linalg.norm(TRUTH[1] - TRUTH[4])), atol=0.04)
    assert until(lambda: cropped)[0].width == 128


def test_ros4hri_topics(robot):
    hri = pytest.importorskip("hri_msgs.msg", reason="hri_msgs is not installed")
    tracked, under = robot.listen(hri.IdsList, "humans/bodies/tracked"), f"humans/bodies/{robot.id}"
    boxes, skeletons = (
        robot.listen(hri.NormalizedRegionOfInterest2D, f"{under}/roi"),
        robot.listen(hri.Skeleton2D, f"{under}/skeleton2d"),
    )
    assert until(lambda: tracked)[-1].ids == [robot.id]
    box, wrist = until(lambda: boxes)[-1], until(lambda: skeletons)[-1].skeleton[hri.Skeleton2D.LEFT_WRIST]
    assert np.allclose((wrist.x, wrist.y), RIG[0].project(TRUTH)[JOINT["left_wrist"]] / (640, 480), atol=0.03)
    assert box.xmin < wrist.x < box.xmax < box.xmin + 0.4


@contextmanager
def empty_room(robot):
    pictures = [driver.picture for driver in robot.drivers]
    for driver in robot.drivers:
        driver.picture = scenes.photograph(driver.camera, {})
    try:
        yield time.time()
    finally:
        for driver, picture in zip(robot.drivers, pictures, strict=True):
            driver.picture = picture


def test_the_cloud_holds_the_person_in_its_own_frame_and_empties_when_they_leave(robot):
    clouds = robot.listen(PointCloud2, "hmr/cloud")
    cloud = until(lambda: clouds and np.ptp(np.frombuffer(clouds[-1].data, "<f4")[2::3]) > 1 and clouds[-1])  # No stop.
    middle = np.frombuffer(cloud.data, "<f4").reshape(-1, 3).mean(0)
    assert cloud.header.frame_id == "base_link"
    assert np.linalg.norm((T_WORLD_BASE @ [*middle, 1])[:3] - TRUTH.mean(0)) < 0.2
    transforms = robot.listen(TFMessage, "/tf")
    with empty_room(robot) as left:
        until(lambda: not clouds[-1].width and not robot.bodies[-1].bodies)
    predicted = [m.header.stamp for m in list(robot.bodies) if m.bodies and m.bodies[0].predicted]
    assert not [message for message in list(transforms) if message.transforms[0].header.stamp in predicted]
    assert (
        max(m.header.stamp.sec + m.header.stamp.nanosec / 1e9 for m in list(robot.bodies) if m.bodies)
        < left + Settings().hold_s + 1
    )


def test_darkness_stops_the_robot_and_is_never_an_empty_room(robot):
    clouds = robot.listen(PointCloud2, "hmr/cloud")
    pictures = [driver.picture for driver in robot.drivers]
    robot.says("temporal: cloud", "ok")
    robot.bodies.clear()
    for driver in robot.drivers:
        driver.picture = driver.picture // 50
    try:
        robot.says("temporal: cloud", "stopping the robot")
        until(lambda: np.hypot(*np.frombuffer(clouds[-1].data, "<f4").reshape(-1, 3).T[:2]).min(initial=9) < 0.1)
        assert not [message for message in list(robot.bodies) if message.watched and not message.bodies]
    finally:
        for driver, picture in zip(robot.drivers, pictures, strict=True):
            driver.picture = picture


def test_collision_objects_are_removed_with_the_track(robot):
    kind = pytest.importorskip("moveit_msgs.msg", reason="moveit_msgs is not installed").CollisionObject
    objects = robot.listen(kind, "hmr/collision_objects")
    until(lambda: objects and objects[-1].operation == kind.ADD)
    assert (objects[-1].id, len(objects[-1].primitives)) == (f"body_{robot.id}", 48)
    with empty_room(robot):
        until(lambda: (objects[-1].id, objects[-1].operation) == (f"body_{robot.id}", kind.REMOVE))


def test_time_that_jumps_back_resets_the_state(robot):
    shot = robot.sees(NAMES).shot
    robot.clock -= 60
    until(lambda: robot.bodies and robot.bodies[-1].header.stamp.sec < time.time() - 50)
    assert robot.sees(NAMES).shot == shot + 1


def test_a_wrong_rig_is_an_error_and_is_not_watched(robot):
    links = links_of(robot.drivers)
    robot.place({pair: rigid(T[:3, :3], 4 * T[:3, 3]) for pair, T in links.items()})
    try:
        assert robot.says("fusion: bodies", "calibration is wrong").level == b"\x02"
        message = until(lambda: robot.bodies and robot.bodies[-1].rig_fault and robot.bodies[-1])
        assert not message.watched
    finally:
        robot.place(links)
    robot.sees(NAMES)
