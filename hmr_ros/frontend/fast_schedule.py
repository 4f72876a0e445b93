"""All of the CPU's shortcuts.

A person's views take turns to be encoded, and optical flow carries each into the frames between its turns. A person
whose pixels have not moved is not estimated again, and one whose prediction is near gets fewer of PaFF's rounds.

Time is counted in the cameras' periods, one for each frame, so a dropped frame earns the next no extra work.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hmr_ros.data.views import BaseView, View, elapsed_s, period_of
from hmr_ros.estimation.interface import Effort, Observed
from hmr_ros.frontend.crop_encoder import CropEncoder, Cutout, aim
from hmr_ros.frontend.followed_crops import FollowedCrop, follow
from hmr_ros.frontend.view_selection import best_views, usable_views
from hmr_ros.tracking.prediction import Prediction
from hmr_ros.tracking.track import State
from hmr_ros.vision.observations import NO_FLOW, CropObservation

FOLLOWED_VIEWS = 4  # At least so many views are fused, even where fewer may be encoded in a frame.
FULL_RATE_S = 1 / 30  # A faster camera gets as many encodings in each frame as one with this period.
SLOWEST_FOLLOWED_S = 0.075  # Neither flow nor a prediction can bridge a longer period, so nothing is skipped then.
SLOW_SHARE, BRISK_M_S = 0.6, 2.0  # A person earns this share of the encodings at rest, and all once a limb is so fast.
STILL_PX = 1.0  # A person is unchanged while no confident keypoint has moved this far in any crop.
REFRESH_S = 0.45  # An unchanged person still has a view encoded this often.
GOOD_AGREEMENT = 0.92  # While the views agree less than this a limb may be lost, and the fit restarts twice as often.


@dataclass(frozen=True, eq=False)
class _Plan:
    """The next frame's crop. It is aimed without this frame's estimate, so that the two can be worked on at once."""

    camera: str
    prediction: Prediction
    stamp: float  # The prediction's.
    lasts_s: float  # A later image is aimed at afresh.

    def aimed(self, views: Sequence[View]) -> Prediction | None:
        """The person in the planned camera alone, if these views have an image of it that is soon enough."""
        own = self.prediction
        for view in views:
            if view.camera.name == self.camera and 0 < (elapsed := elapsed_s(self.stamp, view.stamp)) < self.lasts_s:
                return replace(own, points=own.points + own.velocities * elapsed, cameras={self.camera: view.camera})
        return None


@dataclass(eq=False)
class _Person:
    crops: dict[str, FollowedCrop] = field(default_factory=dict)
    encoded_at: dict[str, float] = field(default_factory=dict)
    well_aimed: set[str] = field(default_factory=set)  # The views that were encoded by a body that several agree on.
    clock: float = 0
    credit: float = 0.2  # Encodings that have been earned and not spent.
    share: float = SLOW_SHARE  # Of the full rate of encodings.
    plan: _Plan | None = None
    started: Cutout | None = None  # The plan's crop, if it was started early.
    restarted_at: float = 0
    still: bool = False
    cameras: Collection[str] = ()  # Those of the last frame.

    def urgency(self, name: str) -> tuple[bool, float]:
        """A view that is not followed goes first, and then the one that has waited longest."""
        return name not in self.crops or self.crops[name].lost, -self.encoded_at.get(name, -np.inf)


def least_effort(prediction: Prediction, views: Sequence[BaseView], count: int) -> Effort:
    """What is enough for this prediction, with `count` views to correct it. Two views take longest to agree."""
    if prediction.state is not State.FITTED or period_of(views) >= SLOWEST_FOLLOWED_S or count == 2:
        return Effort.FULL
    return Effort.REFINE if count >= 3 else Effort.BRIEF


class FastSchedule:
    def __init__(self, encoder: CropEncoder, most_views: int, encodings_per_s: float, calibrated: bool) -> None:
        self._encoder = encoder
        self._most_views = most_views
        self._encodings_per_s = encodings_per_s
        self._calibrated = calibrated
        self.reset()

    def reset(self) -> None:
        self._people: dict[int, _Person] = {}
        self._asked: set[int] = set()  # The keys of the frame so far.
        self._stamp = -np.inf

    def prepare(self, views: Sequence[View]) -> None:
        """Starts the encoder on each planned crop. The result is the same without this."""
        waiting = [person for person in self._people.values() if not person.started]
        aimed = {person: own for person in waiting if person.plan and (own := person.plan.aimed(views))}
        cutouts = aim(views, list(aimed.values()), [list(own.cameras) for own in aimed.values()])
        for person, cutout in zip(aimed, cutouts, strict=True):
            person.started = self._encoder.started(cutout)

    def _earned(self, views: Sequence[View], person: _Person) -> float:
        """The encodings that a person has once a frame's are added. It is rounded, since stamps are."""
        return round(person.credit + person.share * self._encodings_per_s * max(period_of(views), FULL_RATE_S), 3)

    def _plan(self, views: Sequence[View], person: _Person, prediction: Prediction) -> None:
        """Chooses the view of a moving person that the next frame will encode, unless another gets lost.

        Flow follows a slow person for longer, as long as another view can correct one in which it slips.
        """
        speed = np.sqrt(np.square(np.atleast_2d(prediction.velocities)).sum(-1).max())
        person.share = min(SLOW_SHARE + (1 - SLOW_SHARE) * speed / BRISK_M_S, 1) if len(prediction.seen_by) > 1 else 1
        person.plan = person.started = None
        names = [name for name in usable_views(prediction) if name in person.crops]
        if names and not person.still and prediction.state is State.FITTED and self._earned(views, person) >= 1:
            lasts_s = 1.5 * period_of(views) if self._calibrated and period_of(views) < SLOWEST_FOLLOWED_S else 0
            person.plan = _Plan(max(names, key=person.urgency), prediction, self._stamp, lasts_s)

    def observe(self, views: Sequence[View], predictions: Sequence[Prediction]) -> list[Observed[CropObservation]]:
        people = self._advance(views, predictions)
        chosen = [self._choose(*pair) for pair in zip(people, predictions, strict=True)]
        placed = [_placed(views, *pair) for pair in zip(predictions, chosen, strict=True)]
        followable = [_followable(*row) for row in zip(people, predictions, placed, strict=True)]
        waiting = [_waiting(*row) for row in zip(people, predictions, followable, strict=True)]
        _follow(people, followable, [own.keys() - later for own, later in zip(followable, waiting, strict=True)])
        held = list(map(_held, people, followable))
        still = list(map(_is_still, people, predictions, chosen, held, waiting))
        due = list(map(self._due, people, predictions, placed, held, still))
        needed = [() if s and not d else later - set(d) for later, s, d in zip(waiting, still, due, strict=True)]
        _follow(people, followable, needed)
        held = list(map(_held, people, followable))
        self._encode(views, people, predictions, due, held)

        results = []
        for row, (person, prediction) in enumerate(zip(people, predictions, strict=True)):
            crops = [person.crops[name] for name in chosen[row] if name in held[row] or name in due[row]]
            person.still = still[row]
            unchanged = still[row] and not due[row]
            effort = Effort.UNCHANGED if unchanged else self._effort(person, prediction, views, crops)
            results.append(Observed([crop.observation for crop in crops], prediction, effort))
            self._plan(views, person, prediction)
        return results

    def _advance(self, views: Sequence[View], predictions: Sequence[Prediction]) -> list[_Person]:
        """Moves these people's clocks on. A new frame forgets the people who were not asked for in the last."""
        stamp = max(view.stamp for view in views)
        if stamp != self._stamp:
            self._people = {key: self._people[key] for key in self._asked}
            self._asked = set()
            self._stamp = stamp
        self._asked.update(prediction.key for prediction in predictions)
        people = [self._people.setdefault(prediction.key, _Person()) for prediction in predictions]
        for person, prediction in zip(people, predictions, strict=True):
            person.clock = round(person.clock + period_of(views), 5)
            if prediction.origin is not None:  # A camera that is back from a gap may settle the distance at once.
                person.encoded_at = {name: at for name, at in person.encoded_at.items() if name in person.cameras}
            person.cameras = prediction.cameras
        return people

    def _choose(self, person: _Person, prediction: Prediction) -> list[str]:
        """A camera that was tried in vain regains its promise over a second."""
        promise = {name: min(person.clock - person.encoded_at.get(name, -1), 1) for name in usable_views(prediction)}
        if not self._calibrated and promise:
            promise[next(iter(promise))] = np.inf  # The first camera is the world.
        return best_views(prediction, promise, max(self._most_views, FOLLOWED_VIEWS))

    def _due(
        self, person: _Person, prediction: Prediction, views: dict[str, View], held: list[str], still: bool
    ) -> list[str]:
        """The views to encode: those that cannot be followed, then as many as the period earns, lost ones first."""
        if not views or (still and person.clock - max(person.encoded_at.values()) < REFRESH_S):
            return []

        always = [name for name, view in views.items() if not _can_follow(view, prediction)]
        if prediction.origin is not None:  # A second view is worth too much to wait for its first turn.
            always += [name for name in views if name not in always and name not in person.encoded_at]
        earned = self._earned(list(views.values()), person)
        person.credit = earned % 1
        ranked = sorted((name for name in views if name not in always), key=person.urgency, reverse=True)
        count = max(int(earned), still or not held)
        return (always + ranked[:count])[: self._most_views]

    def _encode(
        self,
        views: Sequence[View],
        people: Sequence[_Person],
        predictions: Sequence[Prediction],
        due: Sequence[list[str]],
        held: Sequence[list[str]],
    ) -> None:
        rows = [(row, name) for row, names in enumerate(due) for name in names]
        cutouts = _cutouts(views, [(people[row], predictions[row], name) for row, name in rows])
        images = {view.camera.name: view.image for view in views}
        for (row, name), observation in zip(rows, self._encoder.encode(cutouts), strict=True):
            person = people[row]
            velocities = person.crops[name].trail.velocities if name in held[row] else NO_FLOW.shifts
            person.crops[name] = FollowedCrop.encoded_from(images[name], observation, velocities)
            person.encoded_at[name] = person.clock
            if predictions[row].state is State.FITTED and predictions[row].origin is None:
                person.well_aimed.add(name)

    def _effort(
        self, person: _Person, prediction: Prediction, views: Sequence[View], crops: list[FollowedCrop]
    ) -> Effort:
        for crop in crops:
            crop.estimated = crop.observation
        count = sum(crop.observation.camera.name in prediction.seen_by for crop in crops)
        slipped = prediction.agreement < GOOD_AGREEMENT and person.clock - person.restarted_at >= REFRESH_S / 2
        # That the person has not moved is worth one more view.
        effort = least_effort(prediction, views, count + person.still) if self._calibrated else Effort.FULL
        if effort is Effort.REFINE and not slipped and person.well_aimed.issuperset(prediction.seen_by):
            return effort
        person.restarted_at = person.clock
        return Effort.BRIEF if effort is Effort.REFINE else effort


