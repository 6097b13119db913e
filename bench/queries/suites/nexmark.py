"""The Nexmark queries, numbered as in Flink's edition.

Left out: q6 and q19, which need OVER; q10, which tests a partitioned file sink; and q12, whose windows go by the clock
on the wall, so that its answer cannot be checked.
"""

import re
from collections.abc import Iterator

from queries import auctions
from queries.bench import Bench
from queries.race import Query, Race
from queries.report import Row, speed_row


def nexmark(bench: Bench) -> Iterator[Row]:
    """The Nexmark queries that the language can express, with 300 MB of bids, on two threads, beside DuckDB."""
    every_source = auctions.sources(bench.scaled(1_350_000))
    for query in QUERIES:
        names = re.findall(r"(?:FROM|JOIN) (\w+)", query.sql)
        sources = {name: every_source[name] for name in names if name in every_source}
        if re.search(r"\b(WINDOW|WITHIN)\b", query.sql):
            inputs = ["--timestamp=date_time", *(f"--stream={name}={each.path}" for name, each in sources.items())]
        else:
            inputs = [f"--{'table' if at else 'stream'}={name}={sources[name].path}" for at, name in enumerate(sources)]
        ours, peer = Race(bench, query, sources, inputs=inputs).run()
        yield speed_row(query.name, ours, peer, at_least=1)


def same(name: str, sql: str) -> Query:
    """A query that both sides take in the same words."""
    return Query(name, sql, peer_sql=sql)


def by_rank(*aggregates: str) -> str:
    """Each aggregate over all bids, and over the cheap, the middling and the dear."""
    ranks = ["price < 10000", "price >= 10000 AND price < 1000000", "price >= 1000000"]
    return ", ".join(each + only for each in aggregates for only in ["", *(f" FILTER (WHERE {r})" for r in ranks)])


DAY = "date_time // 86400000 AS day"
TEN_SECONDS = "epoch_ms(date_time // 10000 * 10000)"
REPORT = by_rank("COUNT(*)", "COUNT(DISTINCT bidder)", "COUNT(DISTINCT auction)")
WHILE_OPEN = "ON a.id = b.auction WHERE b.date_time BETWEEN a.date_time AND a.expires"
WINNERS = "SELECT a.id, a.item_name, a.seller, MAX(b.price) AS price, ARG_MAX(b.bidder, b.price) AS bidder"

