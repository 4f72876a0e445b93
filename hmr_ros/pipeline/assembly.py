"""Gives the frame loop the front end and the estimator for each kind of input."""

from hmr_ros.body.files import load_body
from hmr_ros.data.errors import HmrError
from hmr_ros.data.settings import Settings
from hmr_ros.data.views import KeypointView, View
from hmr_ros.estimation.keypoint_fit import KeypointEstimator
from hmr_ros.estimation.paff_estimator import PaffEstimator
from hmr_ros.frontend.hands import Hands
from hmr_ros.frontend.images import ImageFrontEnd
from hmr_ros.frontend.keypoints import KeypointFrontEnd
from hmr_ros.frontend.remote import EdgeView, RemoteFrontEnd
from hmr_ros.paff.model import Paff
from hmr_ros.paff.weights import Weights
from hmr_ros.pipeline.fusion import Fusion
from hmr_ros.pipeline.uncalibrated import UncalibratedFusion
from hmr_ros.tracking.ids import Ids
from hmr_ros.vision.observations import CropObservation, Observation


def _paff(settings: Settings, device: str) -> PaffEstimator:
    paff = Paff(load_body(settings.body_model), Weights.load(settings.weights, device))
    return PaffEstimator(paff, not settings.no_calibration)


def for_images(
    settings: Settings, ids: Ids | None = None, reference: str = "", live: bool = False
) -> Fusion[View, CropObservation]:
    """Without a calibration, `reference` may name the camera whose frame is the world. Nodes are `live`."""
    front_end = ImageFrontEnd(settings, live=live)
    estimator = _paff(settings, front_end.device)
    fusion: Fusion[View, CropObservation]
    if settings.no_calibration:
        fusion = UncalibratedFusion(settings, front_end, estimator, ids)
        fusion.reference = reference
    else:
        fusion = Fusion(settings, front_end, estimator, ids)
    if settings.hands:
        fusion.finish = Hands(settings).step
    return fusion


def for_edges(settings: Settings, ids: Ids | None = None) -> Fusion[EdgeView, CropObservation]:
    if settings.no_calibration:
        raise HmrError("Edges need a calibration. Give each its camera's pose, or send the images to fusion.")
    if settings.hands:
        raise HmrError("`hands` needs the images, which edges do not send. Turn it off, or send the images to fusion.")
    return Fusion(settings, RemoteFrontEnd(settings), _paff(settings, "cpu"), ids)


def for_keypoints(settings: Settings) -> Fusion[KeypointView, Observation]:
    if settings.no_calibration:
        raise HmrError("Keypoints alone need a calibration. Give one, or run on the videos.")
    if settings.hands:
        raise HmrError("`hands` needs the images, and these are keypoints alone. Turn it off, or run on the videos.")
    return Fusion(settings, KeypointFrontEnd(), KeypointEstimator(load_body(settings.body_model)))
