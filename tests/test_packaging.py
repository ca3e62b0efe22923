"""The distributions hold the whole product under one import name, and nothing else."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from zipfile import ZipFile

import pytest

from hatch_build import LINKED

ROOT = Path(__file__).parents[1]
PROGRAM = """
import sys, upstander
assert upstander.__file__.startswith(sys.argv[1]), upstander.__file__
from upstander.trainer.recipes import load_recipe
load_recipe("default")
kind, cruel = upstander.Moderator.load().judge(["What a lovely photo", "You worthless idiot"])
assert cruel.flagged and not kind.flagged
"""


def run_build(source, target, folder):
    command = [sys.executable, "-m", "hatchling", "build", "--target", target, "-d", folder]
    return subprocess.run(command, cwd=source, capture_output=True, text=True)


def build(source, target, folder):
    done = run_build(source, target, folder)
    assert done.returncode == 0, done.stderr
    (built,) = folder.iterdir()
    return built


def checksums(wheel):
    with ZipFile(wheel) as archive:
        return {entry.filename: entry.CRC for entry in archive.infolist()}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build(ROOT, "wheel", tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def docker_context(tmp_path):
    """A copy of what .dockerignore lets through."""
    context = tmp_path / "context"
    context.mkdir()
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            subprocess.run(["cp", "-RP", ROOT / line[1:], context], check=True)
    return context


def test_the_wheel_holds_every_source_file_under_one_name(wheel):
    names = {name for name in checksums(wheel) if ".dist-info/" not in name}
    assert {name.partition("/")[0] for name in names} == {"upstander"}
    assert {path.name for path in (ROOT / "upstander").iterdir() if path.is_symlink()} == {*LINKED}
    sources = {
        f"upstander/{path.relative_to(ROOT)}"
        for name in LINKED
        for path in (ROOT / name).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert sources - names == set()


def test_the_wheel_is_under_70_mb(wheel):
    assert wheel.stat().st_size < 70_000_000


def test_the_wheel_holds_no_code_that_installs_programs(wheel):
    with ZipFile(wheel) as archive:
        code = b"".join(archive.read(name) for name in archive.namelist() if name.endswith(".py"))
    assert [tool for tool in (b"apt-get", b'"mvn"', b"testcontainers") if tool in code] == []


def test_the_sdist_builds_the_same_wheel(wheel, tmp_path):
    with tarfile.open(build(ROOT, "sdist", tmp_path / "sdist")) as sdist:
        sdist.extractall(tmp_path / "source", filter="data")
    (source,) = (tmp_path / "source").iterdir()
    assert checksums(build(source, "wheel", tmp_path / "wheel")) == checksums(wheel)


def test_the_docker_context_builds_the_same_wheel(wheel, docker_context, tmp_path):
    assert checksums(build(docker_context, "wheel", tmp_path / "wheel")) == checksums(wheel)


@pytest.mark.parametrize("target", ["wheel", "sdist"])
def test_a_checkout_without_symbolic_links_fails_to_build(docker_context, tmp_path, target):
    for name in LINKED:
        (link := docker_context / "upstander" / name).unlink()
        link.write_text(f"../{name}")
    done = run_build(docker_context, target, tmp_path / "dist")
    assert done.returncode != 0
    assert "core.symlinks=true" in done.stderr


def test_it_works_beside_a_project_s_own_modules_of_the_same_names(wheel, tmp_path):
    installed, project = tmp_path / "site-packages", tmp_path / "project"
    shutil.unpack_archive(wheel, installed, "zip")
    (project / "trainer").mkdir(parents=True)
    for name in ("schemas.py", "scoring.py", "trainer/__init__.py", "measuring.py", "streamer.py"):
        (project / name).write_text("raise ImportError('this belongs to the project')")

    def python(*arguments):
        variables = os.environ | {"PYTHONPATH": str(installed)}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=project, env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    python("-c", PROGRAM, installed)
    assert " flags, 0 dead letters." in python("-m", "upstander", "demo")
