"""Measures weights on encoded scenes, each alone and from a cold start. The ablations live only here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.body.landmarks import COCO, HIPS
from hmr_ros.body.pose import Pose
from hmr_ros.geometry import transforms
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.geometry.rotations import transposed
from hmr_ros.paff.feedback import ROUNDS, Priors, Round
from hmr_ros.paff.model import Fused, Paff
from hmr_ros.paff.start import Estimates, Start, cold_start
from hmr_ros.paff.weights import Card
from hmr_ros.training import metrics
from hmr_ros.training.baselines import KeypointFit, landmark_offsets, triangulate
from hmr_ros.training.shards import Samples
from hmr_ros.vision.crops import CENTRE

VIEWS = (1, 2, 3, 4, 8)
CALIBRATED_COVERAGE = 94.5  # Percent, at least. The next factor up takes it to about 95.
INFLATIONS = np.geomspace(1, 400, 28)
Row = dict[str, float]


@dataclass(frozen=True, eq=False)
class Trial:
    """One scene with some of its views."""

    paff: Paff
    scene: Samples
    estimates: Estimates

    def start(self, estimates: Estimates | None = None, calibrated: bool = True) -> Start:
        return cold_start(self.paff.model, self.scene.crops, estimates or self.estimates, calibrated)

    def rounds(self, start: Start, calibrated: bool = True) -> list[Fused]:
        return list(self.paff.rounds(start, self.scene.encoded, Priors(calibrated), cold=True))

    def grid_init(self) -> Pose:
        """The views' own estimates are replaced by what the start network makes of the grid alone."""
        encoded = self.scene.encoded
        typical = np.broadcast_to(_STANDING, encoded.landmarks.shape).astype(np.float32)
        return self.rounds(self.start(self.paff.estimate(replace(encoded, landmarks=typical))))[-1].pose

    def pass_new_t(self) -> Pose:
        """Each round starts again from the solver's translation, as the paper's second stage would hand on."""
        start = self.start()
        now = Round.of(self.paff.points, start, Priors())
        for number in range(ROUNDS):
            pose = self.paff.feed_back(now, self.scene.encoded, number, cold=True).pose
            now = Round.of(self.paff.points, replace(start, pose=replace(pose, position=start.pose.position)), Priors())
            now = replace(now, root_prior=None)
        return pose

    def without_aligner(self) -> Pose:
        """The first view's orientation stands for all."""
        first = transposed(self.scene.crops.T_crop_world[0, :3, :3]) @ self.estimates.R_crop_body[0]
        agreed = self.scene.crops.T_crop_world[:, :3, :3] @ first
        return self.rounds(self.start(replace(self.estimates, R_crop_body=agreed)))[-1].pose

    def without_solver(self) -> Pose:
        """The mean of the views' own translations, and the mean shape."""
        start, crops = self.start(), self.scene.crops
        position = (transforms.origin(crops.T_crop_world) + self.estimates.offsets(crops)).mean(0)
        pose = replace(start.pose, position=position, betas=0 * start.pose.betas)
        return self.rounds(replace(start, pose=pose, root_prior=None))[-1].pose

    def without_features(self) -> Pose:
        """The network is trained for this too, on a share of its scenes."""
        encoded = self.scene.encoded
        coarse, middle, fine = (
            np.zeros(level.shape, np.int8) for level in (encoded.coarse, encoded.middle, encoded.fine)
        )
        blank = replace(encoded, coarse=coarse, middle=middle, fine=fine)
        return list(self.paff.rounds(self.start(), blank, Priors(), cold=True))[-1].pose

    def uncalibrated(self) -> Pose:
        return self.rounds(self.start(calibrated=False), calibrated=False)[-1].pose


_STANDING = np.r_[CENTRE, -3, 3, CENTRE, np.zeros(6)]  # Landmarks that say nothing.


def error_with_fewer_views(paff: Paff, scenes: Sequence[Samples], views: int) -> float:
    """The joints' mean error in millimetres, each scene from a few of its views, which take turns."""
    errors = []
    for number, whole in enumerate(scenes):
        own = np.random.default_rng(number).permutation(whole.views)[:views]
        scene = replace(whole, crops=whole.crops[own], encoded=whole.encoded[own])
        trial = Trial(paff, scene, paff.estimate(scene.encoded))
        found, truth = (paff.model.posed(pose).joints for pose in (trial.rounds(trial.start())[-1].pose, whole.pose))
        errors.append(found - truth - (found[0] - truth[0]) * (views == 1))  # One view hardly fixes the distance.
    return 1000 * float(np.linalg.norm(errors, axis=-1).mean())


