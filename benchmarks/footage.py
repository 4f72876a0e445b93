"""The recordings that are timed: the demo played forth and back, and rendered people who move as its man does."""

from contextlib import ExitStack
from functools import cache
from itertools import islice

import cv2
import numpy as np

from hmr_ros import HmrError, Pipeline, Recording, Settings, fitted
from hmr_ros.body.files import load_body
from hmr_ros.body.landmarks import sampled_points
from hmr_ros.body.pose import Pose
from hmr_ros.recordings.demo import demo_folder
from hmr_ros.recordings.results import LABELS_FILE, Table
from hmr_ros.render.overlay import video_writer
from hmr_ros.rig.calibration import rig_as_toml
from hmr_ros.training.comparison import compare, poses_of

SIZES = {"480p": (640, 480), "720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}
RATE = 30


def there_and_back(items, count):
    lap = items + items[-2:0:-1]
    return [lap[number % len(lap)] for number in range(count)]


@cache
def demo_bodies():
    """The man at 30 Hz, as well as we can recover him. This is a model's output, and no independent reference."""
    frames = Pipeline(Settings(temporal="full", thorough=True)).run(Recording(demo_folder()))
    return [max(frame.bodies, key=lambda body: len(body.cameras)) for frame in islice(frames, 0, None, 2)]


def demo(work, size, count):
    folder = work / f"demo-{size}-{count}"
    if not (folder / LABELS_FILE).exists():
        folder.mkdir(parents=True, exist_ok=True)
        recording, scale = Recording(demo_folder()), SIZES[size][1] / 1080
        frames = [
            [view.image.rgb(tuple(2 * round(side * scale / 2) for side in view.image.size)) for view in views]
            for views in islice(recording, 0, None, 2)
        ]
        with ExitStack() as stack:
            writers = [stack.enter_context(video_writer(folder / f"{n}.mp4", 1 / RATE)) for n in recording.cameras]
            for pictures in there_and_back(frames, count):
                for writer, picture in zip(writers, pictures, strict=True):
                    writer.write(picture)
        cameras = [view.camera for view in next(iter(recording))]
        sized = [fitted(camera, picture.shape[1::-1]) for camera, picture in zip(cameras, frames[0], strict=True)]
        (folder / "calibration.toml").write_text(rig_as_toml(sized))
        keypoints = [body.keypoints for body in there_and_back(demo_bodies(), count)]
        np.savez(folder / LABELS_FILE, frame=np.arange(count), keypoints=keypoints)
    return folder


def rendered(work, cameras, people, size, count):
    folder = work / f"rendered-{cameras}-{people}-{size}-{count}"
    if not (folder / LABELS_FILE).exists():
        from hmr_ros.training.stage import Script, Stage

        script = Script(cameras, count, RATE, "room", people, SIZES[size], "as captured", cluttered=False)
        Stage(props(), script).record(folder)
    return folder


def empty_room(size):
    """A few pictures of one patterned wall, each with its own noise."""
    rng = np.random.default_rng(0)
    wall = cv2.resize(rng.integers(60, 200, (9, 16, 3), np.uint8), SIZES[size], interpolation=cv2.INTER_NEAREST)
    return [wall + rng.integers(0, 6, wall.shape, np.uint8) for _ in range(7)]


def props():
    from hmr_ros.training.photographs import Photographs
    from hmr_ros.training.postures import Postures
    from hmr_ros.training.renderer import shared_renderer
    from hmr_ros.training.scenes import Props
    from hmr_ros.training.wardrobe import Wardrobe

    model, rng = load_body(), np.random.default_rng(1)
    clip = Pose.stack([model.pose_of(body) for body in demo_bodies()])
    backdrop = Photographs([cv2.resize(rng.integers(60, 220, (30, 30, 3), np.uint8), (900, 900))], rng)
    return Props(model, Postures([clip], rng), Wardrobe(model), backdrop, shared_renderer(), rng)


def error_of(arrays, folder):
    """Over COCO's keypoints in the world, in millimetres; and the percentage of the true bodies that were found."""
    model, labels = load_body(), dict(np.load(folder / LABELS_FILE))
    if "keypoints" not in labels:
        poses = poses_of(model, labels, "The labels")
        labels["keypoints"] = sampled_points(model).positions(model.posed(poses))[:, :17]
    kept = np.isin(labels["frame"], np.arange(arrays["frame"].max(initial=0) + 1)[arrays.get("asked", slice(None))])
    try:
        row = compare(model, arrays, {name: labels[name][kept] for name in ("frame", "keypoints")})
    except HmrError:
        return {"error, mm": np.nan, "found, %": 0}
    return {"error, mm": row["world_mpjpe_mm"], "found, %": row["recall"]}


def arrays_of(frames):
    table = Table()
    for frame in frames:
        table.add(frame)
    return table.arrays("world", load_body().name)
