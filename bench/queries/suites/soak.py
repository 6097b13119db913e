"""A long run under load and kills. It checks the persistent totals, and watches for a node that keeps growing."""

import json
import random
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPException
from pathlib import Path
from threading import Event

from queries.bench import Bench, BenchError
from queries.broker import KAFKA, kafka
from queries.report import Row, megabytes
from queries.server import PATIENCE, Live, Server, serve_in
from queries.suites.persistent import wait_until

SECONDS = 1800
BATCH = 500
TOPIC = "sales"
SCRIPT = f"""
    CREATE STREAM sales WITH (TOPIC = '{TOPIC}');
    CREATE STREAM large AS SELECT * FROM sales WHERE amount > 10;
    CREATE TABLE totals AS SELECT shop, COUNT(*) AS n, SUM(amount) AS total FROM large GROUP BY shop;
"""
QUESTIONS = [
    "SELECT shop, MEDIAN(amount) FROM sales GROUP BY shop WINDOWING TUMBLING(500, TIME) FOR 2 SECONDS",
    "SELECT TOP(5, shop) FROM large FOR 1 SECOND",
    "SELECT * FROM sales WHERE amount = 7 LIMIT 20 FOR 2 SECONDS",
    "SELECT COUNT(*) FROM sales a JOIN large b WITHIN 1 SECOND GRACE PERIOD 1 SECOND ON a.id = b.id FOR 2 SECONDS",
    "SELECT * FROM totals WHERE shop = 7",
]
# What a client meets when its node, or the backend, has been killed. A time-out is a hang, and is not among them.
DISTURBED = (BenchError, ConnectionError, HTTPException, json.JSONDecodeError)


class Node:
    """A server that can be killed and started again. It notes its memory and open files since its last start."""

    def __init__(self, bench: Bench, name: str, role: str) -> None:
        self.bench, self.name, self.role, self.running, self.kills = bench, name, role, ExitStack(), -1
        (bench.scratch / name).mkdir()
        self.restart()

    def restart(self) -> None:
        self.running.close()
        flags = [f"--role={self.role}", f"--pubsub=kafka://{KAFKA}"]
        self.server: Server = self.running.enter_context(serve_in(self.bench, self.bench.scratch / self.name, *flags))
        self.samples: list[tuple[int, int]] = []
        self.kills += 1

    def is_ready(self) -> bool:
        try:
            return bool(self.server.ask("GET", "/readyz"))
        except BenchError:
            return False

    def sample(self) -> None:
        self.samples.append((self.server.memory(), len(list(Path(f"/proc/{self.server.pid}/fd").iterdir()))))

    def growth(self) -> Iterator[Row]:
        """The median of the last quarter of its life, beside that of the second."""
        quarter = len(self.samples) // 4
        shown: dict[str, Callable[[int], str]] = {"memory": megabytes, "open files": str}
        for place, (what, show) in enumerate(shown.items()):
            early, late = (
                statistics.median_low(sample[place] for sample in part)
                for part in (self.samples[quarter : 2 * quarter + 1], self.samples[3 * quarter :])
            )
            work = f"{self.name}, {what} over {len(self.samples)} s, after {self.kills} kills"
            yield Row(work, show(late), f"{show(early)} early on", late / early, "≤ 1.1", late <= 1.1 * early)


def soak(bench: Bench) -> Iterator[Row]:
    """Two api nodes and a backend on Kafka for 30 minutes, under posts of 500 records, eight clients and SIGKILL."""
    with kafka(), ExitStack() as stack:
        nodes = [Node(bench, *each) for each in [("steady-api", "api"), ("api", "api"), ("backend", "backend")]]
        for node in nodes:
            stack.enter_context(node.running)
        wait_until(nodes[0].is_ready)
        Live(nodes[0].server, SCRIPT).rows()
        over = Event()
        with ThreadPoolExecutor(9) as pool:
            posting = pool.submit(post, nodes[:2], over)
            asking = [pool.submit(ask, nodes[:2], over) for _ in range(8)]
            try:
                disturb(nodes, max(10, bench.scaled(SECONDS)))
            finally:
                over.set()
        acknowledged, asked = posting.result(), sum((each.result() for each in asking), Counter[str]())
        yield Row("queries", ", ".join(f"{count:,} {outcome}" for outcome, count in sorted(asked.items())))
        yield check_totals(bench, nodes[0].server, acknowledged)
        yield from nodes[0].growth()
        yield from nodes[2].growth()
        yield Row("kills of the other api node", str(nodes[1].kills))


