"""Random queries, each written for querier and for DuckDB."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from grammar import AGGREGATES, CONSTANTS, FIELDS, FORMS, INEXACT_AGGREGATES, OF_ANY_TYPE, TYPES, Form

HOLE = re.compile(r"\{([^{}]*)\}")
KINDS = ["int", "int", "int", "float", "float", "text", "text", "text", "bool", "bool", "time", "time", "ints", "texts"]


@dataclass(frozen=True)
class Sql:
    ours: str
    theirs: str

    def __add__(self, other: "Sql | str") -> "Sql":
        other = plain(other) if isinstance(other, str) else other
        return Sql(self.ours + other.ours, self.theirs + other.theirs)


@dataclass(frozen=True)
class Query:
    sql: Sql
    ordered: bool


# Gives something of a type that may be read at some place in a query, if there is anything.
Names = Callable[[str], Sql | None]


def random_query(random: Random) -> Query:
    return Writer(random).query()


def plain(text: str) -> Sql:
    return Sql(text, text)


def listed(parts: list[Sql]) -> Sql:
    return Sql(", ".join(part.ours for part in parts), ", ".join(part.theirs for part in parts))


def typed(sql: Sql, kind: str) -> Sql:
    return Sql(f"({sql.ours})", f"(({sql.theirs})::{TYPES[kind]})")


class Writer:
    def __init__(self, random: Random) -> None:
        self.random = random

    def query(self) -> Query:
        source, names = self.source()
        sql, kinds = self.select(source, names, "c", exact=False)
        if self.chance(0.5):
            return Query(sql + self.order(len(kinds), "c"), ordered=True)
        return Query(sql, ordered=False)

    def source(self) -> tuple[Sql, Names]:
        """The records, their lists as rows, or a subquery."""

        def fields(kind: str) -> Sql:
            return plain(self.random.choice(FIELDS[kind]))

        if self.chance(0.7):
            return plain("r"), fields
        if self.chance(0.25):
            view = Sql("r LATERAL VIEW EXPLODE(ns) AS e", "(SELECT *, unnest(ns) AS e FROM r)")
            return view, lambda kind: plain("e") if kind == "int" and self.chance(0.7) else fields(kind)
        inner, kinds = self.select(plain("r"), fields, "v", exact=True)
        if self.chance(0.3):
            inner += self.order(len(kinds), "v")
        return plain("(") + inner + ")", self.among([(plain(f"v{n}"), kind) for n, kind in enumerate(kinds)])

    def select(self, source: Sql, names: Names, prefix: str, exact: bool) -> tuple[Sql, list[str]]:
        """A query up to its HAVING, and the types of the columns that it can be sorted by."""
        rest = plain(" FROM ") + source
        if self.chance(0.5):
            rest += plain(" WHERE ") + self.expression("bool", self.random.randint(1, 2), names)
        kinds = self.random.choices(KINDS, k=self.random.randint(1, 3))
        raw = source.ours == "r"
        if self.chance(0.6):
            items = [self.expression(kind, self.random.randint(1, 3), names) for kind in kinds]
        else:
            key_kinds = self.random.choices(KINDS, k=self.random.randint(0, 2))
            keys = [(self.expression(kind, self.random.randint(0, 1), names), kind) for kind in key_kinds]

            def aggregates(kind: str) -> Sql | None:
                return self.aggregate(AGGREGATES[kind], kind, names, raw)

            items = [key for key, _ in keys] + [
                self.expression(k, self.random.randint(0, 1), aggregates) for k in kinds
            ]
            items.append(plain("COUNT(*)"))
            kinds = [*key_kinds, *kinds, "int"]
            if raw and not exact and self.chance(0.2):
                items.append(self.fill(self.random.choice(INEXACT_AGGREGATES), "float", 0, names))
            if keys:
                spellings = [str(n + 1) for n in range(len(keys))], [f"{prefix}{n}" for n in range(len(keys))]
                rest += " GROUP BY " + ", ".join(self.random.choice(spellings))
            if self.chance(0.3):
                rest += plain(" HAVING ") + self.expression("bool", 1, aggregates)
        start = plain("SELECT DISTINCT " if self.chance(0.2) and len(items) == len(kinds) else "SELECT ")
        return start + listed([item + f" AS {prefix}{n}" for n, item in enumerate(items)]) + rest, kinds

    def order(self, columns: int, prefix: str) -> str:
        """By every column, so that only equal rows tie."""
        directions = ["", "", " ASC", " DESC", " DESC", " NULLS FIRST", " DESC NULLS FIRST", " DESC NULLS LAST"]
        keys = [
            self.random.choice([f"{prefix}{n}", str(n + 1)]) + self.random.choice(directions)
            for n in self.random.sample(range(columns), columns)
        ]
        return f" ORDER BY {', '.join(keys)}" + self.random.choice(
            ["", "", " LIMIT 1", " LIMIT 5", " LIMIT 4 OFFSET 2"]
        )

    def aggregate(self, forms: list[Form], kind: str, names: Names, raw: bool) -> Sql | None:
        """Only the records themselves have an order, and fields that a form may name."""
        usable = [form for form in forms if raw or not re.search(r"\bid\b|\{x\||LIST\(|_AGG\(", str(form))]
        if not usable:
            return None
        call = self.fill(self.random.choice(usable), kind, self.random.randint(0, 1), names)
        return call + " FILTER (WHERE " + self.expression("bool", 1, names) + ")" if self.chance(0.2) else call

    def expression(self, kind: str, depth: int, names: Names) -> Sql:
        if depth == 0:
            name = names(kind) if self.chance(0.75) else None
            return typed(name or plain("NULL" if self.chance(0.05) else self.random.choice(CONSTANTS[kind])), kind)
        forms = OF_ANY_TYPE if self.chance(0.15) else FORMS[kind]
        return typed(self.fill(self.random.choice(forms), kind, depth - 1, names), kind)

    def fill(self, form: Form, kind: str, depth: int, names: Names) -> Sql:
        """The form with something in each hole."""

        def hole(name: str) -> Sql:
            if "|" in name:
                return plain(self.random.choice(name.split("|")))
            return self.expression(kind if name == "same" else name, self.random.randint(0, depth), names)

        ours = form if isinstance(form, str) else form[0]
        holes = [hole(name) for name in HOLE.findall(ours)]
        blank = HOLE.sub("{}", ours)
        theirs = blank if isinstance(form, str) else form[1]
        return Sql(blank.format(*(each.ours for each in holes)), theirs.format(*(each.theirs for each in holes)))

    def among(self, columns: list[tuple[Sql, str]]) -> Names:
        def pick(kind: str) -> Sql | None:
            fitting = [column for column, its_kind in columns if its_kind == kind]
            return self.random.choice(fitting) if fitting else None

        return pick

    def chance(self, share: float) -> bool:
        return self.random.random() < share
