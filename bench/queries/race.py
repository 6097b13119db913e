"""One query on querier and on DuckDB, timed and checked."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from queries import answers, duck
from queries.bench import Bench, BenchError
from queries.duck import Source
from queries.process import Run, best_of, measure


@dataclass(frozen=True)
class Query:
    name: str
    sql: str
    peer_sql: str | None = None
    """DuckDB's wording, if that is more than ours with a FROM."""
    exact_sql: str | None = None
    """Where the answer is an estimate: asks DuckDB, untimed, for the true one."""
    errors: Mapping[int, float] = field(default_factory=dict)
    """The relative error that is promised for some columns, by position from 0."""
    ranked_by: int | None = None
    """The position of the column that the rows are ordered by before a LIMIT, where either side may break ties."""


@dataclass(frozen=True)
class Race:
    """A query and its input: the source `records`, unless `inputs` tells querier of others."""

    bench: Bench
    query: Query
    sources: Mapping[str, Source]
    threads: int = 2
    piped: Sequence[Path] = ()
    """Files to send through a pipe, in place of the source's own."""
    inputs: Sequence[str] = ()

    def run(self) -> tuple[Run, Run]:
        """querier's best run and DuckDB's, once their answers agree."""
        try:
            ours, peer = best_of(self.bench.rounds, self.run_querier, self.run_peer)
            self.check()
        except BenchError as error:
            raise BenchError(f"{self.query.sql}\n{error}") from error
        return ours, peer

    def run_querier(self) -> Run:
        inputs = self.inputs or ["-" if self.piped else str(self.sources["records"].path)]
        return measure(self.bench.querier(self.threads, self.query.sql, *inputs), self.our_answer, self.piped)

    def run_peer(self) -> Run:
        sql = self.with_sources(self.peer_sql, [Path("/dev/stdin")] if self.piped else [])
        seconds = self.bench.scratch / "seconds"
        self.peer_answer.unlink(missing_ok=True)
        command = [sys.executable, "-m", duck.__name__, str(self.threads), duck.copy_to(self.peer_answer, sql)]
        run = measure(command, seconds, self.piped)
        return replace(run, seconds=float(seconds.read_text()))

    def check(self) -> None:
        query = self.query
        sql = self.with_sources(query.exact_sql or self.peer_sql, self.piped)
        with duck.connect() as connection:
            if query.exact_sql:
                connection.execute(duck.copy_to(self.peer_answer, sql))
            comparison = answers.Comparison(connection, sql, self.our_answer, self.peer_answer)
            if query.ranked_by is None:
                comparison.check_same_rows(query.errors)
            else:
                comparison.check_ranking(query.ranked_by, sql.rpartition(" LIMIT ")[0])

    def with_sources(self, sql: str, paths: Sequence[Path]) -> str:
        scans = ", ".join(f"{name} AS (FROM {source.scan(sql, paths)})" for name, source in self.sources.items())
        return f"WITH {scans} {sql}"

    @property
    def peer_sql(self) -> str:
        return self.query.peer_sql or f"FROM records {self.query.sql}"

    @property
    def our_answer(self) -> Path:
        return self.bench.scratch / "querier.jsonl"

    @property
    def peer_answer(self) -> Path:
        return self.bench.scratch / "duckdb.jsonl"
