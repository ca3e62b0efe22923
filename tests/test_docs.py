"""The manual says what the product does."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

from docs.generate import generated
from upstander.schemas.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_the_reference_and_the_schemas_are_up_to_date():
    stale = [
        path.name for path, content in generated().items() if path.read_text("utf-8") != content
    ]
    assert not stale, "run `make reference`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert heading in [
                re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings
            ]


def test_the_feed_examples_are_valid_settings():
    mapping, security = (Settings(**tomllib.loads(one)) for one in blocks("docs/feeds.md", "toml"))
    assert mapping.feed_of("chat").format == "text"
    assert security.uses_kafka_tls


def test_the_quick_start_runs(platform, monkeypatch):
    monkeypatch.chdir(ROOT)
    (program,) = blocks("docs/quick-start.md", "python")
    exec(program)
    offline, stream, _ = (block.splitlines() for block in blocks("docs/quick-start.md", "console"))
    for line in offline + stream:
        _, _, *arguments = shlex.split(line)
        if arguments[-1] == "&":
            platform.start(*arguments[:-1])
            continue
        if arguments == ["review"]:
            platform.drain()
        done = platform.run(
            *arguments, stdin="1\nq\n", **{"redis": None} if line in offline else {}
        )
        assert done.returncode == 0, f"{line}: {done.stderr}"
    assert len(platform.read("verdicts")) == 1
