"""Runs querier's backend on Spark Structured Streaming. Start it with `spark-submit`.

Each partition of each micro-batch goes through `querier stage filter` on an executor. The partial results go through
a tree of `querier stage merge`, and then to one `querier stage combine` beside the driver. This file only moves bytes.
"""

import argparse
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f
from pyspark.sql.streaming import listener

MAGIC, VERSION = b"QS", 1
HEADER = "<2sBcI"
BEGIN, ASSIGNMENT, RECORDS, RESULTS, COMMIT, SAVED, IDLE = b"B", b"A", b"R", b"P", b"C", b"S", b"I"
RESULTS_SCHEMA = "task int, results binary"
PIPE_BYTES = 1 << 20

SOURCE_OPTIONS = {
    "kafka.isolation.level": "read_committed",
    # Spark asks the broker for offsets after each poll, and at a partition's end that waits behind an empty fetch.
    "kafka.max.poll.records": "20000",
    "kafka.max.partition.fetch.bytes": str(4 << 20),
    "kafka.fetch.max.wait.ms": "10",
}

Piece = bytes | memoryview
Frame = tuple[bytes, Sequence[Piece]]


class StageError(Exception):
    """A stage has stopped, or has refused its input."""


def write_frame(pipe: IO[bytes], kind: bytes, pieces: Sequence[Piece] = ()) -> None:
    pipe.write(struct.pack(HEADER, MAGIC, VERSION, kind, sum(map(len, pieces))))
    pipe.writelines(pieces)
    pipe.flush()


def read_frame(pipe: IO[bytes]) -> tuple[bytes, bytes]:
    if len(header := pipe.read(size := struct.calcsize(HEADER))) == size:
        magic, version, kind, length = struct.unpack(HEADER, header)
        if (magic, version) != (MAGIC, VERSION):
            raise StageError(f"querier writes frames of version {version}, and this driver reads version {VERSION}")
        if len(content := pipe.read(length)) == length:
            return kind, content
    raise EOFError


def records_frame(batch: pa.RecordBatch) -> Frame:
    """Arrow's buffers as they are, so that Python never touches a record."""
    strings = [batch[name].cast(pa.binary()) for name in ("key", "value")]
    lengths = [pc.binary_length(column).fill_null(-1) for column in strings]
    numbers = [batch["partition"], batch["offset"], batch["time"], *lengths]
    pieces: list[Piece] = [struct.pack("<I", len(batch))]
    pieces += (memoryview(column.to_numpy()).cast("B") for column in numbers)
    for column in strings:
        _, ends, content = column.buffers()
        bounds = memoryview(ends).cast("i")[column.offset : column.offset + len(column) + 1]
        pieces.append(memoryview(content or b"")[bounds[0] : bounds[-1]])
    return RECORDS, pieces


def run_stage(program: str, stage: str, assignment: bytes, frames: Iterable[Frame]) -> bytes:
    """The results of one run of `filter` or `merge`."""
    pipe, command = subprocess.PIPE, [program, "stage", stage]
    with tempfile.TemporaryFile() as log:
        # A stage that has stopped breaks its pipes, and has said why.
        with (
            suppress(BrokenPipeError, EOFError),
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, pipesize=PIPE_BYTES) as process,
        ):
            assert process.stdin and process.stdout
            write_frame(process.stdin, ASSIGNMENT, [assignment])
            for frame in frames:
                write_frame(process.stdin, *frame)
            process.stdin.close()
            return read_frame(process.stdout)[1]
        log.seek(0)
        said = log.read().decode(errors="replace").strip() or f"it ended with status {process.returncode}"
        raise StageError(f"querier stage {stage}, on {socket.gethostname()}: {said}")