def disturb(nodes: list[Node], seconds: int) -> None:
    """The first node is never killed, and the backend only in the first half, so that a leak has time to show."""
    start, due = time.monotonic(), 2.0
    while (passed := time.monotonic() - start) < seconds:
        if passed > due:
            random.choice(nodes[1:] if passed < seconds / 2 else nodes[1:2]).restart()
            due = passed + random.uniform(1, min(40, seconds / 4))
        for node in nodes:
            node.sample()
        time.sleep(1)


def post(nodes: list[Node], over: Event) -> list[bool]:
    """Whether each batch was acknowledged."""
    acknowledged: list[bool] = []
    while not over.wait(0.1):
        batch = len(acknowledged)
        sales = (
            {"batch": batch, "id": batch * BATCH + n, "shop": random.randrange(1000), "amount": random.randrange(100)}
            for n in range(BATCH)
        )
        try:
            body = "\n".join(map(json.dumps, sales)).encode()
            receipt = json.loads(random.choice(nodes).server.ask("POST", "/v1/streams/sales/records", body))
            acknowledged.append(receipt["accepted"] == BATCH)
        except DISTURBED:
            acknowledged.append(False)
    return acknowledged


def ask(nodes: list[Node], over: Event) -> Counter[str]:
    outcomes = Counter[str]()
    while not over.wait(0.05):
        try:
            live = Live(random.choice(nodes).server, random.choice(QUESTIONS))
            if random.random() < 0.3:
                live.hang_up()
                outcomes["hung up"] += 1
            else:
                live.rows()
                outcomes["answered"] += 1
        except TimeoutError as error:
            raise BenchError(f"a client hung for {PATIENCE} s") from error
        except DISTURBED:
            outcomes["refused, cut off or partial"] += 1
    return outcomes


def check_totals(bench: Bench, server: Server, acknowledged: list[bool]) -> Row:
    """A batch that was not acknowledged may be in the topic or not, so the topic says what the totals must be."""

    def of_topic(sql: str) -> list[dict[str, int]]:
        command = bench.querier(2, sql, f"kafka://{KAFKA}/{TOPIC}", "--from", "earliest", "--until", "end")
        return [json.loads(row) for row in subprocess.run(command, capture_output=True, check=True).stdout.splitlines()]

    stored = {row["batch"]: row["n"] for row in of_topic("SELECT batch, COUNT(*) AS n GROUP BY batch")}
    for batch, is_acknowledged in enumerate(acknowledged):
        if not (BATCH if is_acknowledged else 0) <= stored.get(batch, 0) <= BATCH:
            raise BenchError(f"batch {batch} has {stored.get(batch, 0)} of its {BATCH} records in the topic")
    true = of_topic("SELECT shop, COUNT(*) AS n, SUM(amount) AS total WHERE amount > 10 GROUP BY shop ORDER BY shop")
    deadline = time.monotonic() + PATIENCE
    while Live(server, "SELECT * FROM totals ORDER BY shop").rows() != true:
        if time.monotonic() > deadline:
            raise BenchError("the table's totals are not those of the topic")
        time.sleep(0.5)
    counts = f"{sum(stored.values()):,} records; {acknowledged.count(False)} of {len(acknowledged):,} posts in doubt"
    return Row("the persistent totals", counts, target="exact", met=True)
