"""A `querier serve` process, and a client that costs little beside it."""

import json
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from queries.bench import Bench, BenchError

PATIENCE = 120


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    def connect(self) -> HTTPConnection:
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.connect()
        connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def ask(self, method: str, path: str, body: bytes | None = None) -> bytes:
        connection = self.connect()
        try:
            return ask(connection, method, path, body)
        finally:
            connection.close()

    def wait_until_idle(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while running := json.loads(self.ask("GET", "/v1/queries")):
            if time.monotonic() > deadline:
                raise BenchError(f"{len(running)} queries outlive their clients")
            time.sleep(0.05)

    def memory(self, kind: str = "VmRSS") -> int:
        """Its resident bytes: now, or with `VmHWM` at their peak."""
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(kind))


class Live:
    """A query that has been acknowledged, on a connection of its own."""

    def __init__(self, server: Server, sql: str) -> None:
        self.connection = server.connect()
        start = time.perf_counter()
        self.connection.request("POST", "/v1/queries", sql.encode())
        self.response = self.connection.getresponse()
        first = self.response.readline()
        self.seconds = time.perf_counter() - start
        if b"ACKNOWLEDGE" not in first:
            raise BenchError(f"{sql}\n{first.decode()}")
        self.id: str = json.loads(first)["id"]

    def rows(self) -> list[dict[str, Any]]:
        """All its rows, once it has ended."""
        clips = [json.loads(line) for line in self.response]
        self.hang_up()
        if any(clip["meta"]["errors"] or clip["meta"]["partial"] for clip in clips):
            raise BenchError(f"a query did not give its whole answer: {clips[-1]['meta']}")
        return [row for clip in clips for row in clip["records"]]

    def hang_up(self) -> None:
        self.response.close()
        self.connection.close()


def ask(connection: HTTPConnection, method: str, path: str, body: bytes | None = None) -> bytes:
    connection.request(method, path, body)
    return read(connection)


def read(connection: HTTPConnection) -> bytes:
    response = connection.getresponse()
    answer = response.read()
    if response.status >= 300:
        raise BenchError(f"the server answered {response.status}: {answer.decode()}")
    return answer


@contextmanager
def serve(bench: Bench) -> Iterator[Server]:
    """A new server that has an empty stream named `events`."""
    with TemporaryDirectory(dir=bench.scratch) as folder, serve_in(bench, Path(folder)) as server:
        server.ask("POST", "/v1/streams/events/records", b"")
        yield server


@contextmanager
def serve_in(bench: Bench, folder: Path, *more: str) -> Iterator[Server]:
    """A server with its defaults, on two threads. It ends by SIGKILL."""
    log, flags = folder / "log", ["--listen", "127.0.0.1:0", "--threads", "2", "--data-dir", f"{folder}/data"]
    with log.open("wb") as stderr, subprocess.Popen([bench.program, "serve", *flags, *more], stderr=stderr) as process:
        try:
            while not (address := log.read_text().partition("listening on ")[2]).endswith("\n"):
                if process.poll() is not None:
                    raise BenchError(f"the server did not start:\n{log.read_text()}")
                time.sleep(0.01)
            yield Server(process.pid, int(address.splitlines()[0].rpartition(":")[2]))
        finally:
            process.kill()
