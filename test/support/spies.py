"""Counts the calls of some functions, and lets them run."""

from collections import Counter

from hmr_ros.frontend.crop_encoder import CropEncoder
from hmr_ros.paff import model, start
from hmr_ros.vision import flow


def watch_steps(monkeypatch):
    """A counter of the calls of each of PaFF's steps, and of the crops that are encoded and followed."""
    counts = Counter()

    def spy(owner, name, **counted):
        original = getattr(owner, name)

        def spying(*arguments, **options):
            counts.update({key: count(arguments) for key, count in counted.items()})
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, spying)

    def once(_):
        return 1

    spy(CropEncoder, "encode", encoder=lambda arguments: bool(arguments[1]), crops=lambda arguments: len(arguments[1]))
    spy(flow, "follow", followed=lambda arguments: len(arguments[0]))
    spy(model.Paff, "estimate", start=once)
    spy(start, "align", aligner=once)
    spy(start, "solve_translation", solver=once)
    spy(model.Paff, "feed_back", rounds=once)
    return counts
