"""Where the files that travel in the package lie."""

from pathlib import Path

ASSETS = Path(__file__).resolve().parent.parent / "assets"
OPEN_BODY = ASSETS / "open_body.npz"
GARMENT_CAGE = ASSETS / "garment_cage.npz"
POSE_PRIOR = ASSETS / "pose_prior.npz"
REDUCTION = ASSETS / "reduction.npz"
PROBE = ASSETS / "probe.npz"
FORECAST = ASSETS / "forecast.onnx"
WEIGHTS = ASSETS / "weights"
