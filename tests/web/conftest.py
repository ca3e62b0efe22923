import pytest

from tests.web.servers import KEY, POLICY, serving, starter
from upstander.schemas.settings import Settings
from upstander.scoring.policy.parser import parse_policy


@pytest.fixture(scope="session")
def api():
    """The starter, behind two keys, with no services."""
    with serving(starter(), Settings(api_keys=f"another, {KEY}")) as client:
        yield client


@pytest.fixture(scope="session")
def api_with_policy():
    with serving(starter().with_policy(parse_policy(POLICY, None, "policy"))) as client:
        yield client
