"""A Kafka broker of the benchmarks' own, and the scripts that run it and Spark."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from queries.bench import ROOT, BenchError

KAFKA_PORT = 19492
KAFKA = f"127.0.0.1:{KAFKA_PORT}"


@contextmanager
def kafka() -> Iterator[None]:
    try:
        script("brokers", "start", "kafka")
        yield
    finally:
        script("brokers", "stop", "kafka")


def script(name: str, *arguments: str) -> None:
    environment = {**os.environ, "BROKER_PORT": str(KAFKA_PORT), "BROKER_JIT": "full", "SPARK_JIT": "full"}
    done = subprocess.run(
        [ROOT / "scripts" / name, *arguments], env=environment, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise BenchError(f"scripts/{name} exited with {done.returncode}:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
