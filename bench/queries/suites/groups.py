"""A GROUP BY whose state is far larger than the processor's caches."""

from collections.abc import Iterator

from queries import data
from queries.bench import Bench
from queries.duck import Source
from queries.race import Query, Race
from queries.report import Row, memory_row, speed_row

QUERIES = [
    Query("integer keys", "SELECT account, COUNT(*) AS n, SUM(amount) AS total GROUP BY account"),
    Query("text keys", "SELECT card, COUNT(*) AS n, SUM(amount) AS total GROUP BY card"),
]


def groups(bench: Bench) -> Iterator[Row]:
    """5 million groups of two records each, all written out, on two threads, beside DuckDB."""
    sources = {"records": payments(bench.scaled(5e6))}
    for query in QUERIES:
        ours, peer = Race(bench, query, sources).run()
        yield speed_row(f"{query.name}: time", ours, peer, at_least=1)
        yield memory_row(f"{query.name}: memory", ours, peer, at_least=1)


def payments(accounts: int) -> Source:
    """Every account comes once in each half. The keys are sparse and in no order, so only hashing will do."""
    sql = f"""
        SELECT hash(i % {accounts}) >> 11 AS account, printf('%016x', hash(i % {accounts})) AS card,
               hash(i, 'amount') % 10000 AS amount
        FROM range({2 * accounts}) numbers(i)"""
    return Source(
        data.from_sql("payments", accounts, sql), {"account": "BIGINT", "card": "VARCHAR", "amount": "BIGINT"}
    )
