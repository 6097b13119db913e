"""The expressions that are tried. `{int}` is any expression of that type, and `{a|b}` is one of two spellings.

A pair is our form, and then how DuckDB is asked for the same answer, with `{0}` for the first hole.

Where querier's language departs from DuckDB:

- Division by zero, and a result that is not a finite number, are null.
- A cast to an integer cuts the fraction off, and one that fails is null.
- Integers are exact, so FLOOR and CEIL keep one an integer.
- A subscript counts from 0.
- A timestamp's text is RFC 3339; beside a number it is its epoch milliseconds; a DATE is the start of its day.
- Every timestamp is an instant, so a reading from AT TIME ZONE that the query's own zone skips moves on an hour.
- A float that is a whole number is shown as an integer when it is a group's key: `same` in `__main__.py`.
- PERCENTILE and MEDIAN pick a value that was seen.
- BQL's own forms: XOR, RLIKE, ANY and ALL over a list, BETWEEN (a, b), SIZEOF and EXPLODE.

Where DuckDB's TIMESTAMPTZ disagrees with its TIMESTAMP, and querier answers as the latter does:

- The last binary digit of EPOCH.
- DATE_SUB in months, backwards from the end of a month.
- DATE_TRUNC within an hour that the clocks repeat, where TIMESTAMPTZ can give a time after its argument.
"""

Form = str | tuple[str, str]

MACROS = """
CREATE MACRO finite(x) AS IF(isfinite(x), x, NULL);
CREATE MACRO whole(s) AS TRY_CAST(IF(regexp_matches(s, '[.eE]'), trunc(TRY_CAST(s AS DOUBLE))::TEXT, s) AS BIGINT);
CREATE MACRO cut(unit, t) AS make_timestamptz(
    epoch_us(t) - epoch_us(t::TIMESTAMP) + epoch_us(date_trunc(unit, t::TIMESTAMP)));
CREATE MACRO list_any_equal(x, l) AS list_contains(l, x) OR IF(list_count(l) < len(l), NULL, false);
"""

# What DuckDB's value is cast to, since querier has only one type of each kind.
TYPES = {
    "int": "BIGINT",
    "float": "DOUBLE",
    "text": "VARCHAR",
    "bool": "BOOLEAN",
    "time": "TIMESTAMPTZ",
    "ints": "BIGINT[]",
    "texts": "VARCHAR[]",
}

FIELDS = {
    "int": ["i", "k", "m.n"],
    "float": ["x", "y"],
    "text": ["s", "w", "m.w"],
    "bool": ["b"],
    "time": ["t::TIMESTAMPTZ", "u::TIMESTAMPTZ"],
    "ints": ["ns"],
    "texts": ["ws"],
}

CONSTANTS = {
    "int": ["0", "1", "2", "3", "-1", "7", "100"],
    "float": ["0.0", "0.5", "-1.25", "2.0", "100.75"],
    "text": ["''", "'a'", "'b'", "'ab'", "','", "' '", "'é'", "'12'"],
    "bool": ["TRUE", "FALSE"],
    "time": ["TIMESTAMPTZ '2024-01-31 12:00:00'", "TIMESTAMPTZ '2025-03-30T01:00:00Z'"],
    "ints": ["[1, 2]", "[0, NULL]"],
    "texts": ["['a', 'b']"],
}

SMALL = "{0|1|2|3|5|-1|-2|-4}"
COMPARISON = "{=|!=|<>|<|<=|>|>=}"
REGEX = r"{'a'|'a+'|'[ab]+'|'^a.'|'\d+'|'\w+'|'(?i)ab?'|'\s'|'.*b.*'|'\bb'|'[^,]+$'}"
UNIT = "{'second'|'minute'|'hour'|'day'|'week'|'month'|'quarter'|'year'}"

