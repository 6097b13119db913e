"""Durable streams, persistent queries and tables, in one `querier serve` with its clients on the same cores."""

import json
import os
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from queries import web_events
from queries.bench import Bench, BenchError
from queries.process import Run, best_of
from queries.report import Row
from queries.server import PATIENCE, Live, Server, ask, serve, serve_in
from queries.suites.service import RECORDS, SENDERS, cuts, percentile, send, timed_probe

TEN_THOUSAND_GROUPS = "SELECT bytes % 10000 AS part, COUNT(*) AS n, MAX(latency_ms) AS ms FROM events SINCE EARLIEST"
LAST_RECORD = b'{"bytes":-1}\n'


def persistent(bench: Bench) -> Iterator[Row]:
    """Synced ingest of 1 GB; a persistent aggregate beside a transient one; 200 at once; a million groups."""
    events = web_events.plain(bench.scaled(1e9)).path
    with serve(bench) as server:
        rows(server, "CREATE STREAM events")
        yield ingest(bench, server, events)
        yield aggregate(bench, server)
    yield shared_read(bench, web_events.plain(bench.scaled(2e8)).path)
    with TemporaryDirectory(dir=bench.scratch) as folder:
        yield from large_table(bench, Path(folder))


def ingest(bench: Bench, server: Server, events: Path) -> Row:
    """The peer writes the same bodies to a file, and syncs it after each."""
    start = time.perf_counter()
    with events.open("rb") as source, (bench.scratch / "synced").open("wb", buffering=0) as copy:
        for first, end in pairwise(cuts(events)):
            copy.write(source.read(end - first))
            os.fsync(copy.fileno())
    peer, ours = time.perf_counter() - start, post(server, events)
    (bench.scratch / "synced").unlink()
    expect(rows(server, "SELECT COUNT(*) AS n FROM events SINCE EARLIEST UNTIL NOW"), [{"n": count_lines(events)}])
    speed, peer_speed = (events.stat().st_size / seconds / 1e6 for seconds in (ours, peer))
    work = "synced ingest; the peer is a synced file"
    return Row(work, f"{speed:,.0f} MB/s", f"{peer_speed:,.0f} MB/s", peer / ours, "≥ 100 MB/s", speed >= 100)


def aggregate(bench: Bench, server: Server) -> Row:
    """Each reads the whole topic. The persistent one is done when its table shows the last record."""
    server.ask("POST", RECORDS, LAST_RECORD)
    answers: list[list[dict[str, Any]]] = []

    def transient() -> Run:
        start = time.perf_counter()
        answers.append(rows(server, f"{TEN_THOUSAND_GROUPS} UNTIL NOW GROUP BY 1 ORDER BY 1"))
        return Run(time.perf_counter() - start, 0)

    def kept() -> Run:
        start = time.perf_counter()
        rows(server, f"CREATE TABLE t AS {TEN_THOUSAND_GROUPS} GROUP BY 1")
        wait_until(lambda: bool(rows(server, "SELECT * FROM t WHERE part = -1")))
        seconds = time.perf_counter() - start
        expect(rows(server, "SELECT * FROM t ORDER BY part"), answers[0])
        rows(server, "DROP TABLE t")
        return Run(seconds, 0)

    peer, ours = best_of(bench.rounds, transient, kept)
    ratio, work = peer.seconds / ours.seconds, f"{len(answers[0]):,} groups; the peer is the transient query"
    return Row(work, f"{ours.seconds:.3f} s", f"{peer.seconds:.3f} s", ratio, "≥ 0.8", ratio >= 0.8)


