"""Stops a build that would silently leave out most of the package."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LINKED = (
    "cases",
    "measuring",
    "registry",
    "schemas",
    "scoring",
    "streamer",
    "text",
    "trainer",
    "web",
)


class RequireLinks(BuildHookInterface):
    """Without symbolic links, Git checks out each link in upstander/ as a small text file."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        for name in LINKED:
            if not Path(self.root, "upstander", name, "__init__.py").is_file():
                raise RuntimeError(
                    f"upstander/{name} must be a symbolic link to ../{name}, and is not; "
                    "clone again with `git clone --config core.symlinks=true`."
                )
