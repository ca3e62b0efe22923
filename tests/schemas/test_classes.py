"""The table of classes, and the settings that add to it."""

import re
from pathlib import Path

import pytest

from upstander.schemas.classes import describe, general_class, help_classes, is_abuse, is_urgent
from upstander.schemas.errors import UpstanderError
from upstander.schemas.policy import Policy
from upstander.schemas.settings import load_settings
from upstander.streamer.processes import environment

PAGE = (Path(__file__).parents[2] / "docs/flags.md").read_text("utf-8")


@pytest.fixture
def load(tmp_path):
    def load(text):
        (file := tmp_path / "settings.toml").write_text(text)
        return load_settings(file)

    return load


def test_a_call_for_help_accuses_nobody_and_is_urgent(help_class):
    assert not is_abuse(help_class)
    assert is_urgent(help_class)


@pytest.mark.parametrize("name", ["encouraging_suicide", "suicide_baiting", "lonely", "insult"])
def test_any_other_class_is_abuse(name):
    assert is_abuse(name)
    assert not is_urgent(name)


def test_the_manual_s_example_describes_its_classes(load):
    load(re.search(r"```toml\n(\[classes.*?)```", PAGE, re.DOTALL)[1])
    assert (describe("Lonely").label, is_abuse("Lonely")) == ("Feels alone", False)
    assert is_abuse("doxxing")
    assert is_urgent("doxxing")
    assert help_classes(["insult"]) == ["self_harm", "lonely"]


def test_a_setting_changes_only_its_keys_of_a_built_in_class(load):
    load('[classes.Threat]\nlabel = "Menace"\n[classes.depression]\nkind = "abuse"')
    assert (describe("threat").label, is_urgent("threat")) == ("Menace", True)
    assert is_abuse("depression")
    assert not is_urgent("depression")


def test_a_child_process_gets_the_same_rows(load, monkeypatch):
    variables = environment(load('[classes.threat]\nopenai = ["violence"]'))
    expected = describe("threat")
    monkeypatch.setenv("UPSTANDER_CLASSES", variables["UPSTANDER_CLASSES"])
    monkeypatch.setenv("UPSTANDER_CLASSES__LONELY__KIND", "call_for_help")
    load_settings()
    assert describe("threat") == expected
    assert not is_abuse("lonely")


@pytest.mark.parametrize("line", ['kind = "welfare"', "accuses = false", 'openai = ["sad"]'])
def test_a_wrong_row_is_refused(load, line):
    with pytest.raises(UpstanderError, match=rf"classes\.lonely\.{line.split()[0]}"):
        load(f"[classes.lonely]\n{line}")


def test_a_policy_s_threshold_finds_its_class_however_it_is_spelt():
    assert Policy(thresholds={"Self-harm": 0.1}).thresholds_for(["self_harm"]) == {"self_harm": 0.1}


def test_a_general_class_stands_for_abuse_of_any_kind():
    assert general_class(["insult", "Is-Toxic", "abusive"]) == "Is-Toxic"
    assert general_class(["insult", "severe_toxic", "self_harm"]) is None
