import logging
import os
import random
from types import SimpleNamespace

import pytest
from hypothesis import settings

os.environ.setdefault("MPLBACKEND", "Agg")
# MLflow reads these when it is imported.
os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_itemcollected(item):
    if item.path.match("test*_coverage.py"):
        item.add_marker(pytest.mark.simulation)


@pytest.fixture(autouse=True)
def fallbacks():
    """Fail any test in which a shared fit gave way to separate ones, unless it clears this list."""
    messages = []
    handler, logger = logging.Handler(), logging.getLogger("sklearn_ddwub")
    handler.emit = lambda record: messages.append(record.getMessage())
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    yield messages
    logger.removeHandler(handler)
    assert not messages


@pytest.fixture
def seeded_seal(monkeypatch):
    """Stand in for the operating system, from which a new sealed hold-out draws its seed."""
    rng = random.Random(0)
    source = SimpleNamespace(token_hex=lambda n_bytes: rng.randbytes(n_bytes).hex())
    monkeypatch.setattr("sklearn_ddwub._sealed.holdout.secrets", source)
