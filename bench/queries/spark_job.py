"""The half of the suite `spark` that runs in Spark. It takes a file of orders, and writes a report."""

import itertools
import json
import struct
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import querier_spark as driver
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f

from queries.server import Live, Server

PARTITIONS = 2
FAN_IN = 16
TASK_RECORDS = 20_000


class Job:
    def __init__(self, orders: dict[str, Any], folder: Path) -> None:
        self.orders, self.api, self.batches = orders, Server(0, orders["api_port"]), itertools.count()
        self.answers: dict[str, list[list[tuple[int, float | None]]]] = {"one": [], "many": [], "sql": []}
        flags = [f"--stream=events=kafka://{orders['kafka']}/events", f"--pubsub={orders['pubsub']}"]
        executors = driver.Executors(orders["program"], FAN_IN)
        self.backend = driver.Backend(orders["program"], [*flags, f"--data-dir={folder}/state"], executors)
        self.backend.send(driver.IDLE)
        self.spark = SparkSession.builder.getOrCreate()

    def fill(self, topic: str, lines: DataFrame) -> DataFrame:
        """The messages of a new topic that has these lines."""
        servers = self.orders["kafka"]
        java: Any = self.spark._jvm
        admin = java.org.apache.kafka.clients.admin
        client = admin.AdminClient.create({"bootstrap.servers": servers})
        new = admin.NewTopic(topic, java.java.util.Optional.of(PARTITIONS), java.java.util.Optional.empty())
        client.createTopics([new]).all().get()
        client.close()
        options = {"kafka.bootstrap.servers": servers, "kafka.batch.size": "500000", "kafka.linger.ms": "100"}
        spread = lines.withColumn("partition", (f.monotonically_increasing_id() % PARTITIONS).cast("int"))
        spread.write.format("kafka").options(topic=topic, **options).save()
        return self.spark.read.format("kafka").options(subscribe=topic, **options, **driver.SOURCE_OPTIONS).load()

    @contextmanager
    def queries(self, count: int, who: str | None = None) -> Iterator[None]:
        running = [Live(self.api, f"{self.orders['select']} WHERE {test}") for test in self.orders["filters"][:count]]
        yield
        self.api.ask("POST", "/v1/queries", b"TERMINATE ALL")
        rows = [row for query in running for row in query.rows()]
        if who:
            self.answers[who].append([(row["n"], row["total"]) for row in rows])

    def batch(self, messages: DataFrame) -> float:
        return timed(lambda: self.backend.run_batch(messages, next(self.batches)))

    def querier(self, messages: DataFrame, count: int, who: str) -> float:
        with self.queries(count, who):
            return self.batch(messages)

    def sql(self, messages: DataFrame) -> float:
        records = messages.select(
            f.from_json(f.col("value").cast("string"), "user_id long, latency_ms double").alias("r")
        )
        matches = records.select("r.*").where(self.orders["filters"][0])
        answer = matches.agg(f.count("*"), f.sum("latency_ms"))
        return timed(lambda: self.answers["sql"].append([(row[0], row[1]) for row in answer.collect()]))

    def costs(self, few: DataFrame, lines: list[bytes]) -> dict[str, float]:
        """What a batch costs apart from its records, with the running queries. The stages are timed without Spark."""
        self.backend.send(driver.BEGIN, struct.pack("<Q", next(self.batches)))
        run = partial(driver.run_stage, self.orders["program"], assignment=driver.read_frame(self.backend.output)[1])
        tasks = [run("filter", frames=[records(number, lines)]) for number in range(FAN_IN)]
        frames = [(driver.RESULTS, [results]) for results in tasks]

        def combine() -> None:
            for results in tasks:
                self.backend.send(driver.RESULTS, results)
            self.backend.send(driver.COMMIT)
            driver.read_frame(self.backend.output)

        return {
            "one task's results, in bytes": len(tasks[0]),
            "a filter with no records, in ms": 1000 * timed(lambda: run("filter", frames=[])),
            "a merge of 16, in ms": 1000 * timed(lambda: run("merge", frames=frames)),
            "combining and saving 16, in ms": 1000 * timed(combine),
            "a batch of two records, in ms": 1000 * self.batch(few),
            "the same in 18 tasks and 2 merges, in ms": 1000 * self.batch(few.repartition(FAN_IN + 2, "partition")),
        }


def records(partition: int, lines: list[bytes]) -> driver.Frame:
    count = len(lines)
    numbers = {"partition": pa.array([partition] * count, pa.int32()), "offset": range(count), "time": range(count)}
    return driver.records_frame(pa.record_batch({**numbers, "key": pa.nulls(count, pa.binary()), "value": lines}))


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best(rounds: int, sides: dict[str, Callable[[], float]]) -> dict[str, float]:
    """The sides take turns. One more round than is asked for warms the JVMs up."""
    turns = [{who: side() for who, side in sides.items()} for _ in range(rounds + 1)]
    return {who: min(turn[who] for turn in turns[1:]) for who in sides}


def main(orders_file: Path, report: Path) -> None:
    orders = json.loads(orders_file.read_text())
    job, many = Job(orders, orders_file.parent), len(orders["filters"])
    lines = job.spark.read.text(orders["events"])
    whole, few = job.fill("events", lines), job.fill("few", lines.limit(PARTITIONS))
    seconds = best(
        orders["rounds"],
        {
            "one": partial(job.querier, whole, 1, "one"),
            "sql": partial(job.sql, whole),
            "many": partial(job.querier, whole, many, "many"),
            "read": lambda: timed(whole.agg(f.sum(f.length("value"))).collect),
        },
    )
    with Path(orders["events"]).open("rb") as file:
        sample = [line.rstrip() for line in itertools.islice(file, TASK_RECORDS)]
    costs: dict[str, str] = {}
    for count in (1, many):
        with job.queries(count):
            runs = [job.costs(few, sample) for _ in range(orders["rounds"])]
        costs |= {f"{count:,} at once: {work}": f"{min(run[work] for run in runs):,.1f}" for work in runs[0]}
    job.backend.close()
    report.write_text(json.dumps({"seconds": seconds, "answers": job.answers, "costs": costs}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
