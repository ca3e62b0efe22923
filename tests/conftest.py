import os
import uuid

import pytest
from hypothesis import settings as hypothesis_settings

from schemas.settings import Settings
from streamer.services.stack import run_stack
from tests.streams import Platform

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
    """Real Kafka and Redis. TEST_BROKER and TEST_REDIS may name a running `make stack`."""
    if "TEST_BROKER" in os.environ:
        yield {"broker": os.environ["TEST_BROKER"], "redis": os.environ["TEST_REDIS"]}
    else:
        with run_stack() as stack:
            yield {"broker": stack.kafka.address(), "redis": stack.redis.url}


@pytest.fixture
def settings(addresses):
    """The real services, under a prefix that no other test uses."""
    prefix = f"test-{uuid.uuid4().hex[:8]}"
    return Settings(**addresses, prefix=prefix, post_topics=[f"{prefix}.posts"])


@pytest.fixture
def platform(settings, tmp_path):
    """The topics, already made, and the means to run commands and processes on them."""
    with Platform(settings, tmp_path) as platform:
        platform.create_topics()
        yield platform
