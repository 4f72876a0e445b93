"""`calibrate` with a marker."""

from argparse import Namespace
from collections.abc import Callable

import numpy as np

from hmr_ros.calibration import tying
from hmr_ros.calibration.calibrating import Calibration
from hmr_ros.calibration.marker import SIZE_M
from hmr_ros.calibration.marker_fit import PersonRig
from hmr_ros.calibration.sightings import CARRIED_SAMPLES, LYING_SAMPLES, Sightings, sightings_in
from hmr_ros.cli.progress import tracked
from hmr_ros.cli.tables import print_table
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import exp
from hmr_ros.geometry.transforms import rigid
from hmr_ros.inference.threads import one_blas_thread
from hmr_ros.recordings.bag_poses import ROBOT
from hmr_ros.recordings.bag_trajectory import read_trajectory
from hmr_ros.recordings.recording import Recording

SIZES_M = 0.03, 2.0
FARTHEST_M = 100
UPRIGHT = np.radians(15)
GOOD_M, GOOD_TURN = 0.02, np.radians(0.5)


def _stated_pose(values: list[float]) -> Array:
    """T_world_marker. Roll, pitch and yaw are about the world's fixed axes, as in URDF."""
    if not (np.isfinite(values).all() and np.abs(values[:3]).max() <= FARTHEST_M):
        raise HmrError("--marker-at takes x, y and z in metres and then three angles in degrees, as in 0.6 0 0 0 0 90.")
    roll, pitch, yaw = exp(np.diag(np.radians(values[3:])))
    return rigid(yaw @ pitch @ roll, np.array(values[:3]))


def _sightings(recording: Recording, samples: int) -> list[Sightings]:
    if recording.keypoints:
        raise HmrError("A recording of keypoints does not show the marker. Give the images.")
    if lacking := [name for name in recording.cameras if not recording.has_lens(name)]:
        raise HmrError(
            f"The lens of {lacking[0]} is not known, and a marker this small cannot tell it. Calibrate the lens, as "
            "with ROS's camera_calibration, and record its CameraInfo or give --calibration."
        )
    frames = tracked(recording, recording.frames, "Looking for the marker")
    return sightings_in(frames, recording.cameras, max(recording.frames // samples, 1))


def _by_marker(recording: Recording, options: Namespace) -> tying.MarkerRig:
    size = SIZE_M if options.marker_size is None else options.marker_size
    if not SIZES_M[0] <= size <= SIZES_M[1]:
        raise HmrError(f"--marker-size is {size:g}. Give the side of the black square in metres, as in {SIZE_M}.")
    if options.marker_at:
        T_world_marker = _stated_pose(options.marker_at)
        return tying.lying(_sightings(recording, LYING_SAMPLES), T_world_marker, size)
    arm = read_trajectory(options.inputs, options.marker_on, options.world_frame or ROBOT)
    sightings = _sightings(recording, CARRIED_SAMPLES)
    with one_blas_thread():
        return tying.carried(sightings, arm, size)


def tied(recording: Recording, options: Namespace, by_person: Callable[[], Calibration]) -> tying.Tied:
    rig, person, why_no_person = _by_marker(recording, options), None, ""
    try:
        person = PersonRig.of(by_person())
    except HmrError as error:
        why_no_person = str(error)
    with one_blas_thread():
        return tying.tied(rig, person, why_no_person)


def _print_cameras(found: tying.Tied) -> None:
    solution, evidence = found.solution, found.evidence
    rows = []
    for index, (camera, seen) in enumerate(zip(found.cameras, evidence.sightings, strict=True)):
        place = " ".join(f"{x:7.3f}" for x in camera.centre) + f" ± {solution.position_sigmas[index]:.3f}"
        row = [camera.name, place, f"± {np.degrees(solution.turn_sigmas[index]):.2f}"]
        if len(seen):
            miss = np.median(evidence.misses_px(solution.tie, index))
            row += [f"{seen.focal * np.median(seen.sides):.0f}", f"{miss:.2f}"]
            row += [f"{solution.tie.lags[index]:+.3f} ± {solution.lag_sigmas[index]:.3f}"] if evidence.arm else []
        else:
            row.append("not seen")
        rows.append(row)
    header = ["Camera", "Position, m", "Turn, degrees", "Marker, px", "Miss, px"]
    print_table(header + ["Behind TF, s"] * bool(evidence.arm), rows)


def _about_the_floor(T_world_floor: Array | None) -> str:
    if T_world_floor is None:
        return "No person's feet were followed, so the floor's height is not measured."
    if T_world_floor[2, 2] < np.cos(UPRIGHT):
        return "The person does not stand along this frame's z. Unless the robot is mounted so, check the marker."
    return f"By the person's feet, the floor is at about z = {T_world_floor[2, 3]:.2f}. That is the `floor` setting."


def report(found: tying.Tied, options: Namespace) -> None:
    solution, mount = found.solution, found.solution.tie.mount
    _print_cameras(found)
    if found.evidence.arm:
        world = options.world_frame or ROBOT
        place = " ".join(f"{x:.3f}" for x in mount.T_carrier_marker[:3, 3])
        print(f"Each ± is one sigma in {world}, for well calibrated lenses. Launch with world_frame:={world}.")
        print(f"The marker is {1000 * mount.size:.1f} mm wide, and its middle is at {place} in {options.marker_on}.")
    else:
        reach = max(np.linalg.norm(camera.centre - mount.T_carrier_marker[:3, 3]) for camera in found.cameras)
        print(
            "Each ± is one sigma in the frame of --marker-at, for well calibrated lenses and a marker just as stated."
        )
        print(
            "If its side is 1 mm longer, or one corner lies 1 mm aside or higher, the farthest camera is out by up to "
            f"{0.1 * reach / mount.size:.1f} cm more."
        )
    print(_about_the_floor(found.T_world_floor))
    rough = (solution.position_sigmas > GOOD_M) | (solution.turn_sigmas > GOOD_TURN)
    if names := [camera.name for camera, own in zip(found.cameras, rough, strict=True) if own]:
        print(f"Not good to 2 cm and 0.5 degrees: {', '.join(names)}. Show each the marker, nearer or larger.")
