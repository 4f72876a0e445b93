import numpy as np

from hmr_ros import Settings
from hmr_ros.frontend.remote import Edge, Wanted
from hmr_ros.pipeline.assembly import for_edges
from support import scenes


def test_edges_and_fusion_find_and_follow_the_person():
    fusion, edges, wanted, frames = for_edges(Settings()), [Edge(Settings()) for _ in scenes.RIG], None, []
    for number, images in enumerate(scenes.walk_images()):
        views = [
            edge.step(view, wanted) for edge, view in zip(edges, scenes.views_of(images, number / 30), strict=True)
        ]
        frames.append(fusion.step(views[: 4 if number < 7 else 3]))
        wanted = Wanted.of(fusion.tracks.active, number / 30)
    assert [len(frame.bodies) for frame in frames[2:]] == [1] * 8
    assert (frames[6].bodies[0].cameras, frames[-1].bodies[0].cameras) == (tuple("abcd"), tuple("abc"))
    assert np.max([scenes.error_of(frames[n].bodies[0].joints, scenes.walker(n)) for n in range(2, 10)]) < 0.045
