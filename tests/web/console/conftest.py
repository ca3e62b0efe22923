import shutil

import pytest

from harness.console import running_console
from upstander.schemas.settings import Settings
from upstander.streamer.cases.database import open_database
from upstander.web.console.access.roles import Role


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Copying it is quicker than migrating another."""
    file = tmp_path_factory.mktemp("console") / "empty.sqlite"
    with open_database(Settings(database=f"sqlite:///{file}")):
        return file


@pytest.fixture
def console_settings(empty_database, tmp_path):
    """Override this to change the console's settings."""
    file = shutil.copy(empty_database, tmp_path / "cases.sqlite")
    return Settings(database=f"sqlite:///{file}")


@pytest.fixture
def console_models():
    """Override this to give the console `LiveModels` of your own."""


@pytest.fixture
def console(console_settings, console_models):
    with running_console(console_settings, console_models) as console:
        yield console


@pytest.fixture
def lead(console):
    return console.client("lena", Role.LEAD)


@pytest.fixture
def moderator(console):
    return console.client("mo")


@pytest.fixture
def stranger(console):
    return console.client()
