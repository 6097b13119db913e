// Which chart a result gets, and with which points. These need no browser.

import { expect, test } from "@playwright/test";
import type { Clip, Source, SqlFunction } from "../src/api/shapes";
import { csvFile } from "../src/result/files";
import { choicesOf, plotOf, showsAllMeasures } from "../src/result/plot";
import { Result } from "../src/result/result";
import { outlineOf } from "../src/sql/outline";

const FUNCTIONS = ["COUNT", "AVG"].map(
  (name): SqlFunction => ({ name, kind: "aggregate", aliases: "", arguments: "", help: "" }),
);
const STREAM: Source = { name: "s", durable: true, records: 0, bad_records: 0, rate: 0, lag_ms: 0 };
const SOURCES = [STREAM, { ...STREAM, name: "t", key: ["k"] }];
const EACH_SECOND = "WINDOWING TUMBLING(1000, TIME)";

/** Each list of rows is a clip, and a window if the query has windows. */
function resultOf(sql: string, ...clips: object[][]): Result {
  const result = new Result(outlineOf(sql, FUNCTIONS, SOURCES));
  clips.forEach((rows, place) => {
    const [start = "", end = ""] = [place, place + 1].map((second) => new Date(1000 * second).toISOString());
    const window = sql.includes("WINDOWING") ? { number: place + 1, start, end } : null;
    const meta: Clip["meta"] = { window, estimated: false, partial: false, notices: [], errors: [] };
    result.add({ id: "", signal: null, records: rows.map((row) => JSON.stringify(row)), meta });
  });
  return result;
}

function chartOf(sql: string, ...clips: object[][]) {
  const result = resultOf(sql, ...clips);
  const {
    styles: [style],
    measures,
  } = choicesOf(result);
  if (!style) return undefined;
  const { places, series, remarks } = plotOf(
    result,
    style,
    showsAllMeasures(result, style) ? measures : measures.slice(0, 1),
  );
  return { style, places, series: Object.fromEntries(series.map(({ name, values }) => [name, values])), remarks };
}

test("a number that is grouped by names a line, whose count is 0 where it is absent", () => {
  const clips = [
    [
      { k: 200, v: 5 },
      { k: 404, v: 1 },
    ],
    [],
    [{ k: 200, v: 7 }],
  ];
  expect(chartOf(`SELECT k, count(*) v FROM s GROUP BY k ${EACH_SECOND}`, ...clips)).toEqual({
    style: "lines",
    places: [1000, 2000, 3000],
    series: { 200: [5, 0, 7], 404: [1, 0, 0] },
    remarks: [],
  });
  const gaps = { 200: [5, null, 7], 404: [1, null, null] };
  expect(chartOf(`SELECT k, AVG(x) AS v GROUP BY 1 ${EACH_SECOND}`, ...clips)?.series).toEqual(gaps);
  expect(chartOf(`SELECT k, COUNT(*) AS v GROUP BY ALL ${EACH_SECOND} LIMIT 2`, ...clips)?.series).toEqual(gaps);
});

test("a line breaks where the connection was lost", () => {
  const result = resultOf(`SELECT COUNT(*) AS n ${EACH_SECOND}`, [{ n: 5 }]);
  result.resume();
  expect(plotOf(result, "lines", ["n"]).series).toEqual([{ name: "n", values: [5, null] }]);
});

test("a line breaks over a long stretch with no rows", () => {
  const rows = [0, 1, 2, 30].map((minute) => ({ at: new Date(60_000 * minute), n: 1 }));
  expect(chartOf("SELECT at, COUNT(*) AS n GROUP BY at", rows)?.series).toEqual({ n: [1, 1, 1, null, 1] });
});

test("with no groups each measure is a line, and a key of times is the axis", () => {
  expect(chartOf(`SELECT COUNT(*) AS n, AVG(x) AS v ${EACH_SECOND}`, [{ n: 2, v: 1.5 }])?.series).toEqual({
    n: [2],
    v: [1.5],
  });
  const rows = [
    { at: "1970-01-01T00:02:00Z", n: 2 },
    { at: "1970-01-01T00:01:00Z", n: 1 },
  ];
  expect(
    chartOf("SELECT date_trunc('minute', t) AS at, COUNT(*) AS n GROUP BY DATE_TRUNC('minute', t)", rows),
  ).toMatchObject({
    places: [60_000, 120_000],
    series: { n: [1, 2] },
  });
});

