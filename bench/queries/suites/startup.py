"""The cost of starting and stopping."""

import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from queries import data, web_events
from queries.bench import Bench
from queries.race import Race
from queries.report import Row, megabytes
from queries.suites.events import QUERIES


def startup(bench: Bench) -> Iterator[Row]:
    """The group query on ten records, from start to exit: a median. The peer is `cat`, the least a process takes."""
    events = web_events.plain(10_000)
    source, query = replace(events, path=data.head(events.path, 10, bench.scratch)), QUERIES[1]
    checked, _ = Race(replace(bench, rounds=1), query, {"records": source}).run()
    command = bench.querier(2, query.sql, source.path)
    turns = [(seconds(command), seconds(["cat", source.path])) for _ in range(20 * bench.rounds)]
    ours, peer = map(statistics.median, zip(*turns, strict=True))
    figure = f"{ours * 1e3:.1f} ms, {megabytes(checked.peak_bytes)}"
    yield Row("ten records", figure, f"{peer * 1e3:.1f} ms", peer / ours, "< 10 ms", ours < 0.010)


def seconds(command: Sequence[str | Path]) -> float:
    """Without the wrapper that measures memory, whose own start would show at this size."""
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start
