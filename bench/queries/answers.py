"""Compares two answers in JSON Lines. DuckDB does the work, since there may be millions of rows."""

import json
from collections.abc import Mapping
from pathlib import Path

from duckdb import DuckDBPyConnection

from queries.bench import BenchError
from queries.duck import read_json

FLOAT_ERROR = 1e-9
"""How far two sums of the same floats, taken in different orders, may be apart."""

READ_AS = {"DOUBLE": "DOUBLE", "HUGEINT": "HUGEINT", "TIMESTAMP": "TIMESTAMP"}
"""The types whose values have more than one spelling. The rest are compared as JSON, so 1 is not "1"."""


class Comparison:
    """Two answers to `sql`. Columns are paired by position, since each side names them in its own way."""

    def __init__(self, connection: DuckDBPyConnection, sql: str, ours: Path, peer: Path) -> None:
        self.connection = connection
        self.types = [READ_AS.get(str(kind), "JSON") for kind in connection.sql(sql).types]
        self.columns = [f"c{position}" for position in range(len(self.types))]
        our_rows, peer_rows = self.load("ours", ours), self.load("peer", peer)
        if our_rows != peer_rows:
            raise BenchError(f"querier gives {our_rows} rows, and DuckDB {peer_rows}")

    def load(self, table: str, answer: Path) -> int:
        with answer.open() as lines:
            names = list(json.loads(lines.readline() or "{}"))
        if len(names) != len(self.types):
            raise BenchError(f"{answer.name} should have rows of {len(self.types)} columns, and has {names or 'none'}")
        scan = read_json([answer], dict(zip(names, self.types, strict=True)))
        [(rows,)] = self.connection.execute(
            f"CREATE TABLE {table} ({', '.join(self.columns)}) AS FROM {scan}"
        ).fetchall()
        return int(rows)

    def check_same_rows(self, errors: Mapping[int, float]) -> None:
        """In any order, and within the relative `errors` of the columns that have one."""
        errors = {position: FLOAT_ERROR for position, kind in enumerate(self.types) if kind == "DOUBLE"} | dict(errors)
        order = ", ".join(f"c{position}" for position in sorted(range(len(self.types)), key=errors.__contains__))
        agree = " AND ".join(agrees(column, errors.get(position)) for position, column in enumerate(self.columns))
        self.expect_none(
            f"SELECT a, b FROM (FROM ours ORDER BY {order}) a POSITIONAL JOIN (FROM peer ORDER BY {order}) b "
            f"WHERE ({agree}) IS NOT TRUE",
            "querier's row and DuckDB's differ",
        )

    def check_ranking(self, position: int, unlimited_sql: str) -> None:
        """The same scores in the same order, each on a true row: which of two tied rows comes is open."""
        self.expect_none(
            f"SELECT a, b FROM ours a POSITIONAL JOIN peer b WHERE NOT ({agrees(f'c{position}', None)})",
            "querier's row and DuckDB's rank differently",
        )
        values = ", ".join(
            f"to_json({column})" if kind == "JSON" else column
            for column, kind in zip(self.columns, self.types, strict=True)
        )
        self.expect_none(
            f"FROM ours EXCEPT ALL SELECT {values} FROM ({unlimited_sql}) every_row({', '.join(self.columns)})",
            "querier gives a row that DuckDB does not have",
        )

    def expect_none(self, sql: str, complaint: str) -> None:
        if row := self.connection.execute(sql).fetchone():
            raise BenchError(f"{complaint}: {row}")


def agrees(column: str, error: float | None) -> str:
    same = f"a.{column} IS NOT DISTINCT FROM b.{column}"
    if error is None:
        return same
    ours, peer = f"a.{column}::DOUBLE", f"b.{column}::DOUBLE"
    return f"({same} OR abs({ours} - {peer}) <= {error} * abs({peer}))"
