"""The backend on Spark. What runs inside Spark is in `queries.spark_job`."""

import json
from collections.abc import Iterator

from queries import filters, web_events
from queries.bench import ROOT, Bench
from queries.broker import KAFKA, kafka, script
from queries.filters import Answer
from queries.report import Row
from queries.server import serve_in

CORES = 2


def spark(bench: Bench) -> Iterator[Row]:
    """One batch of 400 MB from Kafka, on two executors of one core each. The peer is Spark SQL with `from_json`."""
    source, mix = web_events.plain(bench.scaled(4e8)), filters.mix(1_000)
    _, expected = filters.true_answers(source, mix)
    pubsub, orders, report = f"sqlite://{bench.scratch}/bus.db", bench.scratch / "orders", bench.scratch / "report"
    with kafka(), serve_in(bench, bench.scratch, "--role=api", f"--pubsub={pubsub}", "--accept-timeout=1m") as api:
        order = {
            "program": str(bench.program),
            "kafka": KAFKA,
            "pubsub": pubsub,
            "api_port": api.port,
            "events": str(source.path),
            "select": filters.SELECT,
            "filters": [each.sql for each in mix],
            "rounds": bench.rounds,
        }
        orders.write_text(json.dumps(order))
        driver, job = ROOT / "querier/spark/querier_spark.py", ROOT / "bench/queries/spark_job.py"
        script("spark", "submit", "--py-files", str(driver), str(job), str(orders), str(report))
    measured = json.loads(report.read_text())
    for who, rounds in measured["answers"].items():
        for given in rounds:
            answers = [Answer(n, total or 0) for n, total in given]
            filters.check(who, mix[: len(mix) if who == "many" else 1], answers, expected)

    speed = {who: source.path.stat().st_size / 1e6 / CORES / took for who, took in measured["seconds"].items()}
    shown = {who: f"{rate:.0f} MB/s a core" for who, rate in speed.items()}
    for work, ours, peer, least in [("1 query", "one", "sql", 1), ("1,000 queries, beside 1", "many", "one", 0.5)]:
        ratio = speed[ours] / speed[peer]
        yield Row(work, shown[ours], shown[peer], ratio, f"≥ {least:g}", ratio >= least)
    yield Row("1 query, beside Spark only adding up the messages' lengths", shown["one"], shown["read"])
    for work, cost in measured["costs"].items():
        yield Row(work, cost)