def run_task(program: str, stage: str, assignment: bytes, rows: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """One task of Spark's, on an executor."""
    merged = ((RESULTS, [results.as_py()]) for batch in rows for results in batch["results"])
    results = run_stage(program, stage, assignment, map(records_frame, rows) if stage == "filter" else merged)
    task = context.partitionId() if (context := TaskContext.get()) else 0
    yield pa.record_batch({"task": pa.array([task], pa.int32()), "results": [results]})


@dataclass(frozen=True)
class Executors:
    program: str
    fan_in: int

    def run(self, assignment: bytes, messages: DataFrame) -> list[bytes]:
        """The results of a batch of Kafka's messages, merged down to `fan_in` or fewer."""
        columns = messages.select("partition", "offset", f.unix_micros("timestamp").alias("time"), "key", "value")
        results = columns.mapInArrow(partial(run_task, self.program, "filter", assignment), RESULTS_SCHEMA)
        count = messages.rdd.getNumPartitions()
        while count > self.fan_in:
            count = -(-count // self.fan_in)
            # By a key and not in turn, so that a merge that is run again is given the same results.
            shuffled = results.repartition(count, "task")
            results = shuffled.mapInArrow(partial(run_task, self.program, "merge", assignment), RESULTS_SCHEMA)
        return [bytes(row.results) for row in results.collect()]


class Backend(listener.StreamingQueryListener):
    """The `combine` process, and the driver's side of its frames."""

    def __init__(self, program: str, flags: Sequence[str], executors: Executors) -> None:
        self.process = subprocess.Popen(
            [program, "stage", "combine", *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self.process.stdin and self.process.stdout
        self.input, self.output, self.executors = self.process.stdin, self.process.stdout, executors
        self.writing = threading.Lock()

    def run_batch(self, messages: DataFrame, batch_id: int) -> None:
        """Returns once the batch is saved, so Spark repeats any that may not be."""
        self.send(BEGIN, struct.pack("<Q", batch_id))
        kind, assignment = read_frame(self.output)
        if kind != SAVED:
            for results in self.executors.run(assignment, messages):
                self.send(RESULTS, results)
            self.send(COMMIT)
            read_frame(self.output)

    def send(self, kind: bytes, *pieces: bytes) -> None:
        with self.writing:
            write_frame(self.input, kind, pieces)

    def close(self) -> int:
        with suppress(BrokenPipeError):
            self.input.close()
        return self.process.wait()

    def onQueryIdle(self, event: listener.QueryIdleEvent) -> None:
        with suppress(BrokenPipeError, ValueError):
            self.send(IDLE)

    def onQueryStarted(self, event: listener.QueryStartedEvent) -> None: ...

    def onQueryProgress(self, event: listener.QueryProgressEvent) -> None: ...

    def onQueryTerminated(self, event: listener.QueryTerminatedEvent) -> None: ...


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other flags go to `querier stage combine`.", allow_abbrev=False
    )
    add = parser.add_argument
    add("--stream", required=True, metavar="NAME=kafka://HOST:PORT/TOPIC", help="the stream, and its topic")
    add("--data-dir", required=True, type=Path, metavar="DIR", help="the driver's folder for all that outlives it")
    add("--querier", default="querier", metavar="PATH", help="the program (default: querier)")
    add("--executor-querier", metavar="PATH", help="the program on the executors (default: as on the driver)")
    add("--interval", default="1 second", metavar="TIME", help="how often a batch may begin (default: 1 second)")
    add("--fan-in", type=int, default=16, metavar="N", help="how many results a merge takes (default: 16)")
    add("--option", action="append", default=[], metavar="KEY=VALUE", help="for Spark's Kafka source; repeatable")
    arguments, others = parser.parse_known_args()

    url = urlsplit(arguments.stream.partition("=")[2])
    if url.scheme != "kafka" or not url.path.strip("/") or url.query or "@" in url.netloc:
        parser.error("write --stream NAME=kafka://HOST:PORT/TOPIC, and give the client's settings with --option")
    if arguments.fan_in < 2:
        parser.error("--fan-in must be 2 or more")
    if not all("=" in option for option in arguments.option):
        parser.error("write --option KEY=VALUE")
    arguments.option = {
        "kafka.bootstrap.servers": url.netloc,
        "subscribe": unquote(url.path[1:]),
        **SOURCE_OPTIONS,
        **dict(option.split("=", 1) for option in arguments.option),
    }
    return arguments, ["--stream", arguments.stream, "--data-dir", str(arguments.data_dir), *others]


def main() -> int:
    arguments, flags = parse_arguments()
    executors = Executors(arguments.executor_querier or arguments.querier, arguments.fan_in)
    try:
        # Before Spark, so that the clients of the running queries hear of it soon.
        backend = Backend(arguments.querier, flags, executors)
    except OSError as error:
        sys.exit(f"error: cannot run {arguments.querier}: {error.strerror}; say where it is with --querier")
    try:
        spark = SparkSession.builder.appName("querier").getOrCreate()
        if backend.process.poll() is not None:
            # It has refused its flags, its folder or its PubSub, and has said why.
            return backend.process.returncode
        # Spark runs no batch on a quiet topic. These events move time on instead.
        spark.conf.set("spark.sql.streaming.noDataProgressEventInterval", "100ms")
        spark.streams.addListener(backend)
        batches = spark.readStream.format("kafka").options(**arguments.option).load().writeStream
        batches = batches.option("checkpointLocation", f"file:{arguments.data_dir.resolve() / 'spark'}")
        query = batches.trigger(processingTime=arguments.interval).foreachBatch(backend.run_batch).start()
        while backend.process.poll() is None and not query.awaitTermination(1):
            pass
    finally:
        status = backend.close()
    return status


if __name__ == "__main__":
    sys.exit(main())
