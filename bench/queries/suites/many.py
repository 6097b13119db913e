"""Many queries on one read of the input."""

import json
from collections.abc import Iterator, Sequence
from functools import partial

from queries import filters, web_events
from queries.bench import Bench
from queries.duck import Source
from queries.filters import Answer, Filter
from queries.process import Run, best_of, measure
from queries.report import Row, speed_row


def many(bench: Bench) -> Iterator[Row]:
    """Filtered aggregates at once on 1 GB, on two threads. The peer is querier with the first of them alone."""
    source, mix = web_events.plain(bench.scaled(1e9)), filters.mix(10_000)
    records, expected = filters.true_answers(source, mix)

    widest = max(answer.n for answer in expected) / records
    yield Row("most records that one query matches", f"{widest:.3%}", target="≤ 0.1%", met=widest <= 0.001)
    matching = sum(answer.n > 0 for answer in expected) / len(mix)
    yield Row("queries that match something", f"{matching:.1%}", target="> 50%", met=matching > 0.5)

    for count, share in [(1_000, 0.5), (10_000, 0.2)]:
        sides = (partial(run_checked, bench, source, mix[:n], expected, threads=2) for n in (count, 1))
        ours, alone = best_of(bench.rounds, *sides)
        yield speed_row(f"{count:,} queries", ours, alone, at_least=share)


def run_checked(bench: Bench, source: Source, mix: Sequence[Filter], expected: Sequence[Answer], threads: int) -> Run:
    """Runs one aggregate for each filter, all together, and checks every answer."""
    statements, output = bench.scratch / "queries.sql", bench.scratch / "clips.jsonl"
    statements.write_text("".join(f"{filters.SELECT} WHERE {each.sql};\n" for each in mix))
    run = measure(bench.querier(threads, "--output=clips", "--file", statements, source.path), output)
    clips = sorted(map(json.loads, output.read_text().splitlines()), key=lambda clip: int(clip["id"].removeprefix("q")))
    given = [Answer(row["n"], row["total"] or 0) for clip in clips for row in clip["records"]]
    filters.check("querier", mix, given, expected)
    return run
