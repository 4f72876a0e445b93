"""Finds the marker's corners to a few hundredths of a pixel, by fitting its whole blurred pattern to the image.

The detector's own corners lie inside the true ones by a share of the blur. On a marker 40 pixels wide, that alone puts
a camera several centimetres too far away. The pattern has edges of both kinds, so the fit has no such bias.
Round a small marker the white margin is only a pixel or two wide, so the fit allows for what blurs in from beyond it.
"""

from math import erf, factorial

import cv2
import numpy as np

from hmr_ros.calibration.marker import CELLS, CORNERS, black_cells, detected
from hmr_ros.calibration.marker_sheet import PAGE_MM, SIDE_MM
from hmr_ros.geometry import Array, Float
from hmr_ros.geometry.cameras import Lens
from hmr_ros.geometry.least_squares import Quadratic
from hmr_ros.geometry.rotations import look_along, unit

EDGES = np.linspace(-0.5, 0.5, CELLS + 1)
MARGIN = 0.06  # Of white paper round the square that is fitted too, in sides.
HALF_SHEET = np.array(PAGE_MM) / SIDE_MM / 2  # In sides.
LIGHT = 255 * np.linspace(0, 1, 256) ** 2.2  # Of each grey level, in most cameras. It is the light that a lens blurs.
SIGMAS = np.linspace(-8, 8, 4001)
NORMAL_CDF = np.array([(1 + erf(sigmas / np.sqrt(2))) / 2 for sigmas in SIGMAS])
DAMPING = 1e-3
MOST_PIXELS = 4000
MOST_STEPS, SETTLED_PX = 12, 0.01
WORST_MISFIT = 0.12  # Of the contrast. A marker that is partly covered, or something else, fits worse.
SHARPENING, SHARPENED_PX, ENLARGED_UP_TO_PX = 2.5, 1.2, 1000


def _plane(rays: Float[Array, "*batch 3"]) -> Float[Array, "*batch 2"]:
    return rays[..., :2] / rays[..., 2:]


def _normal_cdf(sigmas: Array) -> Array:
    return np.asarray(np.interp(sigmas, SIGMAS, NORMAL_CDF))


def _pattern(places: Float[Array, "pixels 2"], spreads: Float[Array, "pixels 2 2"]) -> tuple[Array, Array, Array]:
    """How black the marker is at these places under a Gaussian blur, whose covariance is spread @ spread.T.

    Also gives the derivatives by the place and by the log of the blur. The blur is slanted on a slanted marker, so the
    two axes are not independent: Mehler's series in their correlation corrects for that.
    """
    blurs = np.linalg.norm(spreads, axis=-1)
    correlation = (spreads[:, 0] * spreads[:, 1]).sum(-1) / blurs.prod(-1)
    past = ((places.T[..., None] - EDGES) / blurs.T[..., None]).clip(-8, 8)
    bell = np.exp(-past * past / 2) / np.sqrt(2 * np.pi)
    derivatives = np.array([_normal_cdf(past), bell, -past * bell, (past * past - 1) * bell])
    x, y = -np.diff(derivatives).swapaxes(0, 1)
    orders = np.einsum("ipc,jpc->ijp", x, y @ black_cells()[::-1])

    def derivative(by_x: int, by_y: int) -> Array:
        terms = range(len(orders) - max(by_x, by_y))
        return np.sum([correlation**n / factorial(n) * orders[by_x + n, by_y + n] for n in terms], 0)

    widening = derivative(2, 0) + derivative(0, 2) + 2 * correlation * derivative(1, 1)
    return derivative(0, 0), np.c_[derivative(1, 0), derivative(0, 1)] / blurs, widening


def _surroundings(places: Float[Array, "pixels 2"], spreads: Float[Array, "pixels 2 2"]) -> Float[Array, "pixels 4"]:
    """The share of the light at these places that comes from beyond each of the sheet's four edges."""
    blurs = np.linalg.norm(spreads, axis=-1)
    return _normal_cdf(np.c_[(places - HALF_SHEET) / blurs, (-places - HALF_SHEET) / blurs])


def _least_squares(residuals: Float[Array, " pixels"], jacobian: Float[Array, "pixels size"]) -> Float[Array, " size"]:
    """Damped, since nothing of the surroundings reaches a sharp marker."""
    size = jacobian.shape[1]
    return (Quadratic.of(residuals, jacobian) + Quadratic.pull(np.zeros(size), DAMPING * np.eye(size))).minimum()


