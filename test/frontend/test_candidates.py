import numpy as np
import pytest

from hmr_ros.frontend.candidates import Candidates, Snapshot
from hmr_ros.frontend.scanning import Scanner
from hmr_ros.vision.detector import Proposal
from support import scenes


@pytest.mark.parametrize(("score", "surrounded", "kept"), [(0.35, [1], 0), (0.35, [], 1), (0.6, [1], 1)])
def test_a_weak_box_on_a_known_person_is_left_to_the_other_cameras_only_if_there_are_some(score, surrounded, kept):
    view = scenes.views_of(scenes.walk_images()[0], 0)[0]
    candidates, meshes = Candidates(Scanner(view)), {1: np.array([100.0, 50, 200, 400])}
    snapshot = Snapshot(view.camera, 0, view.image.thumbnail, meshes, None, surrounded)
    candidates.propose(Proposal(np.array([120.0, 300, 320, 400]), score, cut_off=False), snapshot, 0)
    assert len(candidates.all) == kept
