"""CSV files."""

import csv
import io
import itertools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from queries import data, web_events
from queries.bench import Bench
from queries.duck import Source, literal
from queries.race import Query, Race
from queries.report import Row, speed_row
from queries.suites.events import QUERIES
from queries.suites.shapes import FLIGHT_QUERIES, FLIGHT_TYPES, FLIGHTS

EVENT_TYPES = {**web_events.TYPES, "country": "VARCHAR"}
EVENT_QUERIES = [
    *(replace(query, sql=query.sql.replace("geo.country", "country")) for query in QUERIES),
    Query("quoted line breaks", "SELECT title, COUNT(*), MAX(latency_ms) GROUP BY title"),
]


class Table(Source):
    """A CSV file with a header. `types` has each of its columns, in order."""

    def scan(self, sql: str, paths: Sequence[Path] = ()) -> str:
        columns = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in self.types.items())
        dialect = """header = true, auto_detect = false, delim = ',', quote = '"', escape = '"'"""
        return f"read_csv({literal(self.path)}, {dialect}, columns = {{{columns}}})"


def tables(bench: Bench) -> Iterator[Row]:
    """Queries on 300 MB each of flights and of web events as CSV, on two threads, beside DuckDB."""
    size = bench.scaled(300e6)
    flights = map(json.loads, FLIGHTS.read_text().splitlines())
    events = map(flat_event, itertools.islice(web_events.lines(web_events.event), 50_000))
    for name, records, types, queries in [
        ("flights", flights, FLIGHT_TYPES, FLIGHT_QUERIES),
        ("events", events, EVENT_TYPES, EVENT_QUERIES),
    ]:
        source = table(f"{name}-{size}.csv", size, records, types)
        for query in queries:
            ours, peer = Race(bench, query, {"records": source}).run()
            yield speed_row(f"{name}: {query.name}", ours, peer, at_least=1)


def flat_event(line: bytes) -> web_events.Record:
    """Many titles hold a comma or quotes already. One in five gets a line break too."""
    event = json.loads(line)
    event |= event.pop("geo") | event.pop("device")
    if event["user_id"] % 5 == 0:
        event["title"] = event["title"].replace(" ", "\n", 1)
    return {**event, "tags": " ".join(event["tags"]), "revenue": event.get("revenue")}


def table(name: str, size: int, records: Iterable[web_events.Record], types: Mapping[str, str]) -> Table:
    """The records, repeated until they reach `size` bytes. A column that no query reads is text."""

    def write(path: Path) -> None:
        rows = list(records)
        lines = itertools.cycle([row_of(row[column] for column in rows[0]) for row in rows])
        with path.open("wb") as file:
            written = file.write(row_of(rows[0]))
            while written < size:
                written += file.write(next(lines))

    path = data.once(name, write)
    with path.open() as file:
        return Table(path, {column: types.get(column, "VARCHAR") for column in next(csv.reader(file))})


def row_of(cells: Iterable[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(cells)
    return text.getvalue().encode()
