import json
import shutil

import pytest

from hmr_ros import HmrError
from hmr_ros.data.assets import WEIGHTS
from hmr_ros.paff.weights import CARD_FILE, read_card

CARD = json.loads((WEIGHTS / CARD_FILE).read_bytes())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return shutil.copytree(WEIGHTS, tmp_path_factory.mktemp("card") / "weights")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_card_may_be_saved_on_windows(folder, encoding):
    (folder / CARD_FILE).write_text(json.dumps(CARD, indent=2), encoding, newline="\r\n")
    assert read_card(folder).inflation.tolist() == CARD["inflation"]


@pytest.mark.parametrize(
    "inflation", ["[9, NaN]", "[Infinity]", "[1e300]", "[0]", "[-1]", "[]", "[null]", "[true]", "[[1]]", "4", "null"]
)
def test_an_unusable_inflation_is_refused(folder, inflation):
    (folder / CARD_FILE).write_text(json.dumps(CARD | {"inflation": json.loads(inflation)}))
    with pytest.raises(HmrError, match=r"`inflation` in weights\.json"):
        read_card(folder)


@pytest.mark.parametrize("text", ["", "[]", "3", "{}", "[" * 100_000], ids=range(5))
def test_a_file_that_is_no_card_is_refused(folder, text):
    (folder / CARD_FILE).write_text(text)
    with pytest.raises(HmrError, match=r"weights\.json (is not JSON|lacks)"):
        read_card(folder)
