"""Thousands of different narrow filters on the web events, and what each must match."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from queries import duck
from queries.answers import FLOAT_ERROR
from queries.bench import BenchError
from queries.duck import Source
from queries.web_events import TAGS, WORDS

SELECT = "SELECT COUNT(*) AS n, SUM(latency_ms) AS total"


@dataclass(frozen=True)
class Filter:
    sql: str
    key: str
    """An expression of DuckDB's. The filter matches where it has one of `values`, so a GROUP BY answers them all."""
    values: tuple[object, ...]
    bql: str | None = None
    """Bullet's wording, where it has its own."""


class Answer(NamedTuple):
    """The columns of `SELECT`, with 0 for a sum of nothing."""

    n: int
    total: float


def mix(count: int) -> list[Filter]:
    """A fifth each of `=`, two equalities, IN, BETWEEN and LIKE, in turn. No two are the same."""
    kinds = [distinct(draw) for draw in (equality, two_equalities, one_of, between, like)]
    return [next(kind) for kind in itertools.islice(itertools.cycle(kinds), count)]


def distinct(draw: Callable[[Random], Filter]) -> Iterator[Filter]:
    rng, seen = Random(draw.__name__), set[Filter]()
    while True:
        if (drawn := draw(rng)) not in seen:
            seen.add(drawn)
            yield drawn


def equality(rng: Random) -> Filter:
    user = rng.randrange(100, 50_000)
    return Filter(f"user_id = {user}", "user_id", (user,))


def two_equalities(rng: Random) -> Filter:
    event = rng.choice(["view", "click"])
    url = f"https://shop.example/{rng.choice(WORDS)}/{rng.randrange(1, 200)}?ref={rng.choice(TAGS)}"
    return Filter(f"event = '{event}' AND url = '{url}'", "event || ' ' || url", (f"{event} {url}",))


def one_of(rng: Random) -> Filter:
    users = tuple(rng.sample(range(100, 200_000), 5))
    return Filter(f"user_id IN {users}", "user_id", users, bql=f"user_id IN {list(users)}")


def between(rng: Random) -> Filter:
    low = rng.randrange(1_000, 30_000)
    high = low + rng.randrange(1, 10)
    sizes = tuple(range(low, high + 1))
    return Filter(f"bytes BETWEEN {low} AND {high}", "bytes", sizes, bql=f"bytes BETWEEN ({low}, {high})")


def like(rng: Random) -> Filter:
    page = f"/{rng.choice(WORDS)}/{rng.randrange(5, 1_000)}"
    key = "regexp_extract(url, '(/[a-z]+/[0-9]+)[?]', 1)"
    return Filter(f"url LIKE '%{page}?%'", key, (page,), bql=f"url RLIKE '.*{page}[?].*'")


def true_answers(source: Source, filters: Sequence[Filter]) -> tuple[int, list[Answer]]:
    """How many records there are, and DuckDB's answer for each filter."""
    keys = {each.key for each in filters}
    with duck.connect() as connection:
        scan = source.scan(" ".join([SELECT, *keys]))
        [(records,)] = connection.execute(f"CREATE TABLE records AS FROM {scan}").fetchall()
        groups = {
            (key, value): Answer(n, total)
            for key in keys
            for n, total, value in connection.execute(f"{SELECT}, {key} FROM records GROUP BY ALL").fetchall()
        }
    matches = ([groups.get((each.key, value), Answer(0, 0)) for value in each.values] for each in filters)
    return records, [Answer(sum(part.n for part in parts), sum(part.total for part in parts)) for parts in matches]


def check(who: str, filters: Sequence[Filter], given: Sequence[Answer], expected: Sequence[Answer]) -> None:
    if len(given) != len(filters):
        raise BenchError(f"{who} answers {len(given)} queries of {len(filters)}")
    for each, answer, truth in zip(filters, given, expected[: len(filters)], strict=True):
        if answer.n != truth.n or not math.isclose(answer.total, truth.total, rel_tol=FLOAT_ERROR):
            raise BenchError(f"WHERE {each.sql}: {who} gives {answer}, and DuckDB {truth}")
