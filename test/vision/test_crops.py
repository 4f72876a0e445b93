import av
import numpy as np
import pytest

from hmr_ros import Image
from hmr_ros.body.landmarks import HIPS, SHOULDERS, sampled_points
from hmr_ros.vision.crops import CENTRE, HEIGHT, WIDTH, Crops, cut
from support import scenes


def aimed(model, camera):
    points = sampled_points(model).positions(model.posed(scenes.walker(0)))
    return points, Crops.aimed(camera.centre[None], points)[0]


@pytest.mark.parametrize("camera", scenes.RIG, ids=lambda camera: camera.name)
def test_a_crop_is_an_upright_pinhole_view_of_the_whole_body(model, camera):
    points, crop = aimed(model, camera)
    pixels = crop.project(points)
    assert np.allclose(crop.project(points[HIPS].mean(0)[None]), CENTRE)
    assert np.abs(pixels[SHOULDERS].mean(0) - CENTRE - (0, -55)).max() < 15
    assert ((pixels > 0) & (pixels < (WIDTH, HEIGHT))).all()
    # An image whose red and green say where each pixel is.
    ramps = np.dstack(
        [*np.meshgrid(*(np.arange(side) / 3 for side in camera.lens.size)), np.zeros(camera.lens.size[::-1])]
    )
    x, y = pixels.round().astype(int).T
    read = 3.0 * cut(Image.packed(ramps.round().astype(np.uint8)), camera, crop)[y, x, :2]
    assert np.abs(read - camera.project(points)).max() < 4


@pytest.mark.parametrize("full_range", [False, True])
def test_a_decoders_planes_give_the_crop_that_rgb_gives(model, full_range):
    rgb, camera = scenes.walk_images()[0][0], scenes.RIG[0]
    frame = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(format="yuvj420p" if full_range else "yuv420p")
    planes = [np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes]
    crops = [
        cut(image, camera, aimed(model, camera)[1])
        for image in (Image.packed(rgb), Image.yuv(*planes, full_range=full_range))
    ]
    assert np.abs(np.subtract(*crops, dtype=float)).mean() < 1.5