# `{same}` is the type that is being made.
OF_ANY_TYPE: list[Form] = [
    "COALESCE({same}, {same})",
    "IF({bool}, {same}, {same})",
    "NULLIF({same}, {same})",
    "CASE WHEN {bool} THEN {same} END",
    "CASE WHEN {bool} THEN {same} WHEN {bool} THEN {same} ELSE {same} END",
    "CASE {int} WHEN {int} THEN {same} WHEN 1 THEN {same} ELSE {same} END",
]

FORMS: dict[str, list[Form]] = {
    "int": [
        "{int} {+|-|*} {int}",
        "{int} + {int} * {int} - {int}",
        ("{int} {//|%} {int}", "{0} {1} NULLIF({2}, 0)"),
        "- {int}",
        "{ABS|SIGN|ROUND|TRUNC}({int})",
        ("{FLOOR|CEIL}({int})", "{1}"),
        "ROUND({int}, {-1|-2|1})",
        "SIGN({float})",
        "{GREATEST|LEAST}({int}, {int}, {int})",
        ("CAST({float} AS BIGINT)", "trunc({0})"),
        "CAST({bool} AS BIGINT)",
        ("TRY_CAST({text} AS BIGINT)", "whole({0})"),
        "{LENGTH|STRLEN|ASCII|UNICODE}({text})",
        "STRPOS({text}, {text})",
        "POSITION({text} IN {text})",
        "LEN({ints})",
        ("SIZEOF({texts})", "len({0})"),
        ("{ints}[{0|1|2}]", "{0}[{1} + 1]"),
        "{ints}[{-1|-2}]",
        "LIST_EXTRACT({ints}, " + SMALL + ")",
        "LIST_POSITION({ints}, {int})",
        "{LIST_SUM|LIST_MIN|LIST_MAX}({ints})",
        "{YEAR|QUARTER|MONTH|WEEK|DAY|DAYOFWEEK|ISODOW|DAYOFYEAR|ISOYEAR}({time})",
        "{HOUR|MINUTE|SECOND|MILLISECOND|MICROSECOND|EPOCH_MS|EPOCH_US}({time})",
        "EXTRACT({year|month|dow|doy|hour|decade|century|timezone} FROM {time})",
        "DATE_DIFF(" + UNIT + ", {time}, {time})",
        "DATE_SUB({'second'|'minute'|'hour'|'day'|'week'}, {time}, {time})",
        ("DATE_SUB({'month'|'quarter'|'year'}, {time}, {time})", "date_sub({0}, {1}::TIMESTAMP, {2}::TIMESTAMP)"),
        ("HOUR({time} AT TIME ZONE {'Asia/Tokyo'|'UTC'})", "hour(({0} AT TIME ZONE {1})::TIMESTAMPTZ)"),
        "JSON_ARRAY_LENGTH(TO_JSON({ints}))",
    ],
    "float": [
        "{float} {+|-|*} {float}",
        "{int} {+|-|*} {float}",
        ("{float} {/|%} {float}", "{0} {1} NULLIF({2}, 0)"),
        ("{int} / {int}", "{0} / NULLIF({1}, 0)"),
        "- {float}",
        "{ABS|FLOOR|CEIL|ROUND|TRUNC|SIN|COS|ATAN}({float})",
        "ROUND({float}, {1|2|-1})",
        ("{LN|LOG2|LOG10}({float})", "{0}(NULLIF(IF({1} < 0, 0, {1}), 0))"),
        ("SQRT({float})", "sqrt(IF({0} < 0, NULL, {0}))"),
        ("EXP({float})", "finite(exp({0}))"),
        ("POW({float}, {2|3|0.5|-1})", "finite(pow({0}, {1}))"),
        "{GREATEST|LEAST}({float}, {float})",
        "CAST({int} AS DOUBLE)",
        "TRY_CAST({text} AS DOUBLE)",
        ("EPOCH({time})", "epoch({0} AT TIME ZONE 'UTC')"),
        ("EPOCH({time} - {time})", "epoch({0} AT TIME ZONE 'UTC' - {1} AT TIME ZONE 'UTC')"),
        "LIST_AVG({ints})",
        ("({time} - {time}) / 1", "(epoch_us({0}) - epoch_us({1})) / 1000"),
    ],
    "text": [
        "{text} || {text}",
        "{text} || {int}",
        "CONCAT({text}, {int}, {bool})",
        "CONCAT_WS({text}, {text}, {text})",
        "{LOWER|UPPER|TRIM|LTRIM|RTRIM|REVERSE|URL_ENCODE|HEX}({text})",
        "{TRIM|LTRIM|RTRIM}({text}, {text})",
        "SUBSTRING({text}, " + SMALL + ")",
        "SUBSTRING({text}, " + SMALL + ", " + SMALL + ")",
        "{LEFT|RIGHT|REPEAT}({text}, " + SMALL + ")",
        "{LPAD|RPAD}({text}, " + SMALL + ", {'x'|'éb'})",
        "{REPLACE|TRANSLATE}({text}, {text}, {text})",
        "SPLIT_PART({text}, {text}, " + SMALL + ")",
        "REGEXP_EXTRACT({text}, " + REGEX + ")",
        "REGEXP_EXTRACT({text}, '(a+)(b)?', {0|1|2})",
        "REGEXP_REPLACE({text}, " + REGEX + r", {''|'x'|'<\0>'}, {'c'|'g'|'gi'})",
        "CAST({int} AS VARCHAR)",
        "CAST({bool} AS VARCHAR)",
        "CAST({int} / {1|8|4096|1048576} AS VARCHAR)",
        "{GREATEST|LEAST}({text}, {text})",
        ("{texts}[{0|1}]", "{0}[{1} + 1]"),
        "ARRAY_TO_STRING({texts}, {','|''})",
        "STRFTIME({time}, {'%Y-%m-%d %H:%M:%S'|'%a %-d %b %y'|'%j %U %V %w'|'%I%p %f %g'|'%c %z'})",
        "{DAYNAME|MONTHNAME}({time})",
        ("LEFT(CAST({time} AS VARCHAR), 19)", "strftime({0} AT TIME ZONE 'UTC', '%Y-%m-%dT%H:%M:%S')"),
        "{MD5|SHA256}({text})",
        "PRINTF({'%d %s'|'%5d/%-4s%%'|'%04d %3s'|'%,d %s'}, {int}, {text})",
        "PRINTF({'%f'|'%.1f'|'%08.2f'}, {int} / 8)",
        "TO_JSON({text})",
        "JSON_EXTRACT_STRING(TO_JSON({texts}), {'$[0]'|'$[-1]'|'/1'})",
    ],
    "bool": [
        *[f"{{{kind}}} {COMPARISON} {{{kind}}}" for kind in ["int", "int", "float", "text", "time", "bool"]],
        "{int} " + COMPARISON + " {float}",
        "{bool} {AND|OR} {bool}",
        "{bool} OR {bool} AND NOT {bool}",
        "NOT {bool}",
        ("{bool} XOR {bool}", "{0} != {1}"),
        *[f"{{{kind}}} {{IS NULL|IS NOT NULL}}" for kind in ["int", "text", "ints"]],
        "{bool} IS {TRUE|FALSE|NOT TRUE|NOT FALSE}",
        "{int} IS {DISTINCT|NOT DISTINCT} FROM {int}",
        "{int} {BETWEEN|NOT BETWEEN} {int} AND {int}",
        "{text} BETWEEN {text} AND {text}",
        ("{float} BETWEEN ({float}, {float})", "{0} BETWEEN {1} AND {2}"),
        "{int} {IN|NOT IN} ({int}, 1, {2|NULL})",
        "{text} {IN|NOT IN} ('a', 'ab', {''|NULL})",
        "{text} {LIKE|NOT LIKE|ILIKE} {'a%'|'%a%'|'%b'|'_'|'%a_b%'|'%É%'|'%'}",
        "{text} LIKE {text}",
        "{text} LIKE {'%!%%'|'%!_'} ESCAPE '!'",
        ("{text} RLIKE " + REGEX, "regexp_full_match({0}, {1})"),
        "{REGEXP_MATCHES|REGEXP_FULL_MATCH}({text}, " + REGEX + ")",
        "{STARTS_WITH|ENDS_WITH|CONTAINS}({text}, {text})",
        "{LIST_CONTAINS|CONTAINS}({ints}, {int})",
        "{LIST_HAS_ANY|LIST_HAS_ALL}({ints}, {ints})",
        "{ints} = {ints}",
        ("{int} = ANY {ints}", "IF({0} IS NULL OR {1} IS NULL, NULL, list_any_equal({0}, {1}))"),
        ("{int} != ALL {ints}", "IF({0} IS NULL OR {1} IS NULL, NULL, NOT list_any_equal({0}, {1}))"),
        "CAST({int} AS BOOLEAN)",
        "TRY_CAST({text} AS BOOLEAN)",
    ],
    "time": [
        "{time} {+|-} INTERVAL {1|2|13} {SECOND|MINUTE|HOUR|DAY|WEEK|MONTH|YEAR}",
        "{time} + INTERVAL '1 day 90 minutes'",
        "DATE_TRUNC({'day'|'week'|'month'|'quarter'|'year'}, {time})",
        ("DATE_TRUNC({'second'|'minute'|'hour'}, {time})", "cut({0}, {1})"),
        "CAST({time} AS DATE)",
        "LAST_DAY({time})",
        "TIME_BUCKET(INTERVAL {5 MINUTE|7 SECOND|5 HOUR}, {time})",
        "{GREATEST|LEAST}({time}, {time})",
        "TO_TIMESTAMP({int} % 1000 * 86399)",
        "STRPTIME(STRFTIME({time}, '%d/%m/%Y %H.%M %z'), '%d/%m/%Y %H.%M %z')",
    ],
    "ints": [
        "[{int}, {int}]",
        "{LIST_SORT|LIST_REVERSE_SORT|LIST_REVERSE}({ints})",
        "LIST_SORT(LIST_DISTINCT({ints}))",
        "LIST_CONCAT({ints}, {ints})",
        "{ints} || {ints}",
        "LIST_APPEND({ints}, {int})",
        "LIST_SLICE({ints}, " + SMALL + ", " + SMALL + ")",
        "FLATTEN([{ints}, {ints}])",
        "{RANGE|GENERATE_SERIES}(" + SMALL + ", " + SMALL + ", {1|2|-1})",
    ],
    "texts": [
        "[{text}, {text}]",
        "STRING_SPLIT({text}, {','|'a'|''|'ab'})",
        "{REGEXP_EXTRACT_ALL|REGEXP_SPLIT_TO_ARRAY}({text}, " + REGEX + ")",
        "LIST_SORT({texts})",
    ],
}

