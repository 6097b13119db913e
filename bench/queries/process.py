"""Runs programs, and measures their time and memory."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from queries.bench import BenchError


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int


def measure(command: Sequence[str | Path], output: Path, piped: Sequence[Path] = ()) -> Run:
    """Runs a command with its output going to a file, and with any `piped` files coming to it through a pipe."""
    with ExitStack() as stack:
        peak = stack.enter_context(tempfile.NamedTemporaryFile())
        stdout = stack.enter_context(output.open("wb"))
        cat = stack.enter_context(subprocess.Popen(["cat", *piped], stdout=subprocess.PIPE)) if piped else None
        start = time.perf_counter()
        try:
            done = subprocess.run(
                with_peak_memory(command, Path(peak.name)),
                stdin=cat.stdout if cat else subprocess.DEVNULL,
                stdout=stdout,
                stderr=subprocess.PIPE,
                text=True,
                check=False,
            )
        except FileNotFoundError as error:
            raise BenchError("install GNU time (Debian's package `time`), which measures memory") from error
        seconds = time.perf_counter() - start
        if done.returncode:
            raise BenchError(f"{command[0]} exited with {done.returncode}:\n{done.stderr}")
        return Run(seconds, read_peak_memory(Path(peak.name)))


def with_peak_memory(command: Sequence[str | Path], report: Path) -> list[str | Path]:
    """The command under GNU time. Linux would charge a child of ours with this process's own peak."""
    return ["time", "--format=%M", f"--output={report}", *command]


def read_peak_memory(report: Path) -> int:
    return int(report.read_text()) * 1024


def best_of(rounds: int, *sides: Callable[[], Run]) -> list[Run]:
    """Lets the sides take turns, and gives each one's least time with its greatest memory."""
    turns = [[side() for side in sides] for _ in range(rounds)]
    return [
        Run(min(run.seconds for run in runs), max(run.peak_bytes for run in runs)) for runs in zip(*turns, strict=True)
    ]
