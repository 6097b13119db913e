"""Runs seeded random queries on querier and on DuckDB, and prints every one that they answer differently.

    pip install duckdb pytz
    python3 scripts/differential target/release/querier

Where querier's language departs from DuckDB on purpose, DuckDB is asked the same thing in other words: `grammar.py`
lists those. A query that DuckDB fails, as on an overflow, is counted apart and another is drawn.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from collections import Counter
from datetime import datetime
from pathlib import Path
from random import Random

import duckdb
from generator import Query, random_query
from grammar import MACROS
from records import COLUMNS, random_record

Row = list[object]

ZONES = ["UTC", "Europe/Oslo", "America/New_York", "Asia/Kolkata"]
QUERIES_PER_ROUND = 250


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("querier", type=Path, help="the program")
    parser.add_argument("--queries", type=int, default=10_000, help="how many to compare")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    random, tally = Random(options.seed), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        while (left := options.queries - tally["compared"]) > 0:
            tally += play_round(options.querier, Path(folder), min(left, QUERIES_PER_ROUND), random)
    counts = ", ".join(f"{tally[key]} {key}" for key in ["compared", "with rows", "differed", "failed in DuckDB"])
    print(f"DuckDB {duckdb.__version__}, seed {options.seed}: {counts}")
    return 1 if tally["differed"] else 0


def play_round(program: Path, folder: Path, count: int, random: Random) -> Counter[str]:
    """Compares some queries on new records, in one time zone."""
    records, zone, tally = folder / "records.jsonl", random.choice(ZONES), Counter[str]()
    records.write_text("".join(json.dumps(random_record(random, n)) + "\n" for n in range(random.randint(1, 60))))
    expected: list[tuple[Query, list[Row]]] = []
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as peer:
        peer.execute(f"SET TimeZone = '{zone}'; {MACROS}")
        peer.execute("CREATE TABLE r AS FROM read_json(?, columns = ?)", [str(records), COLUMNS])
        while len(expected) < count:
            query = random_query(random)
            try:
                expected.append((query, [list(row) for row in peer.execute(query.sql.theirs).fetchall()]))
            except (duckdb.DataError, duckdb.InvalidInputException):
                tally["failed in DuckDB"] += 1
    answers = ask(program, [query for query, _ in expected], records, zone)
    for (query, theirs), ours in zip(expected, answers, strict=True):
        difference = ours if isinstance(ours, str) else compare(ours, theirs, query.ordered)
        tally.update({"compared": 1, "with rows": int(bool(theirs)), "differed": int(difference is not None)})
        if difference is not None:
            print(f"{query.sql.ours}\n  in {zone}: {difference}\n", flush=True)
    return tally


def ask(program: Path, queries: list[Query], records: Path, zone: str) -> list[list[Row] | str]:
    """Each query's rows or error, from one run of querier."""
    script = records.with_name("queries.sql")
    script.write_text(";\n".join(query.sql.ours for query in queries))
    command = [str(program), "run", "--file", str(script), "--output", "clips", "--time-zone", zone, str(records)]
    run = subprocess.run(command, capture_output=True, timeout=600, check=False)
    if not run.stdout:
        sys.exit(run.stderr.decode())
    rows: list[list[Row]] = [[] for _ in queries]
    errors: list[str | None] = ["it did not end" for _ in queries]
    for clip in map(json.loads, run.stdout.splitlines()):
        index = int(clip["id"].removeprefix("q")) - 1
        rows[index] += [list(record.values()) for record in clip["records"]]
        if clip["signal"] in ("COMPLETE", "FAIL"):
            errors[index] = "; ".join(clip["meta"]["errors"]) or None
    return [error or answer for error, answer in zip(errors, rows, strict=True)]


def compare(ours: list[Row], theirs: list[Row], ordered: bool) -> str | None:
    """How the rows differ, if they do."""
    left = list(theirs)
    for row in ours:
        place = next((n for n, other in enumerate(left[:1] if ordered else left) if same(row, other)), None)
        if place is None:
            return f"querier gives {row}; DuckDB's next is {left[:1]}"
        del left[place]
    return f"querier lacks {left[0]}" if left else None


def same(ours: object, theirs: object) -> bool:
    match ours, theirs:
        case list(), list():
            return len(ours) == len(theirs) and all(map(same, ours, theirs))
        case str(), datetime():
            return datetime.fromisoformat(ours).timestamp() == theirs.timestamp()
        case int() | float(), float() if not isinstance(ours, bool):  # The group of 1.0 is shown as 1.
            return math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-9)
        case _:
            return type(ours) is type(theirs) and ours == theirs


if __name__ == "__main__":
    sys.exit(main())