test("bars are of the latest window, and say what they leave out", () => {
  const top = chartOf(`SELECT TOP(2, 1, k) ${EACH_SECOND}`, [{ k: 1, Count: 9 }], [{ k: 2, Count: 3 }]);
  expect(top).toEqual({ style: "bars", places: ["2"], series: { Count: [3] }, remarks: [] });
  const many = Array.from({ length: 40 }, (_, k) => ({ k, n: k }));
  const table = chartOf("SELECT * FROM t", many);
  expect([table?.places[0], table?.remarks]).toEqual(["39", ["the largest 15 of 40 rows"]]);
  expect(chartOf("SELECT k, COUNT(*) AS n GROUP BY k ORDER BY n", many)?.places[0]).toBe("0");
});

test("rows that cannot be told apart have no chart, and none replaces another", () => {
  const rows = [
    { k: "a", n: 1 },
    { k: "a", n: 2 },
  ];
  for (const sql of [
    "SELECT k, n FROM s",
    "SELECT k, COUNT(*) AS n GROUP BY k, other EMIT CHANGES",
    "SELECT UPPER(k) AS big, COUNT(*) AS n GROUP BY k EMIT CHANGES",
    "SELECT k, COUNT(*) AS n WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY k EMIT CHANGES",
  ]) {
    expect([chartOf(sql, rows), resultOf(sql, rows).latest()], sql).toEqual([undefined, undefined]);
  }
});

test("a column that is made from an aggregate is no key", () => {
  const changes = [1, 2].map((n) => ({ k: "a", n, twice: 2 * n }));
  const result = resultOf("SELECT k, COUNT(*) AS n, 2 * n AS twice GROUP BY k EMIT CHANGES", changes);
  expect(result.latest()?.map(({ json }) => json)).toEqual(['{"k":"a","n":2,"twice":4}']);
});

test("only a query that repeats nothing and changes nothing is submitted again", () => {
  const isWatch = (sql: string) => outlineOf(sql, FUNCTIONS, SOURCES).isWatch;
  const watches = [
    "SELECT * FROM s; -- ; DROP",
    "select 'FOR;' from s",
    `SELECT k FROM s ${EACH_SECOND} LIMIT 1`,
    "SELECT * FROM t EMIT CHANGES",
  ];
  const others = ["INSERT INTO s VALUES (1); SELECT * FROM s", "CREATE STREAM x AS SELECT * FROM s", "SELECT * FROM t"];
  const bounded = ["since earliest", "LIMIT 5", "FOR 1 MINUTE"].map((clause) => `SELECT * FROM s ${clause}`);
  expect([...watches, ...others, ...bounded].filter(isWatch)).toEqual(watches);
});

test("past its limit a result drops its oldest rows, and counts them", () => {
  const result = resultOf(
    "SELECT n",
    Array.from({ length: 250_001 }, (_, n) => ({ n })),
  );
  expect([result.dropped, result.rows.length, result.rows[0]?.json]).toEqual([25_001, 225_000, '{"n":25001}']);
});

test("a CSV has each row's window, and guards all that a spreadsheet might run", () => {
  expect(csvFile(resultOf(`SELECT n ${EACH_SECOND}`, [{ n: 1 }]).rows)).toBe(
    "\ufeffWINDOWSTART,WINDOWEND,n\r\n1970-01-01T00:00:00.000Z,1970-01-01T00:00:01.000Z,1\r\n",
  );
  const texts = ["+1+1", "-1+1", "＝1", "\t1", "\r=1", "a;=1", "-1", null];
  const lines = csvFile(
    resultOf(
      "SELECT a",
      texts.map((a) => ({ a })),
    ).rows,
  ).split("\r\n");
  expect(lines.slice(1, -1)).toEqual(["'+1+1", "'-1+1", "'＝1", `"'\t1"`, `"'\r=1"`, '"a;=1"', "-1", '""']);
});
