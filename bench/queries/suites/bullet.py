"""querier beside the library whose design it follows. The peer's side is bench/bullet/."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from queries import data, filters, web_events
from queries.bench import ROOT, Bench, BenchError
from queries.duck import Source
from queries.filters import Answer, Filter
from queries.process import Run, best_of, measure
from queries.report import Row, megabytes
from queries.suites.many import run_checked

PEER = ROOT / "bench/bullet"
JARS = ROOT / ".tools/bullet"
WARM_UP_SECONDS = 8


def bullet(bench: Bench) -> Iterator[Row]:
    """Filtered aggregates on one thread: querier on 1 GB, and Bullet, warmed up, on the first records of it."""
    classpath = build_peer(bench.scratch)
    whole = web_events.plain(bench.scaled(1e9))
    _, expected = filters.true_answers(whole, filters.mix(1_000))
    for work, count, records, at_least in [("one query", 1, 400_000, 20), ("1,000 queries", 1_000, 15_000, 300)]:
        mix = filters.mix(count)
        part = replace(whole, path=data.head(whole.path, bench.scaled(records), bench.scratch))
        ours, peer = best_of(
            bench.rounds,
            partial(run_checked, bench, whole, mix, expected, threads=1),
            partial(run_peer, bench, classpath, part, mix),
        )
        ratio = rate(whole, ours) / rate(part, peer)
        yield Row(work, describe(whole, ours), describe(part, peer), ratio, f"≥ {at_least}", ratio >= at_least)


def run_peer(bench: Bench, classpath: str, source: Source, mix: Sequence[Filter]) -> Run:
    queries, output = bench.scratch / "queries.bql", bench.scratch / "bullet.out"
    queries.write_text("".join(f"{filters.SELECT} FROM STREAM(MAX, TIME) WHERE {f.bql or f.sql}\n" for f in mix))
    java = ["java", "-XX:+UseSerialGC", "-cp", classpath, "Peer"]
    run = measure([*java, PEER / "schema.json", queries, source.path, str(WARM_UP_SECONDS * bench.scale)], output)
    seconds, *clips = output.read_text().splitlines()
    given = [Answer(row["n"], row.get("total") or 0) for clip in clips for row in json.loads(clip)["records"]]
    filters.check("Bullet", mix, given, filters.true_answers(source, mix)[1])
    return replace(run, seconds=float(seconds))


def build_peer(classes: Path) -> str:
    """Fetches the jars unless this same pom has already, compiles the peer, and gives its class path."""
    pom, fetched = PEER / "pom.xml", JARS / "pom.xml"
    classpath = f"{classes}:{JARS}/*"
    try:
        if not (fetched.exists() and fetched.read_bytes() == pom.read_bytes()):
            shutil.rmtree(JARS, ignore_errors=True)
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={JARS}", "-DincludeScope=runtime"]
            subprocess.run(["mvn", "--batch-mode", "--quiet", f"--file={pom}", *goal], stdout=sys.stderr, check=True)
            shutil.copy(pom, fetched)
        javac = ["javac", "-Xlint:all", "-Werror", "-cp", classpath]
        subprocess.run([*javac, "-d", classes, PEER / "Peer.java"], check=True)
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        raise BenchError(f"cannot build the peer, which needs Maven and a JDK of 17 or later: {error}") from error
    return classpath


def rate(source: Source, run: Run) -> float:
    return source.path.stat().st_size / run.seconds


def describe(source: Source, run: Run) -> str:
    return f"{rate(source, run) / 1e6:,.2f} MB/s, {megabytes(run.peak_bytes)}"
