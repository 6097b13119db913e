"""DuckDB, the peer. As a program, this runs one statement and prints the seconds that it took."""

import re
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb


@dataclass(frozen=True)
class Source:
    """A file of JSON Lines, with DuckDB's type for each field that some query reads."""

    path: Path
    types: Mapping[str, str]

    def scan(self, sql: str, paths: Sequence[Path] = ()) -> str:
        """Reads the fields that `sql` names and no others, from this file or else from `paths`."""
        words = set(re.findall(r"\w+", sql))
        return read_json(paths or [self.path], {name: kind for name, kind in self.types.items() if name in words})


def read_json(paths: Sequence[Path], types: Mapping[str, str]) -> str:
    files = ", ".join(map(literal, paths))
    columns = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in types.items())
    return f"read_json([{files}], format = 'newline_delimited', columns = {{{columns}}})"


def copy_to(output: Path, sql: str) -> str:
    return f"COPY ({sql}) TO {literal(output)} (FORMAT json)"


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def connect(threads: int | None = None) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    if threads:
        connection.execute(f"SET threads = {threads}")
    return connection


def main(threads: str, statement: str) -> None:
    with connect(int(threads)) as connection:
        start = time.perf_counter()
        connection.execute(statement)
        print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
