"""Measures querier beside its peers, checks that the answers agree, and prints Markdown tables.

Each time is the best of some rounds, in which the two sides take turns on the same threads and write JSON Lines to a
file. querier's time is that of its whole process. DuckDB's is that of the query alone, with only the columns that it
needs declared. Memory is the peak resident set of the whole process. A ratio above 1 is in querier's favour.

The exit status is 1 if an answer is wrong or a program fails. A missed target shows in the table only.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from queries.bench import DATA, ROOT, Bench, BenchError
from queries.report import HEADER, Row
from queries.suites import (
    bullet,
    events,
    groups,
    history,
    latency,
    many,
    nexmark,
    persistent,
    service,
    shapes,
    soak,
    spark,
    startup,
    tables,
)

SUITES: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "core": events.core,
    "pipe": events.pipe,
    "shapes": shapes.shapes,
    "csv": tables.tables,
    "many": many.many,
    "bullet": bullet.bullet,
    "latency": latency.latency,
    "groups": groups.groups,
    "startup": startup.startup,
    "nexmark": nexmark.nexmark,
    "service": service.service,
    "persistent": persistent.persistent,
    "history": history.history,
    "windows": events.windows,
    "spark": spark.spark,
    "soak": soak.soak,
}


def main() -> int:
    options = parse_options()
    DATA.mkdir(exist_ok=True)
    program = options.program or build_release()
    failed = False
    for name in options.suites or [name for name in SUITES if name != "soak"]:
        print(f"## {name}\n\n{SUITES[name].__doc__}\n\n{HEADER}", flush=True)
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=DATA) as scratch:
            try:
                for row in SUITES[name](Bench(program, options.scale, options.rounds, Path(scratch))):
                    print(row, flush=True)
            except BenchError as error:
                print(f"error: {name}: {error}", file=sys.stderr)
                failed = True
        print()
    return int(failed)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run",
        description=__doc__,
        epilog="suites:\n" + "\n".join(f"  {name:12}{suite.__doc__}" for name, suite in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="what to run (default: all but soak)")
    parser.add_argument("--scale", type=float, default=1.0, metavar="F", help="times the size of the data (default: 1)")
    parser.add_argument("--rounds", type=int, default=3, metavar="N", help="take the best of so many (default: 3)")
    parser.add_argument("--program", type=Path, metavar="PATH", help="the querier to run (default: build a release)")
    options = parser.parse_args()
    if unknown := [name for name in options.suites if name not in SUITES]:
        parser.error(f"there is no suite {unknown[0]!r}; there are {', '.join(SUITES)}")
    if not (0 < options.scale < float("inf") and options.rounds > 0):
        parser.error("--scale and --rounds must be above 0")
    if options.program and not shutil.which(options.program):
        parser.error(f"{options.program} is not a program")
    return options


def build_release() -> Path:
    command = ["cargo", "build", "--release", "--package", "querier", "--features", "kafka"]
    if subprocess.run(command, cwd=ROOT, check=False).returncode:
        sys.exit("error: querier did not build")
    return ROOT / "target/release/querier"


if __name__ == "__main__":
    sys.exit(main())
