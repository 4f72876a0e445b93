"""The stage that gives bodies their hands. It shares out the crops, of which a CPU can afford few."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hmr_ros.body.describing import Describer
from hmr_ros.body.files import load_body
from hmr_ros.body.hands import HAND_JOINTS, POINTS, WRIST_JOINTS
from hmr_ros.data.bodies import Body
from hmr_ros.data.settings import Settings
from hmr_ros.data.views import View
from hmr_ros.frontend.hand_track import HandTrack, both_hands
from hmr_ros.vision.hand_network import observe_hands
from hmr_ros.vision.pretrained import hand_session

CROPS = 2  # For each person in each frame, unless every view is used. A hand just found or lost gets one more.

Target = tuple[HandTrack, View]


def _best_of_each_hand(ranking: Sequence[Target]) -> list[Target]:
    best: dict[HandTrack, View] = {}
    for track, view in ranking:
        best.setdefault(track, view)
    return list(best.items())


class Hands:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._network = hand_session(settings.device)
        self._describer = Describer(load_body(settings.body_model))
        thorough = self._network.device != "cpu" if settings.thorough is None else settings.thorough
        self._every_view = thorough or settings.stills
        self._tracks: dict[str, tuple[HandTrack, HandTrack]] = {}

    def step(self, views: Sequence[View], bodies: tuple[Body, ...]) -> tuple[Body, ...]:
        """The same bodies with their hands, and with their wrists turned to those."""
        if not bodies:
            return bodies
        stamp = max(view.stamp for view in views)
        if self._settings.no_calibration:  # The other cameras' places are far too rough for fingers.
            views = views[:1]
        known = {} if self._settings.stills else self._tracks
        self._tracks = {body.id: known.get(body.id) or both_hands() for body in bodies}
        fitted = [body for body in bodies if body.fitted]
        for body in fitted:
            for track in self._tracks[body.id]:
                track.begin(body, stamp)
        self._search(views, fitted, [body for body in bodies if not body.coarse])

        hands = np.full((len(bodies), 2, POINTS, 3), np.nan)
        for row, body in enumerate(bodies):
            if body.fitted:
                hands[row] = [track.conclude() for track in self._tracks[body.id]]
        return self._describer.with_hands([replace(body, hands=own) for body, own in zip(bodies, hands, strict=True)])

    def _search(self, views: Sequence[View], fitted: Sequence[Body], everyone: Sequence[Body]) -> None:
        """Each hand gets its best view. A second round spends what is left, or settles a doubt."""
        tracks = [track for body in everyone for track in self._tracks[body.id]]
        wrists, knuckles = (
            np.reshape([body.joints[joints] for body in everyone], (-1, 3)) for joints in (WRIST_JOINTS, HAND_JOINTS)
        )
        others = {track: np.arange(len(tracks)) != row for row, track in enumerate(tracks)}

        def ranked(body: Body) -> list[Target]:
            priorities = {
                (track, view): track.priority(view.camera, knuckles[others[track]])
                for track in self._tracks[body.id]
                for view in views
                if body.seen[WRIST_JOINTS[track.side]] and view.camera.name in body.cameras
            }
            return sorted(filter(priorities.get, priorities), key=priorities.__getitem__, reverse=True)

        def observe(targets: list[Target]) -> None:
            observations = observe_hands(self._network, [(view, track.aim) for track, view in targets])
            for (track, _), observation in zip(targets, observations, strict=True):
                track.offer(observation, wrists[others[track]])

        rankings = [ranked(body) for body in fitted]
        firsts = [targets if self._every_view else _best_of_each_hand(targets) for targets in rankings]
        observe([target for targets in firsts for target in targets])
        seconds = []
        for targets, done in zip(rankings, firsts, strict=True):
            rest = [target for target in targets if target not in done]
            doubtful = [(track, view) for track, view in rest if track.in_doubt]
            seconds += doubtful[:1] or rest[: CROPS - len(done)]
        observe(seconds)
