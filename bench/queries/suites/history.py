"""A stream with a RETENTION, in one `querier serve` with its clients on the same cores."""

import itertools
import json
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from queries import answers, duck, web_events
from queries.bench import Bench
from queries.process import Run, best_of, measure
from queries.report import Row, megabytes
from queries.server import Server, serve_in
from queries.suites.persistent import count_lines, expect, post, rows, wait_until

CREATE = "CREATE OR REPLACE STREAM events WITH (RETENTION = '1 day'{})"
TIMES = 22
"""How often the file is posted. It is larger than a segment, so its repeats make none smaller."""

GROUPS = {
    "sums of floats": "SELECT geo.country, event, COUNT(*), AVG(latency_ms), SUM(revenue) {} GROUP BY 1, 2",
    "sums of integers": "SELECT status, COUNT(*), SUM(bytes) {} GROUP BY 1",
}


def history(bench: Bench) -> Iterator[Row]:
    """10 million events kept as Parquet: ingest, disk, and groups beside the JSON, beside DuckDB and from the cache."""
    events = web_events.plain(bench.scaled(2e8)).path
    records, size = TIMES * count_lines(events), TIMES * events.stat().st_size
    with serve_in(bench, bench.scratch) as server:
        speed = size / ingest(server, events, records) / 1e6
        ours = f"{speed:,.0f} MB/s, {megabytes(server.memory('VmHWM'))}"
        yield Row(f"{records:,} events, until all are sealed", ours, target="≥ 50 MB/s", met=speed >= 50)
        for name, sql in GROUPS.items():
            yield from Contest(bench, server, events, sql).run(name)
        folder = sum(file.stat().st_size for file in (bench.scratch / "data").rglob("*") if file.is_file())
        for work, used in [("the segments", sealed(server)["bytes"]), ("the whole data folder", folder)]:
            work += "; the peer is the JSON"
            yield Row(work, megabytes(used), megabytes(size), size / used, "≥ 4", size >= 4 * used)


def ingest(server: Server, events: Path, records: int) -> float:
    rows(server, CREATE.format(""))
    start = time.perf_counter()
    for _ in range(TIMES):
        post(server, events)
    rows(server, CREATE.format(", SEAL_AGE = '1 ms'"))
    wait_until(lambda: sealed(server)["records"] >= records)
    seconds = time.perf_counter() - start
    expect(rows(server, "SELECT COUNT(*) AS n FROM events SINCE EARLIEST UNTIL NOW"), [{"n": records}])
    return seconds


def sealed(server: Server) -> dict[str, Any]:
    history: dict[str, Any] = rows(server, "SHOW STREAMS")[0]["history"]
    return history


@dataclass
class Contest:
    """One query, whose `{}` is its FROM, over the history, the JSON, and the segments by DuckDB."""

    bench: Bench
    server: Server
    events: Path
    sql: str

    def run(self, name: str) -> Iterator[Row]:
        # The cache goes by a query's text, so each round has another.
        rounds, asked = itertools.count(), []

        def first() -> Run:
            asked.append(self.sql.format(f"FROM events SINCE EARLIEST UNTIL NOW /* {next(rounds)} */"))
            return self.over_history(asked[-1], "first")

        def again() -> Run:
            return self.over_history(asked[-1], "again")

        ours, cached, plain, peer = best_of(self.bench.rounds, first, again, self.over_json, self.by_duckdb)
        for side in ("first", "again", "json"):
            with duck.connect() as connection:
                comparison = answers.Comparison(connection, self.peer_sql, self.answer(side), self.answer("duckdb"))
                comparison.check_same_rows({})
        yield row(f"{name}; the peer is `querier run` on the JSON", ours, plain, 10)
        yield row(f"{name}; the peer is DuckDB on the segments", ours, peer, 1 / 1.5)
        yield row(f"{name}, again; the peer is the first time", cached, ours, 10)

    def over_history(self, sql: str, side: str) -> Run:
        start = time.perf_counter()
        found = rows(self.server, sql)
        seconds = time.perf_counter() - start
        self.answer(side).write_text("".join(json.dumps(row) + "\n" for row in found))
        return Run(seconds, 0)

    def over_json(self) -> Run:
        return measure(self.bench.querier(2, self.sql.format(""), *[self.events] * TIMES), self.answer("json"))

    def by_duckdb(self) -> Run:
        seconds = self.bench.scratch / "seconds"
        self.answer("duckdb").unlink(missing_ok=True)
        measure([sys.executable, "-m", duck.__name__, "2", duck.copy_to(self.answer("duckdb"), self.peer_sql)], seconds)
        return Run(float(seconds.read_text()), 0)

    @property
    def peer_sql(self) -> str:
        files = duck.literal(self.bench.scratch / "data/history/events.*/*.parquet")
        return self.sql.replace("geo.country", '"geo.country"').format(f"FROM read_parquet({files})")

    def answer(self, side: str) -> Path:
        return self.bench.scratch / f"{side}.jsonl"


def row(work: str, ours: Run, peer: Run, at_least: float) -> Row:
    ratio = peer.seconds / ours.seconds
    return Row(work, f"{ours.seconds:.4f} s", f"{peer.seconds:.4f} s", ratio, f"≥ {at_least:.2g}", ratio >= at_least)