def _placed(views: Sequence[View], prediction: Prediction, names: Sequence[str]) -> dict[str, View]:
    """The views with these names, with their cameras where they stand in the person's world."""
    return {
        name: view if view.camera is prediction.cameras[name] else replace(view, camera=prediction.cameras[name])
        for view in views
        if (name := view.camera.name) in names
    }


def _can_follow(view: View, prediction: Prediction) -> bool:
    return prediction.state is not State.TENTATIVE and view.period < SLOWEST_FOLLOWED_S


def _followable(person: _Person, prediction: Prediction, views: dict[str, View]) -> dict[str, View]:
    return {
        name: view
        for name, view in views.items()
        if (crop := person.crops.get(name)) and not crop.lost and crop.observation.camera.lens is view.camera.lens
        if _can_follow(view, prediction)
    }


def _waiting(person: _Person, prediction: Prediction, followable: Collection[str]) -> set[str]:
    """The views that flow may not have to follow: a still person's but for one, and the next to be encoded."""
    if person.still and (witnesses := [name for name in prediction.clear_views if name in followable]):
        return set(followable) - {min(witnesses, key=lambda name: person.crops[name].observation.stamp)}
    return {name for name in followable if person.plan and name == person.plan.camera and len(followable) > 2}


def _cutouts(views: Sequence[View], orders: Sequence[tuple[_Person, Prediction, str]]) -> list[Cutout]:
    """For each person in a camera: the planned crop, which may have been started, or else one by the prediction."""
    named = {view.camera.name: view for view in views}
    cutouts, aims = {}, {}
    for row, (person, prediction, name) in enumerate(orders):
        view, started = named[name], person.started
        planned = person.plan and person.plan.aimed([view])
        if planned and started and (started.camera, started.stamp) == (view.camera, view.stamp):
            cutouts[row] = started
        else:
            aims[row] = planned or prediction
    cutouts.update(zip(aims, aim(views, list(aims.values()), [[orders[row][2]] for row in aims]), strict=True))
    return [cutouts[row] for row in range(len(orders))]


def _follow(people: Sequence[_Person], views: Sequence[dict[str, View]], names: Sequence[Collection[str]]) -> None:
    rows = [(person, own, name) for person, own, wanted in zip(people, views, names, strict=True) for name in wanted]
    follow([person.crops[name] for person, _, name in rows], [own[name] for _, own, name in rows])


def _held(person: _Person, followable: Collection[str]) -> list[str]:
    return [name for name in followable if not person.crops[name].lost]


def _is_still(
    person: _Person, prediction: Prediction, chosen: list[str], held: list[str], unfollowed: Collection[str]
) -> bool:
    clear = [name for name in prediction.clear_views if name not in unfollowed]
    unmoved = [name in held and person.crops[name].moved_px < STILL_PX for name in clear]
    all_there = all(name in prediction.cameras for name in prediction.seen_by)
    # A first fit is rough, and is not left to stand before each view has had a turn.
    if not set(chosen) <= (person.well_aimed if prediction.origin is None else person.encoded_at.keys()):
        return False
    return prediction.state is State.FITTED and all_there and bool(unmoved) and all(unmoved)
