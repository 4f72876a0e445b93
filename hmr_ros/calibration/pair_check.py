"""Tests a rig of two cameras by the shape of the body.

Two cameras' rays still meet if one is carried round the person, or further off with a longer lens. But the body then
comes out too flat or too deep. So the pair is found afresh, as `calibrate` would find it, and compared.
"""

from dataclasses import dataclass, replace

import numpy as np

from hmr_ros.body.model import BodyModel
from hmr_ros.calibration.adjusting import Bundle
from hmr_ros.calibration.calibrating import FINE, WORST_MISS_M, WORST_TURN_SIGMA, Known, adjusted_rig
from hmr_ros.calibration.checking import Findings
from hmr_ros.calibration.collecting import Footage
from hmr_ros.calibration.uncertainty import sigmas_of
from hmr_ros.data.errors import HmrError
from hmr_ros.geometry import Array
from hmr_ros.geometry.rotations import angle_between
from hmr_ros.rig.sightlines import FREEDOMS, ZOOM, RigEstimate

FAULT_SIGMAS, BOUND_SIGMAS = 4, 3
ZOOM_SPREAD = 1.5  # Of the log of a focal length. The given one is on trial, so it must hardly count.
# Of the log of the factor by which a lens is too long. The detector can flatten a body's perspective to almost none, so
# a lens that seems too short proves nothing.
LEAST_EXCESS = np.log(2)
UNTESTED = "The angle between the two cameras and their focal lengths are not tested, and may be far out"


@dataclass(frozen=True)
class PairVerdict:
    fault: str = ""
    untested: str = ""  # What may be wrong although no fault was found.


def _between(rig: RigEstimate) -> Array:
    first, second = rig.T_camera_world[:, :3, :3]
    return np.asarray(second @ first.T)


def _refitted(model: BodyModel, footage: Footage, findings: Findings) -> tuple[Bundle, Bundle, int]:
    """With the given lenses and with free focal lengths, and how many independent poses there are."""
    people = [[[person] if person else [] for person in own] for own in footage.agreed(findings.mended)]
    if not any(person.pose for own in people for sample in own for person in sample):
        raise HmrError("Keypoints alone cannot show that. Check the videos instead, or add a camera.")
    known = Known(frozenset(camera.name for camera in footage.cameras))
    fixed, counting = adjusted_rig(model, replace(footage, people=people), known, findings.mended.offsets)
    free = fixed.free | (np.arange(FREEDOMS) == ZOOM)
    zoomed = replace(fixed, free=free, zoom_spread=ZOOM_SPREAD).adjusted(FINE * 2, counting)
    if zoomed.misses().max() > WORST_MISS_M:
        raise HmrError("No body fits this footage well enough to tell. Record one whole person, walking about.")
    return fixed, zoomed, counting


def judge_pair(model: BodyModel, footage: Footage, findings: Findings) -> PairVerdict:
    """For two cameras whose rays meet."""
    try:
        fixed, zoomed, counting = _refitted(model, footage, findings)
    except HmrError as error:
        return PairVerdict(untested=f"{UNTESTED}. {error}")
    too_long = -np.log(zoomed.guess.zooms)
    zoom_sigmas = sigmas_of(zoomed, FINE[-1], counting).zooms
    margins = too_long - np.maximum(FAULT_SIGMAS * zoom_sigmas, LEAST_EXCESS)
    if margins[worst := margins.argmax()] > 0:
        return PairVerdict(
            f"the body's perspective shows that the focal length of {footage.cameras[worst].name} should be about "
            f"{zoomed.guess.zooms[worst]:.2f} times as long, and its distance too. Calibrate the lenses, then the rig"
        )
    turn = np.degrees(angle_between(_between(fixed.guess), _between(RigEstimate.of(footage.cameras))))
    turn_sigma = np.degrees(sigmas_of(fixed, FINE[-1], counting).turns.max())
    if turn > FAULT_SIGMAS * turn_sigma and turn_sigma < np.degrees(WORST_TURN_SIGMA):  # As `calibrate` trusts it.
        return PairVerdict(
            f"the body's shape shows that the angle between the two cameras is wrong by {turn:.0f} ± {turn_sigma:.0f} "
            "degrees. Calibrate again"
        )
    degrees = min(turn + BOUND_SIGMAS * turn_sigma, 180)
    factor = np.exp(np.abs(too_long) + BOUND_SIGMAS * zoom_sigmas).max()
    return PairVerdict(
        untested=f"With two cameras, this footage cannot rule out an error of {degrees:.0f} degrees in the angle "
        f"between them, or a factor of {factor:.1f} in a focal length. A third camera makes the test finer."
    )
