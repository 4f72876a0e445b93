"""One rig, as each tool writes it. A writer gives its files' texts by their names."""

import json

import cv2
import numpy as np
import tomli_w
import yaml
from scipy.spatial.transform import Rotation

from hmr_ros.geometry.rotations import log
from hmr_ros.geometry.transforms import invert
from hmr_ros.rig.calibration import rig_as_toml
from support import scenes

DISTORTION = (-0.2, 0.05, 1e-05, -0.002)
RIG = [
    scenes.camera("cam_0", (0.4, -3.2, 1.5), distortion=DISTORTION),
    scenes.camera("cam_1", (3.1, -0.6, 1.8), (720, 540), 600, DISTORTION[::-1]),
    scenes.camera("cam_2", (-0.8, 3.0, 1.7), (640, 400), distortion=DISTORTION, roll=np.pi / 2),
]
POINTS = np.random.default_rng(0).uniform(-0.5, 0.5, (20, 3)) + np.array([0, 0, 1])


def table(camera, scale=1):
    T, lens = camera.T_camera_world, camera.lens
    return {
        "size": list(lens.size),
        "matrix": lens.matrix.tolist(),
        "distortions": lens.distortion.tolist(),
        "rotation": log(T[:3, :3]).tolist(),
        "translation": (scale * T[:3, 3]).tolist(),
        "fisheye": lens.model == "equidistant",
    }


def anipose(rig):
    return {"calibration.toml": rig_as_toml(rig)}


def pose2sim(rig):
    tables = {c.name: table(c) | {"name": c.name, "size": list(map(float, c.lens.size))} for c in rig}
    return {"Calib_scene.toml": tomli_w.dumps(tables | {"metadata": {"adjusted": False, "error": 0.0}})}


def freemocap(rig):
    tables = {f"cam_{n}": table(c, 1000) | {"name": c.name} for n, c in enumerate(rig)}
    return {"take_camera_calibration.toml": tomli_w.dumps(tables | {"metadata": {"charuco_square_size": 58.0}})}


def caliscope(rig):
    tables = {str(n): table(c) | {"cam_id": n, "rotation_count": 1} for n, c in enumerate(rig)}
    return {"camera_array.toml": tomli_w.dumps({"cameras": tables | {"7": {"cam_id": 7, "size": [640, 480]}}})}


def caliscope_config(rig, key="port"):
    tables = {f"cam_{n}": table(c) | {key: n, "rotation": c.T_camera_world[:3, :3].tolist()} for n, c in enumerate(rig)}
    tables["cam_7"] = tables["cam_0"] | {key: 7, "rotation": "null", "translation": "null"}
    tables["cam_8"] = tables["cam_0"] | {key: 8, "ignore": True}
    tables["stereo_0_1"] = {"rotation": np.eye(3).tolist(), "translation": [[1.0], [0.0], [0.0]], "RMSE": 0.8}
    return {"config.toml": tomli_w.dumps(tables | {"charuco": {"columns": 4}})}


def caliscope_config_by_id(rig):
    return caliscope_config(rig, "cam_id")


def file_storage(entries, suffix=".yml"):
    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for key, value in entries.items():
        storage.writeComment("flags: +fix_skew")
        storage.write(key, value)
    return storage.releaseAndGetString()


def opencv_yaml(names, entries):
    return file_storage(entries) + "names:\n" + "".join(f"  - {name}\n" for name in names)


def easymocap(rig, sized=True):
    intri, extri = {}, {}
    for c in rig:
        intri |= {f"K_{c.name}": c.lens.matrix, f"dist_{c.name}": c.lens.distortion[None]}
        intri |= {f"W_{c.name}": c.lens.size[0], f"H_{c.name}": c.lens.size[1]} if sized else {}
        extri |= {f"R_{c.name}": log(c.T_camera_world[:3, :3]), f"T_{c.name}": c.T_camera_world[:3, 3].copy()}
    names = [c.name for c in rig]
    return {"intri.yml": opencv_yaml(names, intri), "extri.yml": opencv_yaml(names, extri)}


def kalibr(rig, imu=True):
    chain = {}
    for n, c in enumerate(rig):
        chain[f"cam{n}"] = entry = {
            "camera_model": "pinhole",
            "intrinsics": c.lens.matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist(),
            "distortion_model": "equidistant" if c.lens.model == "equidistant" else "radtan",
            "distortion_coeffs": c.lens.distortion.tolist(),
            "resolution": list(c.lens.size),
            "rostopic": f"/robot/{c.name}/image_raw",
        }
        if n:
            entry["T_cn_cnm1"] = (c.T_camera_world @ invert(rig[n - 1].T_camera_world)).tolist()
        if imu:
            entry["T_cam_imu"] = c.T_camera_world.tolist()
    return {"camchain.yaml": yaml.safe_dump(chain, default_flow_style=None)}


