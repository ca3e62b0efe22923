"""Evictions and failovers, with the monitor and the flooding agent as processes."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import pytest
import redis

from harness.messages import decision, traffic
from harness.monitoring import open_incidents
from harness.platform import eventually
from harness.services.redis import run_redis
from upstander.schemas.errors import UpstanderError
from upstander.streamer.incidents.store import IncidentStore
from upstander.streamer.monitor.evictions import eviction_risk
from upstander.streamer.monitor.queries import backlog, current_estimates


def harassment(name):
    return [decision(f"{name}{n}", author="bully", target=name) for n in range(3)]


def whole_ledger(settings):
    with suppress(UpstanderError):
        return backlog(settings) == 0 and current_estimates(settings, settled=False)


def test_an_eviction_takes_the_ledger_down_until_it_is_rebuilt(platform):
    with run_redis(["--maxmemory-policy", "volatile-lru"]) as server:
        platform.settings = settings = platform.changed(redis=server.url, settle_seconds=1)
        client, made = redis.from_url(server.url), traffic(1500)
        made.flags += harassment("kim") + harassment("lee")
        made.verdicts.append({"id": "id-lee0", "classes": []})
        made.send(platform)
        monitor = platform.start("monitor")
        before = eventually(lambda: whole_ledger(settings))
        assert eviction_risk(client) is None

        client.config_set("maxmemory", client.info()["used_memory"] - 150_000)
        assert "volatile-lru" in eviction_risk(client)
        eventually(lambda: "has evicted keys" in monitor.log())
        eventually(lambda: monitor.metric("upstander_ledger_up") == 0)
        with suppress(UpstanderError):
            assert current_estimates(settings, settled=False) == before

        client.config_set("maxmemory", 0)
        client.config_resetstat()  # as the restart that gave it more memory would
        assert eventually(lambda: whole_ledger(settings)) == before
        incidents = open_incidents(IncidentStore.of_flags(client, settings))
        assert [one.target for one in incidents] == ["kim"]
        eventually(lambda: monitor.metric("upstander_ledger_up") == 1)
        assert monitor.metric("upstander_eviction_rebuilds_total") >= 1


@contextmanager
def endpoint(port):
    """One address, as a managed Redis has. Only new connections follow a change of `leads_to`."""

    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(65_536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", self.server.leads_to)) as upstream:
                threading.Thread(target=copy, args=(upstream, self.request), daemon=True).start()
                copy(self.request, upstream)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as server:
        server.leads_to, server.daemon_threads = port, True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def pair():
    with (
        run_redis(["--repl-diskless-sync-delay", "0"]) as primary,
        run_redis(["--replicaof", "127.0.0.1", str(primary.port)]) as replica,
    ):
        eventually(lambda: redis.from_url(replica.url).info()["master_link_status"] == "up")
        yield primary, replica


def test_the_monitor_and_the_flooding_agent_follow_a_failover(platform, pair):
    def attack(name):
        platform.send(harassment(name), platform.settings.topic("flags"))
        platform.send({"text": "hi", "author": "pest", "target": name} for _ in range(10))

    def found(name):
        return {one["kind"] for one in platform.read("incidents") if one["target"] == name}

    primary, replica = pair
    both = {"repeated_harassment", "flooding"}
    with endpoint(primary.port) as address:
        platform.settings = platform.changed(redis=f"redis://127.0.0.1:{address.server_address[1]}")
        flooding, monitor = platform.start("flooding", wait=False), platform.start("monitor")
        attack("kim")
        eventually(lambda: found("kim") == both)

        demoted = redis.from_url(primary.url)
        demoted.execute_command("FAILOVER")
        eventually(lambda: demoted.info()["master_failover_state"] == "no-failover")
        attack("lee")
        eventually(lambda: "replica" in monitor.log() and "replica" in flooding.log())
        eventually(lambda: monitor.metric("upstander_ledger_up") == 0)

        address.leads_to = replica.port
        eventually(lambda: found("lee") == both and monitor.metric("upstander_ledger_up"))
        assert eventually(lambda: whole_ledger(platform.settings))["all"].counts.flags == 6
