from dataclasses import replace

import numpy as np
import pytest

from hmr_ros.frontend.candidate import Candidate, Snapshot
from hmr_ros.frontend.candidates import Candidates
from hmr_ros.frontend.matching import joined
from hmr_ros.frontend.scanning import Scanner
from hmr_ros.vision.detector import Proposal, Tile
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


LYING, TILE = np.array([100.0, 200, 300, 270]), Tile(200, 200, 400)
STANDING, LEGS = np.array([100.0, 100, 200, 300]), np.array([150.0, 250, 400, 320])


def verified(candidates, snapshot, verifier, probe, box=LYING, clock=0):
    """A new box, with DETR's verdict and then, if it is asked for, the probe's."""
    candidates.all.append(target := Candidate(box, 0.4, snapshot, clock))
    candidates.judge(target, TILE, [Proposal(box, verifier, cut_off=False)], snapshot, clock)
    if target.pending:
        assert not target.person
        candidates.judge_again(target, TILE, [Proposal(LYING, probe, cut_off=False)], snapshot, clock)
    return target


@pytest.fixture
def watched():
    view = scenes.views_of(scenes.walk_images()[0], 0)[0]
    return Candidates(Scanner(view)), Snapshot(view.camera, 0, view.image.thumbnail, {}, None)


@pytest.mark.parametrize(("verifier", "probe", "person"), [(-4, 6, True), (3, -4, False), (6, None, True)])
def test_a_doubtful_verdict_waits_for_the_probe(watched, verifier, probe, person):
    assert verified(*watched, verifier, probe).person == person


def test_two_boxes_on_one_person_who_lies_make_one_person(watched):
    verified(*watched, -4, 6)
    verified(*watched, -4, 6, box=LYING + np.array([130, 0, -20, 0]))
    assert sum(own.person for own in watched[0].all) == 1


@pytest.mark.parametrize(("later_s", "logit"), [(1, 2), (10, 4)])
def test_a_recent_refusal_weighs_on_a_doubtful_verdict_in_its_place(watched, later_s, logit):
    verified(*watched, -4, -4)
    watched[0].all.clear()
    assert verified(*watched, 4, 1, clock=later_s).logit == logit


def test_two_doubtful_things_in_one_tile_are_each_verified_once(watched):
    candidates, snapshot = watched
    view = scenes.views_of(scenes.walk_images()[0], 0)[0]
    things = [Proposal(np.array([left, 100.0, left + 60, 300]), 1, cut_off=False) for left in (80, 240)]
    candidates.propose(Proposal(things[0].box, 0.6, cut_off=False), snapshot, 0)
    for _ in things:
        (target,) = candidates.to_verify(view, snapshot, 0)
        candidates.judge(target, TILE, things, snapshot, 0)
        candidates.judge_again(target, TILE, [], snapshot, 0)
    assert not candidates.to_verify(view, snapshot, 0)


@pytest.mark.parametrize(("box", "score", "due"), [(LYING, 0.4, False), (LYING, 0.8, True), (STANDING, 0.4, True)])
def test_a_slight_box_that_the_probe_refused_goes_to_detr_once_it_has_grown(watched, box, score, due):
    candidates, snapshot = watched
    target = verified(candidates, snapshot, -4, -4)
    target.kept_from_detr = True
    target.renewed(box, score, snapshot, 0)
    assert (target.verified_in is None, target.logit is None) == (due, due)


def test_a_verdict_on_an_older_image_does_not_refuse_a_mesh_that_has_come_since(watched):
    candidates, snapshot = watched
    target = Candidate(STANDING, 0.6, snapshot, 0)
    mesh = Candidate(STANDING, 1, replace(snapshot, stamp=0.1), 0.1, key=2)
    candidates.all += [target, mesh]
    candidates.judge(target, TILE, [], snapshot, 0.2)
    assert (target.logit, mesh.logit) == (-4, None)


@pytest.mark.parametrize(("probe_only", "people"), [(True, [[100, 100, 400, 320]]), (False, [STANDING, LEGS])])
def test_what_only_the_probe_finds_beside_a_person_is_a_piece_of_them(probe_only, people):
    pieces = [Candidate(STANDING, 1, None, 0, logit=4), Candidate(LEGS, 0.3, None, 0, logit=2, probe_only=probe_only)]
    assert np.array_equal(list(joined(pieces).values()), people)


def test_looking_where_someone_was_lost_does_not_make_their_last_box_fresh(watched):
    candidates, snapshot = watched
    target = verified(candidates, snapshot, 6, None, STANDING)
    candidates.look_at(STANDING + 5, replace(snapshot, stamp=1), 1)
    assert (candidates.all, target.detected_at, target.detected_in) == ([target], 0, snapshot)
    candidates.look_at(STANDING + 200, snapshot, 1)
    assert [own.logit for own in candidates.all] == [4, None]


def test_a_mesh_is_refused_only_by_a_verdict_of_its_own_and_then_goes_to_the_probe(watched):
    candidates, snapshot = watched
    snapshot = replace(snapshot, meshes={2: STANDING})
    target, mesh = Candidate(STANDING + 150, 0.6, snapshot, 0), Candidate(STANDING, 1, snapshot, 0, key=2)
    candidates.all += [target, mesh]
    candidates.judge(target, TILE, [], snapshot, 0)
    assert (target.logit, mesh.logit, mesh.pending) == (-4, None, False)
    candidates.judge(mesh, TILE, [], snapshot, 0)
    assert (mesh.logit, mesh.pending) == (None, True)
