"""`full` smoothing: looks ahead of each frame, and gives each person one shape once the recording has ended."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hmr_ros.body.describing import Describer
from hmr_ros.body.model import BodyModel
from hmr_ros.data.bodies import POSE_FIELDS, Body, Frame
from hmr_ros.geometry import Array
from hmr_ros.inference.threads import one_blas_thread
from hmr_ros.paff.weights import TemporalWeights
from hmr_ros.temporal.multishot import Path
from hmr_ros.temporal.objective import Weighting
from hmr_ros.temporal.people import Entry, People, Person
from hmr_ros.temporal.thmmr import CENTRE

LOOK_AHEAD = 30  # Frames that the smoother sees past each frame, at least.
NOTHING = np.zeros(0)


@dataclass(frozen=True, eq=False)
class _Block:
    """Frames that wait for nothing but the shapes, in little more memory than their results."""

    frames: list[Frame]  # Only coarse bodies have their poses.
    members: list[list[tuple[int | None, bool]]]  # Each body's person by number, if any, and whether it is new.
    paths: dict[int, tuple[Path, list[Body]]]


def _bare(body: Body) -> Body:
    """Only what smoothing leaves as it is."""
    if body.coarse:
        return body
    arrays: dict[str, Any] = dict.fromkeys((*POSE_FIELDS, "velocities"), NOTHING)
    kept: dict[str, Any] = {"covariance": body.covariance.astype(np.float32), "evidence": None}
    return replace(body, **arrays | kept)


def _closed(entries: list[Entry], count: int) -> _Block:
    """The first `count` of the entries, which end in the newest."""
    held = Counter(person for _, members in entries for person, window in members if window)
    frames = [replace(frame, bodies=tuple(map(_bare, frame.bodies))) for frame, _ in entries[:count]]
    bodies: dict[Person, list[Body]] = defaultdict(list)
    for frame, (_, members) in zip(frames, entries, strict=False):
        for body, (person, window) in zip(frame.bodies, members, strict=True):
            if person and window:
                bodies[person].append(body)
    return _Block(
        frames,
        [[(person.number if person else None, bool(window)) for person, window in own] for _, own in entries[:count]],
        {person.number: (person.smoother.path(held[person], len(own)), own) for person, own in bodies.items()},
    )


def _opened(block: _Block, describer: Describer, shapes: dict[str, Array], last: dict[int, Body]) -> Iterator[Frame]:
    with one_blas_thread():
        coming = {
            number: iter(describer.moved(bodies, path.shaped(shapes[bodies[0].id]), path.velocities))
            for number, (path, bodies) in block.paths.items()
        }
    for frame, members in zip(block.frames, block.members, strict=True):
        smoothed = []
        for body, (number, fresh) in zip(frame.bodies, members, strict=True):
            if number is None:
                smoothed.append(body)
            else:
                last[number] = next(coming[number]) if fresh else body.held_as(last[number])
                smoothed.append(last[number])
        yield replace(frame, bodies=tuple(smoothed))


def smooth_offline(
    model: BodyModel, weights: TemporalWeights, frames: Iterable[Frame], weighting: Weighting | None = None
) -> Iterator[Frame]:
    """The same frames, once they have all come."""
    describer, blocks, entries, due = Describer(model), deque[_Block](), list[Entry](), list[Entry]()
    people = People(describer, weights.network, weights.reads, weighting or Weighting(), 2 * LOOK_AHEAD + CENTRE)
    shapes, counts = dict[str, Array](), Counter[str]()
    for frame in frames:
        # Fusion keeps learning a shape, so each frame's betas weigh by the square of the number before it.
        for body in (body for body in frame.bodies if body.fitted or (body.id not in shapes and not body.coarse)):
            counts[body.id] += 1
            before = shapes.get(body.id, body.betas)
            shapes[body.id] = before + (body.betas - before) * 3 / (counts[body.id] + 2)
        people.add(frame)
        due += people.due(CENTRE)
        if len(entries) + len(due) == 2 * LOOK_AHEAD:
            with one_blas_thread():
                entries += people.smoothed(due)
                blocks.append(_closed(entries, LOOK_AHEAD))
            del entries[:LOOK_AHEAD], due[:]
    with one_blas_thread():
        entries += people.smoothed(due + people.due(0))
        blocks.append(_closed(entries, len(entries)))
    last: dict[int, Body] = {}
    while blocks:
        yield from _opened(blocks.popleft(), describer, shapes, last)
