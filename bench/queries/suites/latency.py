"""How long a record that matches takes from its write into a pipe to its row."""

import json
import os
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import quantiles
from threading import Event

from queries import data, filters, web_events
from queries.bench import Bench, BenchError
from queries.filters import Answer
from queries.process import read_peak_memory, with_peak_memory
from queries.report import Row, megabytes

RATE = 100_000
RECORDS_PER_WRITE = 100
WARM_UP_RECORDS = 1_000
EVENT_ID = re.compile(rb'"event_id":"(\w+)"')


@dataclass(frozen=True)
class Trial:
    output: bytes
    delays: list[float]
    """For each row, the seconds from just before its record's write to just after its own read."""
    rate: float
    peak_bytes: int

    def percentile(self, percent: int) -> float:
        return quantiles(self.delays, n=100, method="inclusive")[percent - 1]


def latency(bench: Bench) -> Iterator[Row]:
    """1,000 filters on a pipe that gets 100 records each millisecond for 5 s. The peer is `cat`, the pipes alone."""
    events, mix = web_events.plain(bench.scaled(1e9)), filters.mix(1_000)
    count = WARM_UP_RECORDS + max(bench.scaled(5 * RATE), WARM_UP_RECORDS)
    source = replace(events, path=data.head(events.path, count, bench.scratch))
    _, expected = filters.true_answers(source, mix)
    if len(lines := source.path.read_bytes().splitlines(keepends=True)) < count:
        raise BenchError(f"this needs {count} records: raise --scale")

    statements = bench.scratch / "queries.sql"
    statements.write_text("".join(f"SELECT event_id, latency_ms WHERE {each.sql};\n" for each in mix))
    our_trials, peer_trials = [], []
    for _ in range(bench.rounds):
        trial = feed(bench, bench.querier(2, "--output=clips", "--file", statements), lines)
        filters.check("querier", mix, answers(trial.output, len(mix)), expected)
        our_trials.append(trial)
        peer_trials.append(feed(bench, ["cat"], lines))

    ours, peer = (min(trials, key=lambda trial: trial.percentile(99)) for trials in (our_trials, peer_trials))
    yield delay_row(50, ours, peer)
    yield replace(delay_row(99, ours, peer), target="< 5 ms", met=ours.percentile(99) < 0.005)
    kept_up = ours.rate >= 0.99 * RATE
    yield Row("records taken", f"{ours.rate:,.0f}/s", f"{peer.rate:,.0f}/s", target=f"{RATE:,}/s", met=kept_up)
    yield Row("memory", megabytes(ours.peak_bytes), megabytes(peer.peak_bytes))


def feed(bench: Bench, command: Sequence[str | Path], lines: Sequence[bytes]) -> Trial:
    """Writes the lines to a program on a schedule. Only clocks are read while it runs; the parsing comes after."""
    writes = [
        b"".join(lines[at : at + RECORDS_PER_WRITE]) for at in range(WARM_UP_RECORDS, len(lines), RECORDS_PER_WRITE)
    ]
    peak, answering, written_at = bench.scratch / "peak", Event(), []
    with (
        ThreadPoolExecutor() as pool,
        subprocess.Popen(with_peak_memory(command, peak), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process,
    ):
        assert process.stdin and process.stdout
        reading = pool.submit(read_all, process.stdout.fileno(), answering)
        try:
            with process.stdin as pipe:
                pipe.write(b"".join(lines[:WARM_UP_RECORDS]))
                pipe.flush()
                if not answering.wait(timeout=60):
                    raise BenchError(f"{command[0]} gives no row while its input is open")
                start = time.perf_counter()
                for number, write in enumerate(writes):
                    time.sleep(max(0, start + number * RECORDS_PER_WRITE / RATE - time.perf_counter()))
                    written_at.append(time.perf_counter())
                    pipe.write(write)
                    pipe.flush()
                rate = (len(lines) - WARM_UP_RECORDS) / (time.perf_counter() - start)
        except BrokenPipeError as error:
            raise BenchError(f"{command[0]} stopped reading") from error
        reads = reading.result()
    if process.returncode:
        raise BenchError(f"{command[0]} exited with {process.returncode}")

    sent = {event: at for at, write in zip(written_at, writes, strict=True) for event in EVENT_ID.findall(write)}
    delays = [at - sent[event] for at, event in arrivals(reads) if event in sent]
    return Trial(b"".join(chunk for _, chunk in reads), delays, rate, read_peak_memory(peak))


def read_all(descriptor: int, answering: Event) -> list[tuple[float, bytes]]:
    """Each read with its time. Sets `answering` at the first row, or else at the end."""
    reads = []
    while chunk := os.read(descriptor, 1 << 16):
        reads.append((time.perf_counter(), chunk))
        if not answering.is_set() and EVENT_ID.search(chunk):
            answering.set()
    answering.set()
    return reads


def arrivals(reads: Sequence[tuple[float, bytes]]) -> Iterator[tuple[float, bytes]]:
    """Each row's event, with the time of the read that ended its line."""
    rest = b""
    for at, chunk in reads:
        whole_lines, _, rest = (rest + chunk).rpartition(b"\n")
        yield from ((at, event) for event in EVENT_ID.findall(whole_lines))


def answers(clips: bytes, queries: int) -> list[Answer]:
    """Each query's rows, counted and summed."""
    values: dict[str, list[float]] = {f"q{number + 1}": [] for number in range(queries)}
    for clip in map(json.loads, clips.splitlines()):
        values[clip["id"]] += (row["latency_ms"] for row in clip["records"])
    return [Answer(len(each), sum(each)) for each in values.values()]


def delay_row(percent: int, ours: Trial, peer: Trial) -> Row:
    our_delay, peer_delay = ours.percentile(percent), peer.percentile(percent)
    work = f"p{percent} of {len(ours.delays):,} rows"
    return Row(work, f"{our_delay * 1e3:.2f} ms", f"{peer_delay * 1e3:.2f} ms", peer_delay / our_delay)
