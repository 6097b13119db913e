"""What every suite is given, and where its files go."""

from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "bench/data"


@dataclass(frozen=True)
class Bench:
    """The settings of a run, and a folder that is deleted when the suite ends."""

    program: Path
    scale: float
    rounds: int
    scratch: Path

    def scaled(self, amount: float) -> int:
        return max(1, round(amount * self.scale))

    def querier(self, threads: int, *arguments: str | Path) -> list[str | Path]:
        """The command line of a `querier run`, which a bad record would stop."""
        return [self.program, "run", "--strict", "--threads", str(threads), *arguments]


class BenchError(Exception):
    """A wrong answer, or a program that failed: either way, the times mean nothing."""
