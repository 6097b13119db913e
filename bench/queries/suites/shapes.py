"""Records that are not shaped like the web events."""

import itertools
from collections.abc import Iterator

from queries import data, web_events
from queries.bench import ROOT, Bench
from queries.duck import Source
from queries.race import Query, Race
from queries.report import Row, speed_row
from queries.suites.events import QUERIES

FLIGHTS = ROOT / "examples/data/flights.jsonl"
FLIGHT_TYPES = {
    **dict.fromkeys(["dep_delay", "arr_delay", "flight", "distance"], "BIGINT"),
    **dict.fromkeys(["carrier", "tailnum", "origin", "dest"], "VARCHAR"),
}
FLIGHT_QUERIES = [
    Query("filter", "SELECT COUNT(*) WHERE dep_delay >= 60 AND origin = 'JFK'"),
    Query("group", "SELECT carrier, origin, COUNT(*), AVG(arr_delay), SUM(distance) GROUP BY 1, 2"),
    Query(
        "sketches",
        "SELECT APPROX_COUNT_DISTINCT(tailnum), PERCENTILE(dep_delay, 0.99)",
        peer_sql="SELECT approx_count_distinct(tailnum), approx_quantile(dep_delay, 0.99) FROM records",
        exact_sql="SELECT count(DISTINCT tailnum), quantile_disc(dep_delay, 0.99) FROM records",
        errors={0: 0.02, 1: 0.01},
    ),
    Query("top ten", "SELECT tailnum, COUNT(*) AS n GROUP BY tailnum ORDER BY n DESC LIMIT 10", ranked_by=1),
    Query("search", "SELECT carrier, flight, dest WHERE tailnum LIKE '%JB%'"),
]


def shapes(bench: Bench) -> Iterator[Row]:
    """The five kinds of query on 300 MB each of other shapes of record, on two threads, beside DuckDB."""
    size = bench.scaled(300e6)
    for shape, source, queries in [
        ("flights", flights(size), FLIGHT_QUERIES),
        ("5 KB records", web_events.wide(size), QUERIES),
        ("shuffled keys", web_events.shuffled(size), QUERIES),
    ]:
        for query in queries:
            ours, peer = Race(bench, query, {"records": source}).run()
            yield speed_row(f"{shape}: {query.name}", ours, peer, at_least=1.5)


def flights(size: int) -> Source:
    path = data.from_lines("flights", size, lambda: itertools.cycle(FLIGHTS.read_bytes().splitlines(keepends=True)))
    return Source(path, FLIGHT_TYPES)
