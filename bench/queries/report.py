"""The rows of the tables that the suites print."""

from dataclasses import dataclass

from queries.process import Run

HEADER = "| work | querier | peer | ratio | target | met? |\n|---|---|---|---|---|---|"


@dataclass(frozen=True)
class Row:
    work: str
    querier: str = ""
    peer: str = ""
    ratio: float | None = None
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}"
        met = {None: "", True: "yes", False: "NO"}[self.met]
        return f"| {self.work} | {self.querier} | {self.peer} | {ratio} | {self.target} | {met} |"


def speed_row(work: str, ours: Run, peer: Run, at_least: float) -> Row:
    """How many times as fast as the peer querier was."""
    ratio = peer.seconds / ours.seconds
    return Row(work, time_and_memory(ours), time_and_memory(peer), ratio, f"≥ {at_least:g}", ratio >= at_least)


def memory_row(work: str, ours: Run, peer: Run, at_least: float) -> Row:
    """How many times querier's memory the peer took."""
    ratio = peer.peak_bytes / ours.peak_bytes
    return Row(
        work, megabytes(ours.peak_bytes), megabytes(peer.peak_bytes), ratio, f"≥ {at_least:g}", ratio >= at_least
    )


def time_and_memory(run: Run) -> str:
    return f"{run.seconds:.3f} s, {megabytes(run.peak_bytes)}"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"
