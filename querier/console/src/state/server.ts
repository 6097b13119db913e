// What the server has, as of the last second.

import { batch, signal } from "@preact/signals";
import { ask, get, getFields, problemOf, Refusal } from "../api/client";
import type { Field, Query, Source, SqlFunction } from "../api/shapes";

const PERIOD = 1000;
/** The server reads each table to count its rows, so the pause after that is this many times as long. */
const REST = 20;
const RATES_KEPT = 30;
const FIELDS_LIFE = 5000;

export type Connection = { state: "connecting" | "connected" | "locked" } | { state: "lost"; reason: string };

export const connection = signal<Connection>({ state: "connecting" });
/** The streams, and then the tables. */
export const sources = signal<Source[]>([]);
/** Each with its rows a second, once two looks have told that. */
export const queries = signal<(Query & { rate?: number })[]>([]);
export const functions = signal<SqlFunction[]>([]);
export const fields = signal(new Map<string, Field[]>());

/** When each source was last described, and how many records it had then. */
const described = new Map<string, { at: number; records: number }>();
let looks: { at: number; queries: Query[] }[] = [];
const tables = { list: [] as Source[], due: 0 };
let looking = Promise.resolve();

export async function watchServer(): Promise<never> {
  for (;;) {
    if (!document.hidden) await lookInTurn();
    await new Promise((done) => setTimeout(done, PERIOD));
  }
}

/** Looks now, after something has been changed. */
export function refresh(): Promise<void> {
  tables.due = 0;
  return lookInTurn();
}

/** Brings a source's fields up to date, if they may have changed. A table is read whole for that, so only once. */
export async function loadFields({ name, key, records, rows }: Source): Promise<void> {
  const [last, now] = [described.get(name), { at: Date.now(), records: rows ?? records }];
  const isKnown = fields.peek().get(name)?.length;
  if (last && (last.records === now.records || (isKnown && (key || now.at - last.at < FIELDS_LIFE)))) return;
  described.set(name, now);
  try {
    const found = await getFields(name);
    fields.value = new Map(fields.peek()).set(name, found);
  } catch {
    described.delete(name);
  }
}

/** One look follows another, so that an old answer never replaces a newer one. */
function lookInTurn(): Promise<void> {
  looking = looking.then(look).catch(disconnect);
  return looking;
}

async function listTables(): Promise<Source[]> {
  const began = performance.now();
  if (began >= tables.due) {
    // A refresh that comes meanwhile must not be forgotten.
    tables.due = Number.POSITIVE_INFINITY;
    tables.list = await ask<Source>("SHOW TABLES");
    tables.due = Math.min(tables.due, began + REST * (performance.now() - began));
  }
  return tables.list;
}

async function look(): Promise<void> {
  const all = [...(await get<Source[]>("v1/streams")), ...(await listTables())];
  const [running, at] = [await get<Query[]>("v1/queries"), performance.now()];
  const isNew = connection.peek().state !== "connected";
  const known = isNew ? await ask<SqlFunction>("SHOW FUNCTIONS") : functions.peek();
  for (const name of described.keys()) {
    if (isNew || !all.some((source) => source.name === name)) described.delete(name);
  }
  // Over several seconds, since rows come a window at a time.
  looks = [...looks.slice(-5), { at, queries: running }];
  const oldest = looks
    .toReversed()
    .flatMap(({ at, queries }) => queries.map(({ id, rows }) => [id, { at, rows }] as const));
  const before = new Map(oldest);
  const rates = new Map(sources.peek().map(({ name, rates }) => [name, rates]));
  batch(() => {
    if (isNew) connection.value = { state: "connected" };
    functions.value = known;
    sources.value = all.map((it) => ({ ...it, rates: [...(rates.get(it.name) ?? []), it.rate].slice(-RATES_KEPT) }));
    queries.value = running.map((query) => {
      const then = before.get(query.id);
      const given = Math.max((query.rows ?? 0) - (then?.rows ?? 0), 0);
      return { ...query, rate: then && at - then.at >= PERIOD ? (given * 1000) / (at - then.at) : undefined };
    });
  });
}

function disconnect(error: unknown): void {
  tables.due = 0;
  const isLocked = error instanceof Refusal && error.status === 401;
  connection.value = isLocked ? { state: "locked" } : { state: "lost", reason: problemOf(error).message };
}
