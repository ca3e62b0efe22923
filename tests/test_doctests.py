"""Every example in a docstring runs."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = [
    ROOT / "upstander",
    *(path for path in (ROOT / "upstander").iterdir() if path.is_symlink()),
]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for folder in FOLDERS
    for path in folder.rglob("*.py")
    if b">>> " in path.read_bytes()
}


def test_examples_are_found_in_the_linked_folders_too():
    assert {"upstander.moderator", "upstander.measuring.figures"} <= MODULES


@pytest.mark.parametrize("name", sorted(MODULES))
def test_the_examples_are_right(name):
    result = doctest.testmod(import_module(name))
    assert result.attempted
    assert not result.failed
