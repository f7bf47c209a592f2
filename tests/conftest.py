import os
import uuid
from pathlib import Path

import pytest

from feedmill.settings import settings


@pytest.fixture(scope="session")
def servers():
    """The addresses of a real MongoDB and a real MySQL, as settings."""
    return {name: os.environ[name] for name in ("MONGODB_URI", "FEEDMILL_MYSQL_URL")}


@pytest.fixture(scope="session")
def stage():
    return f"test{uuid.uuid4().hex[:8]}"


@pytest.fixture
def stores(servers, stage, tmp_path, monkeypatch):
    """Point this process at the servers. Tests share databases, and keep apart by tenant."""
    own = {"STAGE": stage, "FEEDMILL_FILES": str(tmp_path / "files"), "FEEDMILL_SECRET_KEY": uuid.uuid4().hex}
    for name, value in (servers | own).items():
        monkeypatch.setenv(name, value)
    settings.cache_clear()
    yield
    settings.cache_clear()


@pytest.fixture
def tenant():
    return f"t-{uuid.uuid4().hex[:10]}"


@pytest.fixture(scope="session")
def samples():
    if not os.environ.get("FEEDMILL_SAMPLES"):
        pytest.skip("FEEDMILL_SAMPLES does not name a folder of public sample files")
    return Path(os.environ["FEEDMILL_SAMPLES"])
