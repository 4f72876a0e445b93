from hmr_ros.tracking.ids import QUARANTINE_S, Ids


def test_pooled_ids_are_reused_longest_idle_first_and_only_after_the_quarantine():
    ids = Ids(2)
    assert [ids.take(0), ids.take(0), ids.take(0)] == ["p1", "p2", None]
    ids.give_back("p2", 1)
    ids.give_back("p1", 2)
    assert ids.take(QUARANTINE_S) is None
    assert ids.take(QUARANTINE_S + 5) == "p2"
