from pathlib import Path

import pytest

from hmr_ros import HmrError
from hmr_ros.nodes.dds import dds_environment
from hmr_ros.nodes.settings import DEMO, parsed


def test_launch_arguments_become_each_nodes_typed_parameters():
    given = {
        "cameras": "/left/color/image_raw, /right,",
        "views": "2",
        "temporal": "off",
        "publish_tf": "False",
        "weights": "",
    }
    assert parsed("fusion", given) == {"cameras": ["/left/color/image_raw", "/right"], "views": 2}
    assert parsed("temporal", given) == {"publish_tf": False, "temporal": "off"}
    assert parsed("player", DEMO) == {"lockstep": True}
    with pytest.raises(HmrError, match="`views` is 'all'"):
        parsed("fusion", {"views": "all"})


def test_the_users_own_dds_profile_is_never_replaced():
    assert Path(dds_environment({})["FASTRTPS_DEFAULT_PROFILES_FILE"]).exists()
    assert dds_environment({"FASTRTPS_DEFAULT_PROFILES_FILE": "mine.xml"}) == {}