def shared_read(bench: Bench, events: Path) -> Row:
    """From the first byte posted until each table shows the last record. The peer is one such query."""
    records, times = count_lines(events), []
    for count in (1, max(bench.scaled(200), 2)):
        with serve(bench) as server:
            select = "SELECT COUNT(*) AS n, MIN(bytes) AS least FROM events WHERE bytes % 200 IN (-1, {})"
            tables = [f"CREATE TABLE t{part} AS {select.format(part)}" for part in range(count)]
            rows(server, ";".join(["CREATE STREAM events", *tables]))
            start = time.perf_counter()
            post(server, events)
            server.ask("POST", RECORDS, LAST_RECORD)
            wait_until(lambda: bool(rows(server, "SELECT * FROM t0 WHERE least = -1")))
            times.append(time.perf_counter() - start)
            counted = sum(rows(server, f"SELECT n FROM t{part}")[0]["n"] - 1 for part in range(count))
            expected = (
                f"SELECT COUNT(*) AS n FROM events SINCE EARLIEST UNTIL NOW WHERE bytes % 200 BETWEEN 0 AND {count - 1}"
            )
            expect([{"n": counted}], rows(server, expected))
            reads = rows(server, "SHOW STREAMS")[0]["records"] / (records + 1)
    ours = f"{times[1]:.3f} s, each record read {reads:g} times"
    return Row(
        f"{count} queries; the peer is one", ours, f"{times[0]:.3f} s", times[0] / times[1], "1 read", reads == 1
    )


def large_table(bench: Bench, folder: Path) -> Iterator[Row]:
    groups = bench.scaled(1e6)
    with serve_in(bench, folder) as server:
        rows(
            server,
            "CREATE STREAM events; CREATE TABLE t AS SELECT id, COUNT(*) AS n, SUM(v) AS v FROM events GROUP BY id",
        )
        server.ask("POST", RECORDS, "".join(f'{{"id":"user-{n}","v":{n}}}\n' for n in range(groups)).encode())
        wait_until(lambda: rows(server, "SHOW QUERIES")[0]["rows"] == groups)
        expect(rows(server, "SELECT COUNT(*) AS n FROM t"), [{"n": groups}])
        last_change = f"SELECT * FROM changes SINCE EARLIEST LIMIT 1 OFFSET {groups - 1}"
        rows(server, f"CREATE STREAM changes WITH (TOPIC = 't'); {last_change}")
        yield from look_ups(bench, server, groups)
    start = time.perf_counter()
    with serve_in(bench, folder) as server:
        server.ask("POST", RECORDS, b'{"id":"user-0","v":5}')
        wait_until(lambda: rows(server, "SELECT n, v FROM t WHERE id = 'user-0'") == [{"n": 2, "v": 5}])
        seconds = time.perf_counter() - start
    work = f"from a restart after SIGKILL until a new record has changed one of {groups:,} groups"
    yield Row(work, f"{seconds:.3f} s", target="< 2 s", met=seconds < 2)


def look_ups(bench: Bench, server: Server, groups: int) -> Iterator[Row]:
    """One after another, on one connection."""
    ours, floor, keys = [], [], random.Random(1)
    with closing(server.connect()) as connection:
        for _ in range(max(bench.scaled(10_000), 2)):
            key, start = keys.randrange(groups), time.perf_counter()
            answer = ask(connection, "POST", "/v1/queries", f"SELECT v FROM t WHERE id = 'user-{key}'".encode())
            ours.append(time.perf_counter() - start)
            floor.append(timed_probe(connection))
            expect([row for clip in answer.splitlines() for row in json.loads(clip)["records"]], [{"v": key}])
    for percent in (50, 99):
        seconds, peer = percentile(ours, percent), percentile(floor, percent)
        target, met = ("< 2 ms", seconds < 0.002) if percent == 99 else ("", None)
        work = f"a look-up by key, p{percent}; the peer is /healthz"
        yield Row(work, f"{seconds * 1e3:.2f} ms", f"{peer * 1e3:.2f} ms", peer / seconds, target, met)


def post(server: Server, events: Path) -> float:
    bodies, start = list(pairwise(cuts(events))), time.perf_counter()
    with ThreadPoolExecutor(SENDERS) as pool:
        list(pool.map(lambda first: send(server, events, bodies[first::SENDERS]), range(SENDERS)))
    return time.perf_counter() - start


def rows(server: Server, sql: str) -> list[dict[str, Any]]:
    return Live(server, sql).rows()


def wait_until(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        if time.monotonic() > deadline:
            raise BenchError("a table did not come to hold its records")
        time.sleep(0.02)


def expect(found: list[dict[str, Any]], expected: list[dict[str, Any]]) -> None:
    if found != expected:
        raise BenchError(f"the server gave {found[:3]}, and the answer is {expected[:3]}")


def count_lines(path: Path) -> int:
    with path.open("rb") as file:
        return sum(piece.count(b"\n") for piece in iter(lambda: file.read(1 << 24), b""))
