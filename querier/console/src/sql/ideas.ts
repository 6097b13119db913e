// Queries that are worth asking of a stream, or of one of its fields.

import { textOf } from "../api/json";
import type { Field, Source } from "../api/shapes";
import { spelt, tokenize } from "./tokens";

export interface Idea {
  title: string;
  /** Its name among the others on the same field or stream. */
  label: string;
  picture: "lines" | "bars" | "histogram" | "table";
  sql: string;
}

export type FieldKind = "number" | "text" | "time" | "boolean" | "list" | "map" | "null";

const EACH_SECOND = "WINDOWING TUMBLING(1000, TIME)";
const SO_FAR = "WINDOWING EVERY(1000, TIME, ALL)";
/** Numbers that name things, and that have no average. */
const LABEL = /(^|[._"])(id|status|code|port|level|version|zip|year|month|day|hour|flight)"?$|[a-z]I[dD]"?$/;

export function isTime(text: string): boolean {
  return /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d/.test(text) && !Number.isNaN(Date.parse(text));
}

export function fieldKind({ types, examples }: Field): FieldKind {
  const type = types.find((type) => type !== "null") ?? "null";
  if (type === "integer" || type === "float") return "number";
  if (type === "text") return examples.every((example) => isTime(textOf(example))) ? "time" : "text";
  return type === "boolean" || type === "list" || type === "map" ? type : "null";
}

/** The best comes first. */
export function ideasForField(source: Source, field: Field): Idea[] {
  const { views, value } = exploded(field.path);
  const name = field.path;
  const ask = (items: string, ...rest: string[]) => [`SELECT ${items}`, from(source, views), ...rest].join("\n");
  const live = (window: string) => (isLive(source) ? [window] : []);
  const values: Idea = { title: `Values of ${name}`, label: "Values", picture: "table", sql: ask(value, "LIMIT 100") };
  const top: Idea = {
    title: `Most frequent ${name}`,
    label: "Most frequent",
    picture: "bars",
    sql: ask(`TOP(10, ${value}) AS records`, ...live(SO_FAR)),
  };
  const overTime = (items: string, ...rest: string[]): Idea[] =>
    isLive(source)
      ? [{ title: `${name} over time`, label: "Over time", picture: "lines", sql: ask(items, ...rest, EACH_SECOND) }]
      : [];
  const counts = overTime(`${value}, COUNT(*) AS records`, "GROUP BY 1");

  switch (fieldKind(field)) {
    case "number": {
      if (LABEL.test(name)) return [top, ...counts, values];
      const spread = overTime(
        `MEDIAN(${value}) AS median, ROUND(AVG(${value}), 2) AS mean, PERCENTILE(${value}, 0.95) AS p95`,
      );
      const sql = ask(`FREQ(${value}, LINEAR, 31)`, ...live(SO_FAR));
      return [
        ...spread,
        { title: `Distribution of ${name}`, label: "Distribution", picture: "histogram", sql },
        top,
        values,
      ];
    }
    case "text":
    case "boolean":
      return [top, ...counts, values];
    case "time": {
      const sql = ask(`MIN(${value}) AS earliest, MAX(${value}) AS latest`, ...live(EACH_SECOND));
      return [{ title: `Range of ${name}`, label: "Range", picture: "table", sql }, values];
    }
    default:
      return [values];
  }
}

export function ideasForSource(source: Source, fields: Field[]): Idea[] {
  const all = `SELECT *\n${from(source, "")}`;
  const rows: Idea = {
    title: source.key ? "All rows" : "Watch the records",
    label: "Rows",
    picture: "table",
    sql: all,
  };
  const sql = `SELECT COUNT(*) AS records\n${from(source, "")}\n${EACH_SECOND}`;
  const rate: Idea[] = isLive(source) ? [{ title: "Records each second", label: "Rate", picture: "lines", sql }] : [];
  const first = (picture: Idea["picture"], test: (field: Field) => boolean) => {
    const field = fields.find(test);
    return field ? ideasForField(source, field).filter((idea) => idea.picture === picture) : [];
  };
  const isAmount = (field: Field) =>
    fieldKind(field) === "number" && !LABEL.test(field.path) && !/time/i.test(field.path);
  return [...rate, ...first("bars", (field) => fieldKind(field) === "text"), ...first("histogram", isAmount), rows];
}

export function persistentExample(source: Source | undefined): string {
  const name = spelt(source?.name ?? "events");
  const durable = source?.durable
    ? ""
    : `-- A persistent query needs a stream that keeps its records.\nCREATE STREAM ${name};\n\n`;
  const select = `SELECT WINDOWSTART AS minute, COUNT(*) AS n\nFROM ${name}\nWINDOW TUMBLING (SIZE 1 MINUTE)`;
  return `${durable}CREATE TABLE per_minute AS\n${select}`;
}

/** A table has its rows, and a stream that is quiet may have a past. Of any other, only new records can be had. */
function isLive(source: Source): boolean {
  return !source.key && !(source.durable && isQuiet(source) && (source.history?.records || source.records) > 0);
}

/** Whether the page has lately seen it get no record. */
export function isQuiet({ rates = [] }: Source): boolean {
  return rates.every((rate) => rate === 0);
}

function from(source: Source, views: string): string {
  return `FROM ${spelt(source.name)}${views}${source.key || isLive(source) ? "" : " SINCE EARLIEST UNTIL NOW"}`;
}

/** `items[].sku` is `item.sku`, in a view that gives a row for each `item`. */
function exploded(path: string): { views: string; value: string } {
  let [views, value, depth] = ["", "", 0];
  for (const { text } of tokenize(path)) {
    if (text === "[") {
      const item = ++depth === 1 ? "item" : `item${depth}`;
      views += ` LATERAL VIEW EXPLODE(${value}) AS ${item}`;
      value = item;
    } else if (text !== "]") {
      value += text;
    }
  }
  return { views, value };
}
