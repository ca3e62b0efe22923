import pytest
from pydantic import SecretStr

from upstander.schemas.settings import Settings
from upstander.scoring.registry.loading import load_without_policy


@pytest.fixture(scope="session")
def fast_model():
    return load_without_policy(Settings(), "starter-fast")


@pytest.fixture
def console_settings(settings, tmp_path):
    """With the real Kafka and Redis."""
    database = SecretStr(f"sqlite:///{tmp_path}/cases.sqlite")
    return settings.model_copy(update={"database": database})
