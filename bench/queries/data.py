"""Makes each input once, under bench/data/, named by its size."""

import itertools
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from queries import duck
from queries.bench import DATA


def from_lines(name: str, size: int, lines: Callable[[], Iterable[bytes]]) -> Path:
    """A file of as many of the endless lines as reach `size` bytes."""

    def write(path: Path) -> None:
        written = 0
        with path.open("wb") as file:
            for line in lines():
                written += file.write(line)
                if written >= size:
                    return

    return once(f"{name}-{size}.jsonl", write)


def from_sql(name: str, size: int, sql: str) -> Path:
    """A file of the rows that DuckDB gives for `sql`."""

    def write(path: Path) -> None:
        with duck.connect() as connection:
            connection.execute(duck.copy_to(path, sql))

    return once(f"{name}-{size}.jsonl", write)


def head(path: Path, lines: int, folder: Path) -> Path:
    """A copy in `folder` of a file's first lines."""
    copy = folder / f"first-{lines}.jsonl"
    with path.open("rb") as whole, copy.open("wb") as part:
        part.writelines(itertools.islice(whole, lines))
    return copy


def once(name: str, write: Callable[[Path], None]) -> Path:
    path = DATA / name
    if not path.exists():
        print(f"making {path}", file=sys.stderr)
        partial = path.with_suffix(".partial")
        write(partial)
        partial.rename(path)
    return path
