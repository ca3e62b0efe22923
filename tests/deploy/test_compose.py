"""docker-compose.yml, as far as it can be checked without a Docker engine."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import yaml
from packaging.version import Version

from harness.delivery import CRUEL
from harness.platform import Platform, eventually
from harness.services import kafka
from harness.services.postgres import run_postgres
from harness.services.programs import require_program
from harness.services.redis import IMAGE, RedisServer
from upstander.schemas.settings import Settings
from upstander.streamer.processes import Process, free_port

ROOT = Path(__file__).parents[2]
PASSWORD = "p@ss/w#rd"
COMPOSE = (ROOT / "docker-compose.yml").read_text()
ONE_SHOT = ("topics", "model")


def test_every_service_is_pinned_watched_restarted_and_published_on_loopback_only():
    for name, service in yaml.safe_load(COMPOSE)["services"].items():
        pinned = r"(:v?\d+\.\d+|^postgres:\d+)\.\d+$"
        assert "build" in service or re.search(pinned, service["image"]), name
        assert name in ONE_SHOT or service["healthcheck"]["test"], name
        assert service["restart"], name
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ())), name
        mounted = (volume.partition(":")[0] for volume in service.get("volumes", ()))
        assert all((ROOT / path).exists() for path in mounted if path.startswith(".")), name


def test_prometheus_scrapes_each_of_our_services_on_its_port():
    scrapes = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
    found = [lookup for job in scrapes["scrape_configs"] for lookup in job["dns_sd_configs"]]
    assert {lookup["names"][0]: str(lookup["port"]) for lookup in found} == {
        name: port
        for name, service in yaml.safe_load(COMPOSE)["services"].items()
        if (port := service.get("environment", {}).get("UPSTANDER_METRICS_PORT"))
    }


def test_redis_has_the_fix_for_cve_2025_49844_and_is_the_one_that_tests_use():
    assert yaml.safe_load(COMPOSE)["services"]["redis"]["image"] == IMAGE
    assert Version(IMAGE.removeprefix("redis:")) >= Version("7.4.6")


def test_only_the_store_s_users_can_reach_the_database_that_has_no_password():
    services = yaml.safe_load(COMPOSE)["services"]
    assert services["postgres"]["network_mode"] == "none"
    mounting = [
        name for name, service in services.items() if "postgres" in str(service.get("volumes"))
    ]
    assert mounting == ["postgres", "monitor", "console", "flooding"]


def on_this_machine():
    """The services, with their variables filled in, and on free ports of loopback."""
    ports = {
        port: str(free_port())
        for port in (
            "9092",
            "19092",
            "19093",
            "6379",
            "9464",
            "9480",
            "9496",
            "9512",
            "8000",
            "8080",
        )
    }
    text = re.sub(r"\$\{\w+:-(.+?)\}", r"\1", re.sub(r"\$\{\w+:\?.*?\}", PASSWORD, COMPOSE))
    text = re.sub(r"(kafka|redis|(?<=://)):(?=\d{4})", "127.0.0.1:", text.replace("$$", "$"))
    text = re.sub(rf"\b({'|'.join(ports)})\b", lambda found: ports[found[0]], text)
    return yaml.safe_load(text.replace("0.0.0.0", "127.0.0.1"))["services"], ports


def test_each_command_runs_natively_with_the_same_variables(tmp_path):
    services, ports = on_this_machine()
    services["serve"]["environment"]["UPSTANDER_API_KEYS"] = "k" * 32  # from upstander.env
    require_program("redis-server", apt="redis-server", brew="redis")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def inside(name, *command):
        variables = (f"{key}={value}" for key, value in services[name]["environment"].items())
        return ["env", f"PATH={path}", *variables, *command]

    def folder(name):
        (tmp_path / name).mkdir()
        return tmp_path / name

    def succeeds(name, *command):
        return subprocess.run(inside(name, *command), capture_output=True).returncode == 0

    # The image turns each KAFKA_A_B into the property a.b.
    properties = services["kafka"]["environment"] | {"KAFKA_LOG_DIRS": tmp_path / "kafka" / "data"}
    lines = (f"{key[6:].lower().replace('_', '.')}={value}\n" for key, value in properties.items())
    (folder("kafka") / "server.properties").write_text("".join(lines))
    process = Process.server(kafka._command(str(kafka._jars()), {}), tmp_path / "kafka")
    broker = kafka.Kafka(process, {"PLAINTEXT": int(ports["9092"])})
    *shell, script = services["redis"]["command"]
    script += f" --port {ports['6379']} --bind 127.0.0.1"
    redis = RedisServer(
        Process.server(inside("redis", *shell, script), folder("redis")), int(ports["6379"])
    )

    with ExitStack() as running:
        for server in (broker, redis):
            server.start()
            running.callback(server.runner.kill)
        ping = services["redis"]["healthcheck"]["test"][1].replace("ping", f"-p {redis.port} ping")
        assert succeeds("redis", "sh", "-c", ping)
        assert not succeeds("worker", "sh", "-c", ping)  # which has no password for redis-cli
        postgres, console = (
            running.enter_context(run_postgres()),
            services["console"]["environment"],
        )
        for variables in (
            services[name]["environment"] for name in ("monitor", "flooding", "console")
        ):
            variables["UPSTANDER_DATABASE"] = variables["UPSTANDER_DATABASE"].replace(
                "/upstander?host=/var/run/postgresql",
                f"/postgres?host={postgres.folder}&port={postgres.port}",
            )
        for name in ONE_SHOT:
            assert succeeds(name, "upstander", *services[name]["command"])
        apps = ("worker", "monitor", "flooding", "serve", "console")
        for name in apps:
            app = Process.server(
                inside(name, "upstander", *services[name]["command"]), folder(name)
            )
            app.start()
            running.callback(app.kill)
        for name in apps:
            eventually(lambda: succeeds(name, *services[name]["healthcheck"]["test"][1:]))  # noqa: B023

        platform = Platform(Settings(broker=broker.address()), tmp_path)
        platform.send({"text": CRUEL[0], "author": "a", "target": "b"} for _ in range(10))
        kinds = {"repeated_harassment", "flooding"}
        eventually(lambda: {incident["kind"] for incident in platform.read("incidents")} == kinds)
        link = f"{console['UPSTANDER_CONSOLE_URL']}/"
        assert f"  {link}" in (tmp_path / "console" / "server.log").read_text()
