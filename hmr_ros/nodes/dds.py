"""Fast DDS's profile. Launch files import this, so it needs only the standard library."""

from collections.abc import Mapping
from pathlib import Path

from hmr_ros.nodes.settings import config_file

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")


def dds_environment(environment: Mapping[str, str], node: str = "") -> dict[str, str]:
    """What to add so that Fast DDS loads our profile: nothing, if the user has chosen one."""
    if any(environment.get(name) for name in PROFILE_VARIABLES) or Path("DEFAULT_FASTRTPS_PROFILES.xml").exists():
        return {}
    return {PROFILE_VARIABLES[0]: str(config_file("fastdds_edge.xml" if node == "encoder" else "fastdds.xml"))}
