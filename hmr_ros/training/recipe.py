"""What the shipped weights were made from. `hmr-ros synth` and `hmr-ros train` default to it."""

from pathlib import Path

TEST_SUBJECTS = {"03", "05", "49"}
BACKGROUNDS = Path("/usr/share/backgrounds"), Path("/usr/share/doc/opencv-doc/examples")
SCENES_PER_SHARD = 250
TRAINING_SHARDS = 82
CLOSE_UP_SHARDS = range(70, 82)
TEST_SHARDS = 2
START_STEPS, FEEDBACK_STEPS = 2500, 16_500


def views_in_shard(number: int, test: bool) -> int:
    return 8 if test or number % 16 == 15 else 4
