import numpy as np
import pytest

from hmr_ros.frontend.candidates import Candidate, Candidates, Snapshot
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


@pytest.mark.parametrize(("logit", "turns"), [(3, [0, 0.5, 1.5, 3.25, 6.5]), (-3, []), (None, [0])])
def test_a_still_person_whom_no_mesh_fits_is_tried_again_ever_more_rarely(logit, turns):
    candidate = Candidate(np.array([0, 0, 99, 99]), 0.6, None, 0, logit=logit)
    assert list(filter(candidate.takes_turn_to_fit, np.arange(0, 10, 0.25))) == turns