AGGREGATES: dict[str, list[Form]] = {
    "int": [
        "COUNT(*)",
        "COUNT({text})",
        "COUNT(DISTINCT {int})",
        "COUNT(DISTINCT {text})",
        "{SUM|MIN|MAX}({int})",
        "SUM(DISTINCT {int})",
        "COUNT_IF({bool})",
        "{ARG_MIN|ARG_MAX}({int}, id)",
        ("MEDIAN({int})", "quantile_disc({0}, 0.5)"),
        ("PERCENTILE({int}, {0|0.25|0.75|1})", "quantile_disc({0}, {1})"),
    ],
    "float": ["SUM({x|y|x * y})", "AVG({x|y|i|k})", "{MIN|MAX}({float})"],
    "text": ["{MIN|MAX}({text})", "{ARG_MIN|ARG_MAX}({text}, id)", "STRING_AGG({text}, '/')"],
    "bool": ["{BOOL_AND|BOOL_OR|MIN|MAX}({bool})"],
    "time": ["{MIN|MAX}({time})"],
    "ints": ["LIST({int})"],
    "texts": ["ARRAY_AGG({text})"],
}

# Their last digits depend on the method, so they are selected, but not sorted or computed with.
INEXACT_AGGREGATES: list[Form] = ["{STDDEV|VARIANCE|STDDEV_POP|VAR_POP}({x|i|k})"]
