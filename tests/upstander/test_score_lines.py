"""The quick ways of printing say just what a `Decision` and a terminal's line do."""

import json

import pytest
from msgspec import to_builtins

from upstander.schemas.policy import Policy
from upstander.schemas.post import Post
from upstander.scoring.bundles.bundle import load_starter
from upstander.scoring.classifier import Classifier
from upstander.views.decisions import decision_line, print_json_lines, print_lines

POSTS = [
    Post("lovely\nweather \x1b[2J\u202e today", "café\u202e😀"),
    Post("you stupid idiot", "2"),
    Post("I want to kill myself", "3"),
    Post("你好，今天天气很好", "4"),
    Post("pick trash goblin", "5"),
    Post("hello zorblax", "6"),
]


@pytest.fixture(scope="module")
def judged():
    policy = Policy(allow=["trash goblin"], block=["zorblax"])
    classifier = Classifier(load_starter("starter-fast")).with_policy(policy)
    return classifier.judge(POSTS)


def test_piped_lines_are_a_terminal_s_without_the_colours(judged, capsys):
    print_lines(POSTS, judged)
    lines = capsys.readouterr().out.splitlines()
    texts = [post.text for post in POSTS]
    assert lines == [line.plain for line in map(decision_line, texts, judged.decisions())]
    assert [line.split()[0] for line in lines] == ["ok", "flag", "help", "unread", "ok", "flag"]
    assert lines[0].endswith("lovely weather \ufffd[2J\ufffd today")


def test_json_lines_are_whole_decisions_in_ascii(judged, capsys):
    print_json_lines(POSTS, judged)
    printed = capsys.readouterr().out
    assert printed.isascii()
    assert list(map(json.loads, printed.splitlines())) == [
        {"id": post.id, **to_builtins(decision)}
        for post, decision in zip(POSTS, judged.decisions(), strict=True)
    ]
