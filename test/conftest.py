import os

import pytest
from hypothesis import settings

from hmr_ros.body.files import load_body
from support import scenes

os.environ.setdefault("OMP_NUM_THREADS", "1")  # Two tests run at a time.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"  # Humble always checks the fields of a message.
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def model():
    return load_body()


@pytest.fixture(scope="session")
def walk(tmp_path_factory):
    """A recording of one person, as folders of PNG images."""
    folder = tmp_path_factory.mktemp("walk")
    scenes.write_recording(folder, scenes.RIG, scenes.walk_images())
    return folder
