from dataclasses import replace

import numpy as np
import pytest

from hmr_ros.body.volumes import ENDS, MOST_SWEEP_STEPS, SIGMAS_95, capsules
from support import scenes
from support.bodies import body_at


def clearances(points, ends, radii):
    """From each point to the nearest capsule. Below zero is inside."""
    offsets, spans = points[:, None] - ends[:, 0], ends[:, 1] - ends[:, 0]
    along = ((offsets * spans).sum(-1) / (spans * spans).sum(-1)).clip(0, 1)
    return (np.linalg.norm(offsets - along[..., None] * spans, axis=-1) - radii).min(1)


@pytest.mark.parametrize("distance", [0, 0.6, 3])
def test_the_capsules_hold_the_skin_all_the_way_to_the_forecast_and_its_ellipsoids(model, distance):
    now, later = scenes.pose_at(0), scenes.pose_at(0.2, (0, -distance))
    expected = body_at(later, 0.08)
    body = replace(body_at(now), forecast_joints=expected.joints, forecast_covariance=expected.covariance)
    ends, radii = capsules(model, body)
    skins = [model.vertices(now.plus(share * later.minus(now)))[::20] for share in np.linspace(0, 1, 9)]
    assert clearances(np.concatenate(skins), ends, radii).max() < 1e-6
    assert clearances(expected.joints, ends, radii).max() < -SIGMAS_95 * 0.08
    assert clearances(body.joints + np.array([0, 1.2, 0]), ends, radii).min() > 0
    assert len(ends) <= MOST_SWEEP_STEPS * len(ENDS)
