"""The defaults of `hmr-ros synth` and `hmr-ros train`."""

from pathlib import Path

TEST_SUBJECTS = {"03", "05", "49"}
BACKGROUNDS = Path("/usr/share/backgrounds"), Path("/usr/share/doc/opencv-doc/examples")
SCENES_PER_SHARD = 250
TRAINING_SHARDS = 82
CLOSE_UP_EVERY = 5  # Shards.
TEST_SHARDS = 2
START_STEPS, FEEDBACK_STEPS = 2500, 16_500
PEAK_RATE, REFINING_RATE = 3e-3, 1.5e-3
RENDERED_TRUST = 0.5  # On photographs, half the weight of features learned on renders does better than all or none.
VIEW_COUNTS = {1: 0.08, 2: 0.33, 3: 0.17, 4: 0.39, 6: 0.015, 8: 0.015}  # Shares of the batches.

TRAINING_RECORDINGS, TEST_RECORDINGS = 150, 20
FRAMES_PER_RECORDING = 75
RECORDING_RATES = (30, 60, 30, 15, 30)
FIRST_RECORDING_SEED = 10_000
TEMPORAL_STEPS, TEMPORAL_RATE = 5000, 6e-3


def views_in_shard(number: int, test: bool) -> int:
    return 8 if test or number % 16 == 15 else 4
