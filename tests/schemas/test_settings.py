import os

import pytest

from upstander.schemas.errors import UpstanderError
from upstander.schemas.feed import Feed
from upstander.schemas.settings import Settings, load_settings
from upstander.streamer.processes import environment


def test_flags_beat_variables_and_variables_beat_the_file(tmp_path, monkeypatch):
    config = tmp_path / "upstander.toml"
    config.write_text(
        'prefix = "file"\nbatch_size = 7\naudit_rate = 0.5\n'
        '[feed]\ntext = ["title", "body"]\nauthor = "uid"\n'
        '[feeds."chat.eu"]\nformat = "text"\n',
        encoding="utf-8-sig",
    )
    monkeypatch.setenv("UPSTANDER_PREFIX", "variable")
    monkeypatch.setenv("UPSTANDER_BATCH_SIZE", "8")
    monkeypatch.setenv("UPSTANDER_POST_TOPICS", "posts, chat.eu,")
    monkeypatch.setenv("UPSTANDER_FEED__AUTHOR", "user.id")
    monkeypatch.setenv("UPSTANDER_REDIS", "")
    settings = load_settings(config, prefix="flag", broker=None)
    assert (settings.prefix, settings.batch_size, settings.audit_rate) == ("flag", 8, 0.5)
    assert (settings.post_topics, settings.redis) == (("posts", "chat.eu"), None)
    assert settings.feed_of("posts") == Feed(text=("title", "body"), author="user.id")
    assert settings.feed_of("chat.eu") == Feed(format="text")


def test_a_child_process_gets_the_same_settings(monkeypatch):
    settings = Settings(
        broker="a:1,b:2",
        redis="redis://:hunter2@host",
        feed={"text": "title,body", "id": ""},
        feeds={"Chat": {"format": "text"}},
        webhooks={"on-call": {"url": "https://hooks.example/hunter2", "events": "flags"}},
        include_text=False,
        anonymous_authors="guest",
    )
    monkeypatch.setenv("UPSTANDER_PREFIX", "left over")
    monkeypatch.setattr(os, "environ", environment(settings))
    assert load_settings() == settings
    assert "hunter2" not in repr(settings)


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"broker": "SSL://kafka:9093"}, "kafka_tls"),
        ({"broker": "user:secret@kafka:9093"}, "host:port"),
        ({"kafka_tls": False, "kafka_ca_file": __file__}, "kafka_tls is off"),
        ({"kafka_password": "secret"}, "SASL needs"),
        ({"redis": "redis://:secret@host", "redis_ca_file": __file__}, "rediss://"),
        ({"redis": "redis://:secret@host?ssl_cert_reqs=required"}, "rediss://"),
        ({"post_topics": "upstander.flags"}, "our own topics"),
        ({"audit_rat": 0.1}, "audit_rat"),
        ({"feed": {"body": "text"}}, "feed.body"),
    ],
)
def test_a_wrong_setting_is_named_and_its_value_is_not(wrong, named):
    with pytest.raises(UpstanderError, match=named) as refusal:
        load_settings(**wrong)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("name", ["KAFKA_TSL", "KAFKA_SSL", "REDIS_URL", "KAFKA_CAFILE", "BROKERS"])
def test_a_misspelt_variable_is_not_passed_over(name, monkeypatch):
    monkeypatch.setenv(f"UPSTANDER_{name}", "true")
    with pytest.raises(UpstanderError, match=f"UPSTANDER_{name} is not a setting"):
        load_settings()


def service_variables(name):
    """What Kubernetes gives every container for a Service of this name."""
    address = "tcp://10.0.0.7:80"
    values = {"SERVICE_HOST": "10.0.0.7", "SERVICE_PORT": "80", "SERVICE_PORT_WEB": "80"}
    values |= {"PORT": address, "PORT_80_TCP": address, "PORT_80_TCP_PROTO": "tcp"}
    values |= {"PORT_80_TCP_PORT": "80", "PORT_80_TCP_ADDR": "10.0.0.7"}
    return {f"{name}_{ending}".upper(): value for ending, value in values.items()}


def test_no_kubernetes_service_is_taken_for_a_setting(monkeypatch):
    stems = {name.removesuffix("_port") for name in Settings.model_fields} | {"worker", "feed__eu"}
    for name in ("upstander", *(f"upstander_{stem}" for stem in stems)):
        for variable, value in service_variables(name).items():
            monkeypatch.setenv(variable, value)
    assert load_settings() == Settings()
    monkeypatch.setenv("UPSTANDER_METRICS_PORT", "9000")
    assert load_settings().metrics_port == 9000