class Evaluation:
    def __init__(self, paff: Paff, shards: Sequence[Samples], scenes: int | None = None) -> None:
        self._paff, self._first = paff, shards[0]
        self._scenes = [(shard, index) for shard in shards for index in range(len(shard))][:scenes]
        self._truth = Pose.stack([shard.pose[index] for shard, index in self._scenes])
        self.views = min(shard.views for shard, _ in self._scenes)

    def _trials(self, views: int) -> list[Trial]:
        scenes = [shard.pick(index, slice(views)) for shard, index in self._scenes]
        return [Trial(self._paff, scene, self._paff.estimate(scene.encoded)) for scene in scenes]

    def _row(self, poses: Sequence[Pose]) -> Row:
        return metrics.body_metrics(self._paff.model, Pose.stack(poses), self._truth)

    def _coverage(self, results: Sequence[Fused], views: int, card: Card) -> float:
        poses = Pose.stack([fused.pose for fused in results])
        problem = Quadratic.stack([fused.update.problem for fused in results])
        joints, jacobian = self._paff.joints.linearised(self._paff.model.posed(poses))
        errors = joints - self._paff.model.posed(self._truth).joints
        return metrics.coverage(errors, card.covariance(problem, poses, jacobian, views))

    def inflation(self) -> list[float]:
        """`Card.inflation`, so that the covariance is honest on these scenes."""
        factors = []
        for views in range(1, min(self.views, 4) + 1):
            results = [trial.rounds(trial.start())[-1] for trial in self._trials(views)]
            honest = (f for f in INFLATIONS if self._coverage(results, views, Card("", f[None])) >= CALIBRATED_COVERAGE)
            factors.append(round(float(next(honest, INFLATIONS[-1])), 1))
        return factors

    def rows(self, ablations: bool) -> Iterator[tuple[str, Row]]:
        for views in (count for count in VIEWS if count <= self.views):
            trials, label = self._trials(views), f"{views} view{'s' * (views > 1)}"
            rounds = [trial.rounds(trial.start()) for trial in trials]
            coverage = self._coverage([own[-1] for own in rounds], views, self._paff.weights.card)
            yield f"{label}: PaFF", self._row([own[-1].pose for own in rounds]) | {"coverage": coverage}
            if ablations and views in (2, 4):
                yield from ((f"{label}: {name}", row) for name, row in self._baselines(trials, rounds))
            if ablations and views == 4:
                yield from ((f"{label}: {name}", row) for name, row in self._ablations(trials, rounds))

    def _baselines(self, trials: list[Trial], rounds: list[list[Fused]]) -> Iterator[tuple[str, Row]]:
        points, first = self._paff.points, self._first
        fitter = KeypointFit(points, landmark_offsets(points, first.pose, first.crops, first.encoded.landmarks))
        yield (
            "keypoint fit",
            self._row([fitter(t.start().pose, t.scene.crops, t.scene.encoded.landmarks)[0] for t in trials]),
        )
        truth = points.positions(points.model.posed(self._truth))[:, : len(COCO)]
        for name, found in (
            ("PaFF, COCO keypoints", [own[-1].update.after.body.points for own in rounds]),
            ("triangulation, COCO keypoints", [triangulate(t.scene.crops, t.scene.encoded.landmarks) for t in trials]),
        ):
            keypoints = np.array(found)[:, : len(COCO)]
            yield name, metrics.point_metrics(keypoints, truth, keypoints[:, HIPS].mean(1), truth[:, HIPS].mean(1))

    def _ablations(self, trials: list[Trial], rounds: list[list[Fused]]) -> Iterator[tuple[str, Row]]:
        yield "0 rounds", self._row([trial.start().pose for trial in trials])
        for count in range(1, ROUNDS):
            yield f"{count} round{'s' * (count > 1)}", self._row([own[count - 1].pose for own in rounds])
        variants: dict[str, Callable[[Trial], Pose]] = {
            "Grid Init": Trial.grid_init,
            "Pass New T": Trial.pass_new_t,
            "no aligner": Trial.without_aligner,
            "no solver": Trial.without_solver,
            "no sampled features": Trial.without_features,
            "no calibration": Trial.uncalibrated,
        }
        for name, variant in variants.items():
            yield name, self._row([variant(trial) for trial in trials])