def qualisys(rig):
    text = '<?xml version="1.0" encoding="ASCII"?>\n<calibration><cameras>\n<camera serial="9" model="Arqus A5"/>\n'
    for c in rig:
        (fx, _, cx), (_, fy, cy), _ = (64 * c.lens.cropped(c.lens.size, -16, -8).matrix).tolist()
        turn = np.diag([1, -1, -1]) @ c.T_camera_world[:3, :3]
        place = " ".join(f'r{i + 1}{j + 1}="{value}"' for (i, j), value in np.ndenumerate(turn))
        (x, y, z), (k1, k2, p1, p2), (width, height) = 1000 * c.centre, c.lens.distortion, c.lens.size
        text += (
            f'<camera active="1" serial="{c.name}" model="Miqus Video">\n'
            f'<fov_video left="16" top="8" right="{width + 15}" bottom="{height + 7}"/>\n'
            f'<transform x="{x}" y="{y}" z="{z}" {place}/>\n'
            f'<intrinsic focalLengthU="{fx}" focalLengthV="{fy}" centerPointU="{cx}" centerPointV="{cy}" '
            f'radialDistortion1="{k1}" radialDistortion2="{k2}" radialDistortion3="0" '
            f'tangentalDistortion1="{p1}" tangentalDistortion2="{p2}"/>\n</camera>\n'
        )
    return {"Calib.qca.txt": text + "</cameras></calibration>\n"}


def ros(rig):
    return {
        f"{c.name}.yaml": f"image_width: {c.lens.size[0]}\nimage_height: {c.lens.size[1]}\ncamera_name: narrow_stereo\n"
        f"camera_matrix:\n  rows: 3\n  cols: 3\n  data: {c.lens.matrix.ravel().tolist()}\n"
        f"distortion_model: {c.lens.model}\n"
        f"distortion_coefficients:\n  rows: 1\n  cols: 4\n  data: {c.lens.distortion.tolist()}\n"
        for c in rig
    }


def panoptic(rig, others=0):
    cameras = [
        {"name": c.name, "type": "hd", "resolution": c.lens.size, "K": c.lens.matrix.tolist()}
        | {"distCoef": c.lens.coefficients, "R": c.T_camera_world[:3, :3].tolist()}
        | {"t": (100 * c.T_camera_world[:3, 3:]).tolist()}
        for c in rig
    ]
    small = [cameras[0] | {"name": f"01_{n:02}", "type": "vga"} for n in range(others)]
    return {"calibration_band1.json": json.dumps({"calibDataSource": "dome", "cameras": small + cameras}, indent=1)}


def colmap(rig, image="{}.jpg"):
    cameras, images = "# Camera list with one line of data per camera:\n", "# Image list with two lines per image:\n"
    for n, c in enumerate(rig):
        (fx, _, cx), (_, fy, cy), _ = c.lens.matrix
        model = "OPENCV_FISHEYE" if c.lens.model == "equidistant" else "OPENCV"
        x, y, z, w = Rotation.from_matrix(c.T_camera_world[:3, :3]).as_quat()
        cameras += line(9 - n, model, *c.lens.size, fx, fy, cx + 0.5, cy + 0.5, *c.lens.distortion)
        images += line(n + 1, w, x, y, z, *c.T_camera_world[:3, 3], 9 - n, image.format(c.name))
        images += line(*[20.5, 1e-05, -1] * 4 * n)
    return {"cameras.txt": cameras, "images.txt": images}


def line(*values):
    return " ".join(map(str, values)) + "\n"


POSED = [
    anipose, pose2sim, freemocap, caliscope, caliscope_config, caliscope_config_by_id, easymocap, kalibr, qualisys,
    panoptic, colmap,
]  # fmt: skip


def saved(folder, files, change=str, encoding="utf-8"):
    folder.mkdir(exist_ok=True, parents=True)
    for name, text in files.items():
        (folder / name).write_bytes(change(text).encode(encoding))
    return folder


def assert_same(found, rig):
    for camera, truth in zip(found.values(), rig, strict=True):
        assert (camera.name, camera.lens.size, camera.lens.model) == (truth.name, truth.lens.size, truth.lens.model)
        assert np.abs(camera.T_camera_world - truth.T_camera_world).max() < 1e-9
        assert np.abs(camera.lens.project(POINTS) - truth.lens.project(POINTS)).max() < 1e-9
