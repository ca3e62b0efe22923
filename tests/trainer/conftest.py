import pytest
from typer.testing import CliRunner

from upstander.cli import build_app


@pytest.fixture
def run():
    """Runs a command in this process. An error that it would print is raised."""

    def run(*arguments):
        result = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return run
