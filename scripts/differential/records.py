"""Random records, in which each field keeps one type, or is null, or is missing."""

from datetime import UTC, datetime, timedelta
from random import Random

COLUMNS = {
    "id": "BIGINT",
    "i": "BIGINT",
    "k": "BIGINT",
    "x": "DOUBLE",
    "y": "DOUBLE",
    "s": "VARCHAR",
    "w": "VARCHAR",
    "b": "BOOLEAN",
    "t": "TIMESTAMPTZ",
    "u": "TIMESTAMPTZ",
    "ns": "BIGINT[]",
    "ws": "VARCHAR[]",
    "m": "STRUCT(n BIGINT, w VARCHAR)",
}

WORDS = ["", "a", "b", "ab", "A", "a,b", " a ", "é", "12", "-3", "a%"]

# The end of a year and of a leap February, and two days on which clocks were changed.
DAYS = [datetime(*day, tzinfo=UTC) for day in [(2020, 12, 31), (2024, 2, 29), (2025, 3, 30), (2025, 11, 2)]]


def random_record(random: Random, number: int) -> dict[str, object]:
    def or_null(value: object) -> object:
        return None if random.random() < 0.12 else value

    fields = {
        "i": random.randint(-1000, 1000),
        "k": random.randint(-2, 4),
        # Quarters add up exactly, in any order.
        "x": random.randint(-400, 400) / 4,
        "y": random.randint(-6, 10) / 4,
        "s": "".join(random.choices("aabbAB ,_%12éß🚲", k=random.randint(0, 8))),
        "w": random.choice(WORDS),
        "b": random.random() < 0.5,
        "t": random_time(random),
        "u": random_time(random),
        "ns": [or_null(random.randint(-2, 4)) for _ in range(random.randint(0, 4))],
        "ws": [or_null(random.choice(WORDS)) for _ in range(random.randint(0, 3))],
        "m": {"n": or_null(random.randint(0, 3)), "w": or_null(random.choice(WORDS))},
    }
    return {"id": number} | {name: or_null(value) for name, value in fields.items() if random.random() < 0.95}


def random_time(random: Random) -> str:
    step = random.choice([timedelta(microseconds=250_001), timedelta(minutes=15), timedelta(hours=23)])
    return (random.choice(DAYS) + step * random.randint(-60, 60)).isoformat()