QUERIES = [
    same("q0 pass through", "SELECT auction, bidder, price, date_time, extra FROM bid"),
    same("q1 currency", "SELECT auction, bidder, price * 0.908::DOUBLE AS euros, date_time, extra FROM bid"),
    same("q2 selection", "SELECT auction, price FROM bid WHERE auction % 123 = 0"),
    same(
        "q3 local items",
        """SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON p.id = a.seller
           WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')""",
    ),
    same(
        "q4 price by category",
        f"""SELECT category, AVG(best) FROM (
                SELECT a.id AS id, a.category AS category, MAX(b.price) AS best
                FROM bid b JOIN auction a {WHILE_OPEN} GROUP BY 1, 2
            ) GROUP BY category""",
    ),
    Query(
        "q5 hot items",
        """SELECT WINDOWSTART, auction, COUNT(*) AS n FROM bid WINDOW HOPPING (SIZE 10 SECONDS, ADVANCE BY 2 SECONDS)
           GROUP BY auction ORDER BY n DESC, auction LIMIT 1""",
        """SELECT epoch_ms((pane - back) * 2000) AS start, auction, SUM(part) AS n
           FROM (SELECT date_time // 2000 AS pane, auction, COUNT(*) AS part FROM bid GROUP BY ALL), range(5) hops(back)
           GROUP BY 1, 2 QUALIFY row_number() OVER (PARTITION BY start ORDER BY n DESC, auction) = 1""",
    ),
    Query(
        "q7 highest bid",
        """SELECT WINDOWSTART, MAX(price), ARG_MAX(auction, price), ARG_MAX(bidder, price)
           FROM bid WINDOW TUMBLING (SIZE 10 SECONDS)""",
        f"SELECT {TEN_SECONDS}, MAX(price), ARG_MAX(auction, price), ARG_MAX(bidder, price) FROM bid GROUP BY 1",
    ),
    Query(
        "q8 new sellers",
        """SELECT WINDOWSTART, p.id, p.name FROM person p JOIN auction a ON a.seller = p.id
           WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY p.id, p.name""",
        f"""SELECT start, id, name FROM (SELECT {TEN_SECONDS} AS start, id, name FROM person)
            SEMI JOIN (SELECT {TEN_SECONDS} AS start, seller AS id FROM auction) USING (start, id)""",
    ),
    Query(
        "q9 winning bids",
        f"{WINNERS} FROM bid b JOIN auction a WITHIN 3 SECONDS {WHILE_OPEN} GROUP BY 1, 2, 3",
        f"{WINNERS} FROM bid b JOIN auction a {WHILE_OPEN} GROUP BY 1, 2, 3",
    ),
    Query(
        "q11 sessions",
        "SELECT bidder, COUNT(*), WINDOWSTART, WINDOWEND FROM bid WINDOW SESSION (10 SECONDS) GROUP BY bidder",
        """SELECT bidder, COUNT(*), epoch_ms(MIN(date_time)), epoch_ms(MAX(date_time)) FROM (
               SELECT *, COUNT(*) FILTER (WHERE gap > 10000) OVER (PARTITION BY bidder ORDER BY date_time) AS session
               FROM (SELECT *, date_time - lag(date_time) OVER (PARTITION BY bidder ORDER BY date_time) AS gap FROM bid)
           ) GROUP BY bidder, session""",
    ),
    same(
        "q13 side input",
        "SELECT b.auction, b.bidder, b.price, b.date_time, s.value FROM bid b JOIN side s ON s.key = b.auction % 10000",
    ),
    same(
        "q14 calculation",
        """SELECT auction, bidder, price * 0.908::DOUBLE AS euros,
               CASE WHEN date_time // 3600000 % 24 BETWEEN 8 AND 18 THEN 'day'
                    WHEN date_time // 3600000 % 24 NOT BETWEEN 7 AND 19 THEN 'night' ELSE 'other' END AS time_of_day,
               date_time, extra, LENGTH(extra) - LENGTH(REPLACE(extra, 'c', '')) AS letters
           FROM bid WHERE price * 0.908::DOUBLE > 1000000 AND price * 0.908::DOUBLE < 50000000""",
    ),
    same("q15 bids by day", f"SELECT {DAY}, {REPORT} FROM bid GROUP BY 1"),
    same("q16 bids by channel", f"SELECT channel, {DAY}, MAX(date_time), {REPORT} FROM bid GROUP BY 1, 2"),
    same(
        "q17 bids by auction",
        f"""SELECT auction, {DAY}, {by_rank("COUNT(*)")}, MIN(price), MAX(price), AVG(price), SUM(price)
            FROM bid GROUP BY 1, 2""",
    ),
    same(
        "q18 last bid",
        """SELECT auction, bidder, MAX(date_time), ARG_MAX(price, date_time), ARG_MAX(channel, date_time),
               ARG_MAX(url, date_time), ARG_MAX(extra, date_time)
           FROM bid GROUP BY 1, 2""",
    ),
    same(
        "q20 bids with auctions",
        """SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.date_time, b.extra,
               a.item_name, a.initial_bid, a.reserve, a.expires, a.seller, a.category
           FROM bid b JOIN auction a ON a.id = b.auction WHERE a.category = 10""",
    ),
    same(
        "q21 channel id",
        """SELECT auction, bidder, price, channel,
               CASE LOWER(channel) WHEN 'web' THEN '0' WHEN 'phone' THEN '1' WHEN 'mail' THEN '2' WHEN 'feed' THEN '3'
                    ELSE REGEXP_EXTRACT(url, '[&?]channel_id=([^&]*)', 1) END AS channel_id
           FROM bid""",
    ),
    same(
        "q22 URL folders",
        """SELECT auction, bidder, price, channel,
               SPLIT_PART(url, '/', 4) AS dir1, SPLIT_PART(url, '/', 5) AS dir2, SPLIT_PART(url, '/', 6) AS dir3
           FROM bid""",
    ),
]
