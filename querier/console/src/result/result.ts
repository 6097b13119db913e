// The rows that a query has given so far.

import { childrenOf, isNested, type Json, kindOf, membersOf } from "../api/json";
import type { Bound, Clip, Window } from "../api/shapes";
import type { Outline, Role } from "../sql/outline";

/** Past either of these the oldest rows are dropped, and the page says so. */
const MOST_ROWS = 250_000;
const MOST_CHARACTERS = 200_000_000;
const MOST_FRAMES = 300;

export interface Row {
  json: Json;
  /** Its place among all rows, from 1. */
  number: number;
  window: Window | null;
}

export interface Column {
  name: string;
  /** The characters of its longest value. */
  longest: number;
  /** Whether all its values but null are numbers; unknown while it has had no other. */
  isNumeric?: boolean;
  hasNested: boolean;
}

/** The rows of one window. */
export interface Frame {
  window: Window;
  rows: Row[];
  /** Whether the connection was lost after it. */
  precedesGap?: boolean;
}

export class Result {
  readonly columns = new Map<string, Column>();
  readonly notices = new Set<string>();
  readonly bounds = new Map<string, Bound>();
  rows: Row[] = [];
  /** The latest windows, the empty ones too. */
  frames: Frame[] = [];
  count = 0;
  isEstimated = false;
  isPartial = false;
  /** With `EMIT CHANGES`, the latest row of each key. */
  private groups?: Map<string, Row>;
  private characters = 0;

  constructor(readonly outline: Outline) {}

  add({ records, meta }: Clip): void {
    this.isEstimated ||= meta.estimated;
    this.isPartial ||= meta.partial;
    for (const notice of meta.notices) this.notices.add(notice);
    for (const bound of meta.bounds ?? []) this.bounds.set(bound.of, bound);
    const frame = meta.window && this.frameOf(meta.window);
    for (const json of records) {
      const row = { json, number: ++this.count, window: meta.window };
      this.measure(json);
      this.rows.push(row);
      frame?.rows.push(row);
      if (this.outline.emitsChanges) this.regroup(row);
    }
    if (this.rows.length > MOST_ROWS || this.characters > MOST_CHARACTERS) this.dropOldest();
  }

  /** The query begins anew after a gap, with no state. */
  resume(): void {
    this.isPartial = true;
    this.notices.add("the connection was lost, so the query began again; records of the time between are missing");
    this.groups?.clear();
    const last = this.frames.at(-1);
    if (last) last.precedesGap = true;
  }

  get dropped(): number {
    return this.count - this.rows.length;
  }

  /** The rows that later ones have not outdated, if the result has such a notion. */
  latest(): Row[] | undefined {
    return this.groups ? [...this.groups.values()] : this.frames.at(-1)?.rows;
  }

  /** The columns that have this role. Unless the query says more, numbers are measures and all else is a key. */
  having(...wanted: Role[]): Column[] {
    const { roles, tableKey, sources } = this.outline;
    return [...this.columns.values()].filter(({ name, isNumeric }, place) => {
      const isKey = tableKey
        ? tableKey.includes(name)
        : isNumeric === false || sources.some(({ key }) => key?.includes(name));
      const stated = roles?.length === this.columns.size ? roles[place] : undefined;
      return wanted.includes(stated ?? (isKey ? "key" : "measure"));
    });
  }

  private frameOf(window: Window): Frame {
    const last = this.frames.at(-1);
    if (last?.window.number === window.number && !last.precedesGap) return last;
    const frame = { window, rows: [] };
    if (this.frames.push(frame) > MOST_FRAMES) this.frames.shift();
    return frame;
  }

  private measure(json: Json): void {
    this.characters += json.length;
    for (const [name, value] of childrenOf(json)) {
      let column = this.columns.get(name);
      if (!column) {
        column = { name, longest: 0, hasNested: false };
        this.columns.set(name, column);
      }
      const kind = kindOf(value);
      column.longest = Math.max(column.longest, kind === "text" ? value.length - 2 : value.length);
      column.hasNested ||= isNested(value);
      if (kind !== "null") column.isNumeric = kind === "number" && column.isNumeric !== false;
    }
  }

  private regroup(row: Row): void {
    const { roles, tableKey, generator } = this.outline;
    const isKeyed = (roles?.length === this.columns.size && !generator) || tableKey;
    if (!isKeyed) return;
    const members = membersOf(row.json);
    this.groups ??= new Map();
    this.groups.set(String(this.having("key").map(({ name }) => members.get(name))), row);
  }

  /** A tenth at a time, so that the rows are seldom moved. */
  private dropOldest(): void {
    let dropped = 0;
    for (const { json } of this.rows) {
      if (this.rows.length - dropped <= MOST_ROWS * 0.9 && this.characters <= MOST_CHARACTERS * 0.9) break;
      this.characters -= json.length;
      dropped++;
    }
    this.rows = this.rows.slice(dropped);
    const isKept = ({ number }: Row) => number > this.dropped;
    this.frames = this.frames.filter((frame, place, all) => place === all.length - 1 || frame.rows.every(isKept));
    const last = this.frames.at(-1);
    if (last) last.rows = last.rows.filter(isKept);
    for (const [key, row] of this.groups && this.groups.size > MOST_ROWS ? this.groups : []) {
      if (!isKept(row)) this.groups?.delete(key);
    }
  }
}
