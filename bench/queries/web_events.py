"""A shop's web events, about 430 bytes each, and two other shapes of them. The same size gives the same file."""

import itertools
import json
from collections.abc import Callable, Iterator
from random import Random

from queries import data
from queries.duck import Source

Record = dict[str, object]

TYPES = {
    "ts": "BIGINT",
    "event": "VARCHAR",
    "user_id": "BIGINT",
    "url": "VARCHAR",
    "title": "VARCHAR",
    "status": "BIGINT",
    "bytes": "BIGINT",
    "geo": "STRUCT(country VARCHAR)",
    "revenue": "DOUBLE",
    "latency_ms": "DOUBLE",
}

KINDS = ["view"] * 14 + ["click"] * 4 + ["search", "purchase"]
STATUSES = [200] * 44 + [301, 304, 304, 404, 500, 503]
PLACES = [
    ("US", "Chicago", 41.88, -87.63), ("US", "Austin", 30.27, -97.74), ("US", "Seattle", 47.61, -122.33),
    ("DE", "München", 48.14, 11.58), ("FR", "Paris", 48.86, 2.35), ("BR", "São Paulo", -23.55, -46.63),
    ("JP", "東京", 35.68, 139.69), ("IN", "Pune", 18.52, 73.86), ("GB", "Leeds", 53.8, -1.55),
    ("NG", "Lagos", 6.52, 3.38), ("AU", "Perth", -31.95, 115.86), ("CA", "Montréal", 45.5, -73.57),
]  # fmt: skip
DEVICES = [("android", "chrome", True), ("ios", "safari", True), ("windows", "edge", False),
           ("macos", "safari", False), ("linux", "firefox", False), ("windows", "chrome", False)]  # fmt: skip
WORDS = ["lamp", "chair", "kettle", "boots", "tent", "novel", "cable", "drone", "puzzle", "jacket", "mirror", "helmet"]
TAGS = ["promo", "new", "sale", "member", "gift", "mobile", "beta", "email"]
START_MS = 1_767_225_600_000


def plain(size: int) -> Source:
    return Source(data.from_lines("events", size, lambda: lines(event)), TYPES)


def wide(size: int) -> Source:
    """Records of 5 KB. The first 4,000 repeat."""
    return Source(data.from_lines("wide", size, lambda: repeated(wide_event, 4_000)), TYPES)


def shuffled(size: int) -> Source:
    """Keys in random order, and a tenth of them missing. The first 50,000 records repeat."""
    return Source(data.from_lines("shuffled", size, lambda: repeated(shuffled_event, 50_000)), TYPES)


def repeated(make: Callable[[Random, int], Record], count: int) -> Iterator[bytes]:
    return itertools.cycle(itertools.islice(lines(make), count))


def lines(make: Callable[[Random, int], Record]) -> Iterator[bytes]:
    rng, encode = Random(1), json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    return (encode(make(rng, number)).encode() + b"\n" for number in itertools.count())


def event(rng: Random, number: int) -> Record:
    user = int(200_000 * rng.random() ** 2)
    country, city, lat, lon = PLACES[user % len(PLACES)]
    os, browser, mobile = rng.choice(DEVICES)
    kind, word, item = rng.choice(KINDS), rng.choice(WORDS), int(5_000 * rng.random() ** 3)
    record: Record = {
        "ts": START_MS + number * 2 + rng.randrange(400),
        "event_id": f"{rng.getrandbits(64):016x}",
        "event": kind,
        "user_id": user,
        "session_id": f"s-{user:06d}-{number // 300_000}",
        "url": f"https://shop.example/{word}/{item}?ref={rng.choice(TAGS)}",
        "referrer": None if rng.random() < 0.3 else f"https://search.example/?q={rng.choice(WORDS)}",
        "title": f'The "{word}" no. {item}' if item % 7 == 0 else f"A good {word}, model {item}",
        "status": rng.choice(STATUSES),
        "bytes": int(rng.lognormvariate(9, 1)),
        "geo": {"country": country, "city": city, "lat": lat, "lon": lon},
        "device": {"os": os, "browser": browser, "mobile": mobile},
        "tags": rng.sample(TAGS, rng.randrange(4)),
    }
    if kind == "purchase":
        record["revenue"] = round(rng.uniform(3, 400), 2)
    record["latency_ms"] = round(rng.lognormvariate(3.5, 0.8), 1)
    record["bot"] = rng.random() < 0.03
    return record


def wide_event(rng: Random, number: int) -> Record:
    """An event with many short fields, a list of objects and a long text in its middle."""
    fields = list(event(rng, number).items())
    bulk: Record = {f"metric_{index}": rng.randrange(10 ** rng.randrange(1, 7)) for index in range(60)}
    bulk["cart"] = [
        {"sku": f"{rng.getrandbits(40):010x}", "name": rng.choice(WORDS), "price": rng.randrange(40_000) / 100}
        for _ in range(rng.randrange(20, 40))
    ]
    bulk["log"] = "\n".join(" ".join(rng.choices(WORDS, k=12)) for _ in range(rng.randrange(15, 35)))
    return dict([*fields[:8], *bulk.items(), *fields[8:]])


def shuffled_event(rng: Random, number: int) -> Record:
    def shuffle(record: Record) -> Record:
        kept = [field for field in rng.sample(list(record.items()), len(record)) if rng.random() >= 0.1]
        return {key: shuffle(value) if isinstance(value, dict) else value for key, value in kept}

    return shuffle(event(rng, number))
