import re
from pathlib import Path

import pytest

import sklearn_ddwub
from sklearn_ddwub import bounds, losses, metrics, plots

PAGE = Path(__file__).parents[1] / "docs" / "api.md"


@pytest.mark.parametrize("module", [sklearn_ddwub, bounds, losses, metrics, plots])
def test_the_reference_lists_every_public_name(module):
    listed = re.findall(r"^   (\w+)$", PAGE.read_text(encoding="utf-8"), flags=re.MULTILINE)
    assert set(module.__all__) <= set(listed)
