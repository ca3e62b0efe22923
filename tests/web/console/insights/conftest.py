import pytest
from pydantic import SecretStr


@pytest.fixture
def console_settings(settings, tmp_path):
    """With the real Kafka and Redis."""
    database = SecretStr(f"sqlite:///{tmp_path}/cases.sqlite")
    return settings.model_copy(update={"database": database})
