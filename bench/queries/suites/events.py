"""Five everyday queries on web events."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import geometric_mean

from queries import web_events
from queries.bench import Bench
from queries.process import Run, best_of
from queries.race import Query, Race
from queries.report import Row, megabytes, memory_row, speed_row

QUERIES = [
    Query("filter", "SELECT COUNT(*) WHERE status >= 500 AND geo.country = 'US'"),
    Query("group", "SELECT geo.country, event, COUNT(*), AVG(latency_ms), SUM(revenue) GROUP BY 1, 2"),
    Query(
        "sketches",
        "SELECT APPROX_COUNT_DISTINCT(user_id), PERCENTILE(latency_ms, 0.99)",
        peer_sql="SELECT approx_count_distinct(user_id), approx_quantile(latency_ms, 0.99) FROM records",
        exact_sql="SELECT count(DISTINCT user_id), quantile_disc(latency_ms, 0.99) FROM records",
        errors={0: 0.02, 1: 0.01},
    ),
    Query("top ten", "SELECT url, COUNT(*) AS n GROUP BY url ORDER BY n DESC LIMIT 10", ranked_by=1),
    Query("search", "SELECT ts, user_id, url WHERE title LIKE '%kettle%'"),
]


def core(bench: Bench) -> Iterator[Row]:
    """Five queries on 1 GB of web events in a file, beside DuckDB."""
    sources = {"records": web_events.plain(bench.scaled(1e9))}
    runs = []
    for threads, label in [(1, "1 thread"), (2, "2 threads")]:
        ratios = []
        for query in QUERIES:
            ours, peer = Race(bench, query, sources, threads).run()
            runs.append(ours)
            ratios.append(peer.seconds / ours.seconds)
            yield speed_row(f"{query.name}, {label}", ours, peer, at_least=1.5)
        mean = geometric_mean(ratios)
        yield Row(f"geometric mean, {label}", ratio=mean, target="≥ 2", met=mean >= 2)
    yield most_memory(runs)


def pipe(bench: Bench) -> Iterator[Row]:
    """The five on 10 GB from a pipe, on two threads, in one round: beside DuckDB, and beside querier on 1 GB."""
    source = web_events.plain(bench.scaled(1e9))
    runs = []
    for query in QUERIES:
        race = Race(replace(bench, rounds=1), query, {"records": source}, piped=[source.path] * 10)
        ours, peer = race.run()
        tenth = replace(race, piped=[source.path]).run_querier()
        runs.append(ours)
        yield speed_row(query.name, ours, peer, at_least=1)
        tenfold = replace(tenth, seconds=tenth.seconds * 10)
        yield speed_row(f"{query.name}; peer: ten times its time on a tenth", ours, tenfold, at_least=0.9)
        yield memory_row(f"{query.name}; peer: its memory on a tenth", ours, tenth, at_least=0.9)
    yield most_memory(runs)


def windows(bench: Bench) -> Iterator[Row]:
    """The group query by event time on 1 GB, on two threads. The peer is querier with the same query and no window."""
    source = web_events.plain(bench.scaled(1e9))
    plain = Race(replace(bench, rounds=1), QUERIES[1], {"records": source})
    plain.run()
    for window, minutes in [("TUMBLING (SIZE 1 MINUTE)", 1), ("HOPPING (SIZE 5 MINUTES, ADVANCE BY 1 MINUTE)", 5)]:
        columns = "geo.country, event, COUNT(*), AVG(latency_ms), SUM(revenue)"
        query = Query(
            window,
            f"SELECT {columns}, WINDOWSTART WINDOW {window} GROUP BY 1, 2",
            f"SELECT {columns}, epoch_ms((ts // 60000 - back) * 60000) FROM records, range({minutes}) hops(back) "
            "GROUP BY ALL",
        )
        windowed = replace(plain, query=query, inputs=["--timestamp=ts", str(source.path)])
        windowed.run()
        ours, unwindowed = best_of(bench.rounds, windowed.run_querier, plain.run_querier)
        yield speed_row(query.name, ours, unwindowed, at_least=0.8)


def most_memory(runs: list[Run]) -> Row:
    peak = max(run.peak_bytes for run in runs)
    return Row("most memory", megabytes(peak), target="< 100 MB", met=peak < 100e6)
