"""The distributions hold the whole product under one import name, and nothing else."""

import shlex
import shutil
import subprocess
import sys
import tarfile
import tomllib
import venv
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from zipfile import ZipFile

import httpx
import pytest
from packaging.requirements import Requirement

from harness.services.programs import start_until
from hatch_build import LINKED
from upstander.streamer.processes import Process, environment, free_port

ROOT = Path(__file__).parents[1]
PROGRAM = """
import importlib.util, sys, upstander
assert not importlib.util.find_spec("torch")
assert upstander.__file__.startswith(sys.argv[1]), upstander.__file__
from upstander.trainer.recipe import load_recipe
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


def test_the_wheel_holds_every_source_and_data_file_under_one_name(wheel):
    names = {name for name in checksums(wheel) if ".dist-info/" not in name}
    assert {name.partition("/")[0] for name in names} == {"upstander"}
    assert {path.name for path in (ROOT / "upstander").iterdir() if path.is_symlink()} == {*LINKED}
    folders = {ROOT / name: f"upstander/{name}" for name in LINKED} | {
        ROOT / "upstander": "upstander"
    }
    sources = {
        f"{inside}/{path.relative_to(folder)}"
        for folder, inside in folders.items()
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert sources == names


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


def needed_by(requirements, extras=("",)):
    """The requirements that hold with these extras, and all that they need in turn."""
    for requirement in map(Requirement, requirements):
        if not requirement.marker or any(
            requirement.marker.evaluate({"extra": extra}) for extra in extras
        ):
            yield requirement.name
            yield from needed_by(
                metadata.requires(requirement.name) or (), ("", *requirement.extras)
            )


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """The Python of an environment with the wheel and no extra. Libraries are linked from ours."""
    venv.create(folder := tmp_path_factory.mktemp("venv"), symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    shutil.unpack_archive(wheel, packages, "zip")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for library in map(metadata.distribution, set(needed_by(project["dependencies"]))):
        for name in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
            if not (packages / name).exists():
                (packages / name).symlink_to(library.locate_file(name))
    return folder / "bin" / "python"


@pytest.fixture
def python(installed, tmp_path, monkeypatch):
    """Runs it in a project that has modules of its own with the names of our folders."""
    (tmp_path / "trainer").mkdir()
    for name in ("schemas.py", "scoring.py", "trainer/__init__.py", "measuring.py", "streamer.py"):
        (tmp_path / name).write_text("raise ImportError('this belongs to the project')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)

    def run(*arguments):
        done = subprocess.run([installed, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_a_first_score_compiles_nothing_and_the_image_s_build_does(python, installed, monkeypatch):
    def compiled():
        return list(installed.parents[1].rglob("*.nbi"))

    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    for index in compiled():  # by another test
        index.unlink()
    assert python("-m", "upstander", "score", "You worthless idiot").startswith("flag")
    assert not compiled()
    last_step = (ROOT / "deploy" / "Dockerfile").read_text().rpartition("\nRUN python ")[2]
    python(*shlex.split(last_step.splitlines()[0]))
    assert compiled()


def test_the_python_api_and_the_demo_need_no_extra(python, installed):
    python("-c", PROGRAM, installed.parents[1])
    assert " flags, 0 dead letters." in python("-m", "upstander", "demo")


@pytest.mark.parametrize(("command", "page"), [("serve", "/docs"), ("console", "/")])
def test_the_servers_need_no_extra(python, installed, platform, tmp_path, command, page):
    settings = platform.changed(database=f"sqlite:///{tmp_path}/cases.db")
    port, options = free_port(), ["--model", "starter-fast"] * (command == "serve")
    arguments = [installed, "-m", "upstander", command, "--port", str(port), *options]
    server = Process(arguments, tmp_path / "log", env=environment(settings))

    def html():
        with suppress(httpx.ConnectError):
            url = f"http://127.0.0.1:{port}{page}"
            return httpx.get(url, follow_redirects=True, trust_env=False).raise_for_status().text

    with server:
        start_until(server, html, command)
        assert "Upstander" in html()
