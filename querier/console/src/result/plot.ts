// Which chart suits a result, and its points.

import { type Json, kindOf, membersOf, textOf } from "../api/json";
import { counted } from "../format";
import { isTime } from "../sql/ideas";
import type { Column, Result, Row } from "./result";

const MOST_LINES = 8;
const MOST_BARS = 15;
const MOST_BINS = 200;
/** A chart is drawn several times a second, from at most so many rows. */
const MOST_ROWS = 20_000;

export type Style = "lines" | "bars" | "histogram";

export interface Plot {
  style: Style;
  /** Times for lines, and else labels. */
  places: (number | string)[];
  series: { name: string; values: (number | null)[] }[];
  /** The columns that tell its lines or bars apart. */
  keys: Column[];
  /** What it leaves out. */
  remarks: string[];
}

export interface Choices {
  /** The best comes first. With none, the result has no chart. */
  styles: Style[];
  measures: string[];
}

export function choicesOf(result: Result): Choices {
  const { isSummary, generator, windows, emitsChanges } = result.outline;
  const measures = result.having("count", "measure").filter(({ isNumeric }) => isNumeric);
  const names = measures.map(({ name }) => name);
  // Changes that cannot be told apart would show one group many times.
  if (!isSummary || names.length === 0 || (emitsChanges && !result.latest())) return { styles: [], measures: [] };
  if (generator?.endsWith("FREQ")) return { styles: ["histogram"], measures: names.toReversed() };
  const lines: Style[] = result.frames.length > 0 || timeKey(result) ? ["lines"] : [];
  const bars: Style[] = labelKeys(result).length > 0 ? ["bars"] : [];
  const prefersBars = generator === "TOP" || (windows === "cumulative" && !timeKey(result));
  return { styles: prefersBars ? [...bars, ...lines] : [...lines, ...bars], measures: names };
}

/** Whether each line is a measure, and not a group. */
export function showsAllMeasures(result: Result, style: Style): boolean {
  return style === "lines" && labelKeys(result).length === 0;
}

export function plotOf(result: Result, style: Style, measures: string[]): Plot {
  return style === "lines" ? lines(result, measures) : bars(result, style, measures[0] ?? "");
}

function lines(result: Result, measures: string[]): Plot {
  const [keys, time] = [labelKeys(result), timeKey(result)?.name];
  const all = time === undefined ? result.frames.flatMap(({ rows }) => rows) : current(result);
  const rows = all.slice(-MOST_ROWS);
  // A window that is cut would show its missing groups as 0.
  const cut = all.length > rows.length ? (rows[0]?.window?.end ?? "") : "";
  const frames =
    time === undefined ? result.frames.slice(result.frames.findIndex((it) => it.window.end === cut) + 1) : [];
  const times = new Set(frames.map(({ window }) => Date.parse(window.end)));
  const points = new Map<string, { measure: string; weight: number; values: Map<number, number | null> }>();
  let isAmbiguous = false;
  for (const row of rows) {
    const members = membersOf(row.json);
    const at = Date.parse(time === undefined ? (row.window?.end ?? "") : textOf(members.get(time) ?? ""));
    if (time !== undefined && !Number.isNaN(at)) times.add(at);
    for (const measure of measures) {
      const name = keys.length > 0 ? labelOf(members, keys) : measure;
      const line = points.get(name) ?? { measure, weight: 0, values: new Map() };
      const value = numberOf(members.get(measure));
      isAmbiguous ||= line.values.has(at);
      line.values.set(at, value);
      line.weight += Math.abs(value ?? 0);
      points.set(name, line);
    }
  }

  const gaps = frames.filter(({ precedesGap }) => precedesGap).map(({ window }) => Date.parse(window.end) + 1);
  const places = [
    ...times,
    ...gaps,
    ...(frames.length > 0 && result.outline.windows !== "event" ? [] : lulls(times)),
  ].sort((a, b) => a - b);
  const weights = [...points.values()].map(({ weight }) => weight).sort((a, b) => b - a);
  const largest = [...points].filter(([, { weight }]) => weight >= (weights[MOST_LINES - 1] ?? 0)).slice(0, MOST_LINES);
  // A group that TOP or LIMIT leaves out of a window may have had records.
  const counts = result.outline.isCut ? [] : result.having("count").map(({ name }) => name);
  const series = largest.map(([name, { measure, values }]) => {
    return {
      name,
      values: places.map((at) => values.get(at) ?? (counts.includes(measure) && times.has(at) ? 0 : null)),
    };
  });
  const remarks = [
    ...leftOut("largest", series.length, points.size, "line"),
    ...leftOut("last", rows.length, all.length, "row"),
  ];
  if (isAmbiguous) remarks.push("the last of the rows that share a point");
  return { style: "lines", places, series, keys, remarks };
}

function bars(result: Result, style: Style, measure: string): Plot {
  const all = result.latest() ?? result.rows;
  const keys =
    result.frames.length > 0 && result.outline.windows === "event" ? labelKeys(result) : result.having("key");
  const rows = all.slice(0, MOST_ROWS).map((row) => {
    const members = membersOf(row.json);
    return { label: labelOf(members, keys), value: numberOf(members.get(measure)) };
  });
  const keepsOrder = result.outline.isOrdered || result.outline.generator !== undefined;
  if (!keepsOrder) rows.sort((a, b) => (b.value ?? -Number.MAX_VALUE) - (a.value ?? -Number.MAX_VALUE));
  const shown = rows.slice(0, style === "bars" ? MOST_BARS : MOST_BINS);
  return {
    style,
    keys,
    places: shown.map(({ label }) => label),
    series: [{ name: measure, values: shown.map(({ value }) => value) }],
    remarks: [
      ...leftOut(keepsOrder ? "first" : "largest", shown.length, rows.length, "row"),
      ...leftOut("first", rows.length, all.length, "row"),
    ],
  };
}

/** A time within each stretch that has far fewer points than the rest, where a line would make values up. */
function lulls(times: Set<number>): number[] {
  const sorted = [...times].sort((a, b) => a - b);
  const steps = sorted.slice(1).map((time, place) => time - (sorted[place] ?? 0));
  const usual = steps.toSorted((a, b) => a - b)[steps.length >> 1] ?? 0;
  return sorted.filter((_, place) => (steps[place] ?? 0) > 4 * usual).map((time) => time + 1);
}

/** Each window by the clock is an answer of its own, while those by event time add up to one. */
function current(result: Result): Row[] {
  return result.frames.length > 0 && result.outline.windows === "event"
    ? result.rows
    : (result.latest() ?? result.rows);
}

function timeKey(result: Result): Column | undefined {
  return result.having("key").find((column) => holdsTimes(result, column));
}

function labelKeys(result: Result): Column[] {
  return result.having("key").filter((column) => !holdsTimes(result, column));
}

function holdsTimes({ rows }: Result, { name }: Column): boolean {
  return rows.slice(0, 3).some(({ json }) => isTime(textOf(membersOf(json).get(name) ?? "")));
}

function labelOf(members: Map<string, Json>, keys: Column[]): string {
  return keys.map(({ name }) => textOf(members.get(name) ?? "null")).join(" · ");
}

function numberOf(json: Json | undefined): number | null {
  return json !== undefined && kindOf(json) === "number" ? Number(json) : null;
}

function leftOut(which: string, shown: number, all: number, noun: string): string[] {
  return shown < all ? [`the ${which} ${shown.toLocaleString("en")} of ${counted(all, noun)}`] : [];
}
