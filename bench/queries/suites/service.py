"""`querier serve` in one process, with its clients on the same cores."""

import json
import resource
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from itertools import pairwise
from pathlib import Path
from statistics import quantiles

from queries import web_events
from queries.bench import Bench, BenchError
from queries.process import Run, best_of, measure
from queries.report import Row, megabytes
from queries.server import Live, Server, ask, read, serve

GROUPS = "SELECT geo.country, event, COUNT(*), MAX(latency_ms) FROM events GROUP BY 1, 2 ORDER BY 1, 2"
RECORDS = "/v1/streams/events/records"
BODY_BYTES = 1 << 20
SENDERS = 4
AT_ONCE = 100


def service(bench: Bench) -> Iterator[Row]:
    """A server: 1 GB posted, beside `querier run`; 5,000 live queries; time to ACKNOWLEDGE; 100,000 short ones."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    yield ingest(bench)
    yield from live_queries(bench)
    yield churn(bench)


def ingest(bench: Bench) -> Row:
    """From the first byte sent until the query's result has been read."""
    events, expected = web_events.plain(bench.scaled(1e9)).path, bench.scratch / "expected.jsonl"
    size, bodies = events.stat().st_size, list(pairwise(cuts(events)))

    def posted() -> Run:
        with serve(bench) as server, ThreadPoolExecutor(SENDERS) as pool:
            query, start = Live(server, GROUPS), time.perf_counter()
            list(pool.map(lambda first: send(server, events, bodies[first::SENDERS]), range(SENDERS)))
            server.ask("DELETE", f"/v1/queries/{query.id}")
            rows, seconds = query.rows(), time.perf_counter() - start
            if rows != [json.loads(line) for line in expected.read_bytes().splitlines()]:
                raise BenchError(f"{GROUPS}\nthe server's answer is not that of `querier run`")
            return Run(seconds, server.memory("VmHWM"))

    peer, ours = best_of(bench.rounds, lambda: measure(bench.querier(2, GROUPS, events), expected), posted)
    figures = [f"{size / run.seconds / 1e6:,.0f} MB/s, {megabytes(run.peak_bytes)}" for run in (ours, peer)]
    is_met = size / ours.seconds >= 200e6
    return Row("ingest", figures[0], figures[1], peer.seconds / ours.seconds, "≥ 200 MB/s", is_met)


def cuts(path: Path) -> Iterator[int]:
    """Where each body starts, and where the last one ends."""
    size = path.stat().st_size
    with path.open("rb") as file:
        while (at := file.tell()) < size:
            yield at
            file.seek(at + BODY_BYTES)
            file.readline()
    yield size


def send(server: Server, path: Path, bodies: Sequence[tuple[int, int]]) -> None:
    with closing(server.connect()) as connection, path.open("rb") as file:
        for start, end in bodies:
            connection.request("POST", RECORDS, headers={"Content-Length": str(end - start)})
            connection.sock.sendfile(file, start, end - start)
            read(connection)


def live_queries(bench: Bench) -> Iterator[Row]:
    """Each query waits for a record of its own. They are submitted one after another, and all stay."""
    count = max(bench.scaled(5_000), 2)
    with serve(bench) as server:
        with closing(server.connect()) as connection:
            floor = [timed_probe(connection) for _ in range(count)]
        queries = [Live(server, waiting_for(number)) for number in range(count)]
        answer(server, queries)
        peak = server.memory("VmHWM")
    yield Row(f"{count:,} live queries", megabytes(peak), target="< 1,000 MB", met=peak < 1e9)
    for percent in (50, 99):
        ours, peer = (percentile(times, percent) for times in ([query.seconds for query in queries], floor))
        target, met = ("< 20 ms", ours < 0.020) if percent == 99 else ("", None)
        work = f"submit to ACKNOWLEDGE, p{percent}; the peer is /healthz"
        yield Row(work, f"{ours * 1e3:.2f} ms", f"{peer * 1e3:.2f} ms", peer / ours, target, met)


def churn(bench: Bench) -> Row:
    """Half of the queries complete, and the clients of the others hang up."""
    batches = max(bench.scaled(100_000 / AT_ONCE), 2)
    sizes = []
    with serve(bench) as server, ThreadPoolExecutor(8) as pool:
        for _ in range(batches):
            queries = list(pool.map(lambda number: Live(server, waiting_for(number)), range(AT_ONCE)))
            for query in queries[AT_ONCE // 2 :]:
                query.hang_up()
            answer(server, queries[: AT_ONCE // 2])
            sizes.append(server.memory())
        server.wait_until_idle()
    halfway, end = sizes[batches // 2 - 1], sizes[-1]
    work = f"memory after {batches * AT_ONCE:,} queries; the peer is that after half of them"
    return Row(work, megabytes(end), megabytes(halfway), halfway / end, "≥ 0.9", halfway / end >= 0.9)


def waiting_for(number: int) -> str:
    return f"SELECT n FROM events WHERE n = {number} LIMIT 1"


def answer(server: Server, queries: Sequence[Live]) -> None:
    """Gives each query its record, and checks that it gets that one."""
    server.ask("POST", RECORDS, "".join(f'{{"n":{number}}}\n' for number in range(len(queries))).encode())
    for number, query in enumerate(queries):
        if (rows := query.rows()) != [{"n": number}]:
            raise BenchError(f"{waiting_for(number)}\ngave {rows}")


def timed_probe(connection: HTTPConnection) -> float:
    start = time.perf_counter()
    ask(connection, "GET", "/healthz")
    return time.perf_counter() - start


def percentile(times: Sequence[float], percent: int) -> float:
    return quantiles(times, n=100, method="inclusive")[percent - 1]
