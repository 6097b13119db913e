"""An auction site in Nexmark's shape: of every 50 events, 1 is a person, 3 are auctions and 46 are bids.

There is one event each millisecond, and any 10,000 in a row have different prices, so a "latest" or a "highest" is
never tied. As in Nexmark, bids go to the newest 100 auctions, and a few auctions, sellers and bidders are hot.
"""

from queries import data
from queries.duck import Source
from queries.web_events import START_MS


def sources(events: int) -> dict[str, Source]:
    """The three streams, and a table to look things up in. A million events make about 220 MB of bids."""

    def stream(name: str, where: str, columns: str, integers: str, texts: str) -> Source:
        sql = f"SELECT {columns}, {START_MS} + i AS date_time FROM range({events}) numbers(i) WHERE {where}"
        return Source(data.from_sql(name, events, sql), types(f"{integers} date_time", texts))

    side = "SELECT i AS key, i::VARCHAR AS value FROM range(10000) numbers(i)"
    return {
        "person": stream("person", "i % 50 = 0", PERSON, "id", "name city state"),
        "auction": stream(
            "auction", "i % 50 BETWEEN 1 AND 3", AUCTION, "id initial_bid reserve expires seller category", "item_name"
        ),
        "bid": stream("bid", "i % 50 > 3", BID, "auction bidder price", "channel url extra"),
        "side": Source(data.from_sql("side", 10_000, side), types("key", "value")),
    }


def types(integers: str, texts: str) -> dict[str, str]:
    return dict.fromkeys(integers.split(), "BIGINT") | dict.fromkeys(texts.split(), "VARCHAR")


def below(limit: int, salt: str) -> str:
    """SQL for a number from 0 to under `limit`, which is the same for the same event and salt."""
    return f"((hash(i || '{salt}') >> 8) % {limit})::BIGINT"


def one_of(words: str, salt: str) -> str:
    return f"{words.split()}[1 + {below(len(words.split()), salt)}]"


def text(longest: int, salt: str) -> str:
    return f"repeat(md5(i || '{salt}'), {longest // 32 + 1})[:{longest // 2} + {below(longest // 2, salt)}]"


def recent(newest: str, among: int, hot_percent: int, salt: str) -> str:
    """SQL for an id: the hot one of the present hundred, or else any of the newest."""
    hot, cold = f"({newest}) // 100 * 100", f"greatest(0, {newest} - {below(among, salt)})"
    return f"if({below(100, salt + ' is hot')} < {hot_percent}, {hot}, {cold})"


PERSON = f"""
    i // 50 AS id,
    {one_of("Ada Bo Chidi Dara Eli Fen Gus Hana", "first")} || ' ' || {one_of("Ito Jha Kay Lund Mora", "last")} AS name,
    {text(16, "email")} || '@mail.example' AS email_address,
    {text(20, "card")} AS credit_card,
    {one_of("Bend Boise Fresno Kent Mesa Reno Tacoma", "city")} AS city,
    {one_of("AZ CA ID OR WA WY", "state")} AS state,
    {text(160, "extra")} AS extra"""

AUCTION = f"""
    i // 50 * 3 + i % 50 - 1 AS id,
    {text(20, "item")} AS item_name,
    {text(100, "description")} AS description,
    {below(1_000_000, "initial")} AS initial_bid,
    {below(10_000_000, "reserve")} AS reserve,
    {START_MS} + i + {below(3_000, "length")} AS expires,
    {recent("i // 50", 1_000, 75, "seller")} AS seller,
    10 + {below(5, "category")} AS category,
    {text(400, "extra")} AS extra"""

BID = f"""
    {recent("i // 50 * 3 + 2", 100, 50, "auction")} AS auction,
    {recent("i // 50", 1_000, 75, "bidder")} AS bidder,
    (floor(10 ** ({below(4_000, "price")} / 1000))::BIGINT - 1) * 10000 + i * 7919 % 10000 AS price,
    if({below(2, "hot")} = 0, {one_of("Web Phone Mail Feed", "channel")}, 'channel-' || {below(10_000, "channel")})
        AS channel,
    printf('https://bids.example/%s/%s/%s/item.htm?query=1&channel_id=%d',
        {text(8, "a")}, {text(8, "b")}, {text(8, "c")}, {below(10_000, "channel")}) AS url,
    {text(80, "extra")} AS extra"""
