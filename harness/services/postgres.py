"""A PostgreSQL server that keeps its data across a restart."""

import os
import shutil
import signal
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psycopg

from harness.services.programs import require_program, start_until
from upstander.streamer.processes import LOOPBACK, Process, free_port

USER = "upstander"
_DEBIAN_PROGRAMS = Path("/usr/lib/postgresql")


@dataclass(frozen=True)
class PostgresServer:
    runner: Process
    port: int
    folder: Path  # which holds its socket too

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://{USER}@{LOOPBACK}:{self.port}/{database}"

    def new_database(self, template: str = "template1") -> str:
        """Return its name."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
        return name

    def start(self) -> None:
        start_until(self.runner, self._answers, "PostgreSQL")

    def crash(self) -> None:
        """End it at once. Killing it would leave its children running."""
        if self.runner.running():
            os.kill(self.runner.pid, signal.SIGQUIT)
        self.runner.wait()

    def _answers(self) -> bool:
        try:
            psycopg.connect(self.url(), connect_timeout=2).close()
        except psycopg.OperationalError:
            return False
        return True


@contextmanager
def run_postgres() -> Iterator[PostgresServer]:
    """Run it until the block ends. It refuses to run as root, so there it runs as nobody."""
    programs, port = _programs(), free_port()
    with TemporaryDirectory(prefix="upstander-postgres-") as name:
        options: dict[str, Any] = {"cwd": name}
        if os.geteuid() == 0:
            shutil.chown(name, "nobody")
            options["user"] = "nobody"
        making = ["-D", "data", "-U", USER, "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([programs / "initdb", *making], check=True, capture_output=True, **options)
        command = [str(programs / "postgres"), "-D", "data", "-h", LOOPBACK, "-p", str(port)]
        command += ["-k", name, "-F"]  # with no waiting for the disk
        runner = Process(command, Path(name, "server.log"), start_new_session=True, **options)
        server = PostgresServer(runner, port, Path(name))
        server.start()
        try:
            yield server
        finally:
            server.crash()


def _programs() -> Path:
    """Debian keeps the server's programs off the PATH."""
    if not shutil.which("initdb") and not any(_DEBIAN_PROGRAMS.glob("*/bin/initdb")):
        require_program("pg_createcluster", apt="postgresql", brew="postgresql")
    return Path(shutil.which("initdb") or max(_DEBIAN_PROGRAMS.glob("*/bin/initdb"))).parent