def _fitted(grey: Array, lens: Lens, rough: Float[Array, "4 2"]) -> Float[Array, "4 3"] | None:
    """Rays to the corners. The fit is in a pinhole camera that looks straight at them, where edges are straight."""
    rays = lens.rays(rough)
    turn = look_along(rays.mean(0), rays[0] - rays[3])
    corners = _plane(rays @ turn.T)
    to_marker = cv2.getPerspectiveTransform(corners.astype(np.float32), CORNERS[:, :2].astype(np.float32))

    def outline(scale: float) -> Array:
        return unit(np.c_[scale * CORNERS[:, :2], np.ones(4)] @ np.linalg.inv(to_marker).T @ turn)

    border = lens.project(outline(1 + 2 * MARGIN))
    if not lens.holds(border).all():
        return None
    mask = cv2.fillConvexPoly(np.zeros(grey.shape, np.uint8), np.rint(border).astype(np.int32), (1,))
    pixels: Array = cv2.findNonZero(mask).reshape(-1, 2)
    pixels = pixels[np.random.default_rng(0).permutation(len(pixels))[:MOST_PIXELS]]
    values = LIGHT[grey[pixels[:, 1], pixels[:, 0]]]
    sights = lens.rays(pixels) @ turn.T
    plane = np.c_[_plane(sights), np.ones(len(pixels))]
    plane_per_pixel = np.linalg.lstsq(np.c_[pixels, plane[:, 2]], plane[:, :2], rcond=None)[0][:2].T
    blur_px = 1.0
    for _ in range(MOST_STEPS):
        mapped = plane @ to_marker.T
        places = _plane(mapped)
        per_pixel = (to_marker[:2, :2] - places[..., None] * to_marker[2, :2]) @ plane_per_pixel / mapped[:, 2:, None]
        black, slopes, widening = _pattern(places, blur_px * per_pixel)
        # The paper's level, the contrast, the camera's tone curve, and light that falls unevenly.
        shades = np.c_[plane[:, 2], black, black * (1 - black), places, places * black[:, None]]
        shades = np.c_[shades, _surroundings(places, blur_px * per_pixel)]
        levels = _least_squares(-values, shades)
        if not levels[1] < 0:
            return None
        misfit = shades @ levels - values
        homogeneous = np.c_[places, plane[:, 2]]
        by_warp = np.c_[slopes[:, :1] * homogeneous, slopes[:, 1:] * homogeneous]
        by_warp = np.c_[by_warp, -(slopes * places).sum(1, keepdims=True) * places]
        gain = levels[1] + levels[2] * (1 - 2 * black)
        step = _least_squares(misfit, np.c_[gain[:, None] * np.c_[by_warp, widening], shades])
        before = outline(1)
        to_marker = (np.eye(3) + np.r_[step[:8], 0].reshape(3, 3)) @ to_marker
        blur_px = max(blur_px * np.exp(step[8].clip(-0.5, 0.5)), 0.3)
        if np.abs(outline(1) - before).max() * lens.matrix[0, 0] < SETTLED_PX:
            return outline(1) if misfit.std() < -WORST_MISFIT * levels[1] else None
    return None


def _detected_small(grey: Array) -> list[Float[Array, "4 2"]]:
    """Blur closes the cells of a small marker. In linear light, sharpened and enlarged, they open again."""
    light = cv2.LUT(grey, np.rint(LIGHT).astype(np.uint8))
    sharp = cv2.addWeighted(light, 1 + SHARPENING, cv2.GaussianBlur(light, (0, 0), SHARPENED_PX), -SHARPENING, 0)
    scale = 2 if max(grey.shape) <= ENLARGED_UP_TO_PX else 1
    enlarged = cv2.resize(sharp, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    return [(corners + 0.5) / scale - 0.5 for corners in detected(enlarged)]


def markers_in(grey: Array, lens: Lens) -> list[Float[Array, "4 3"]]:
    """For each copy of the marker, unit rays to its corners."""
    grey = np.ascontiguousarray(grey)
    rough = detected(grey) or _detected_small(grey)
    found: list[Array] = []
    for corners in rough:
        rays = _fitted(grey, lens, corners)
        if rays is not None and not any(np.abs(rays - other).max() * lens.matrix[0, 0] < 2 for other in found):
            found.append(rays)
    return found
