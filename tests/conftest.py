import os

import pytest
from hypothesis import settings as hypothesis_settings

from harness.platform import Platform, fresh_settings, real_services

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_settings_from_outside():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("UPSTANDER_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def addresses():
    with real_services() as found:
        yield found


@pytest.fixture
def settings(addresses):
    """The real services, under a prefix that no other test uses."""
    return fresh_settings(addresses)


@pytest.fixture
def platform(settings, tmp_path):
    """The topics, already made, and the means to run commands and processes on them."""
    with Platform(settings, tmp_path) as platform:
        platform.create_topics()
        yield platform
