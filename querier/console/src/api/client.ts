// The calls of the HTTP API. Paths are relative, so a proxy may put the server under any prefix.

import { stored } from "../state/stored";
import { elementsOf, membersOf } from "./json";
import type { Clip, Field, Problem } from "./shapes";

const TIMEOUT = 10_000;
/** Even a quiet answer sends something every 15 s. */
const LONGEST_SILENCE = 45_000;

export const token = stored("sessionStorage", "token", "");

/** The server answered, and said no. Any other error of a call means that it did not answer. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly problem: Problem,
  ) {
    super(problem.message);
  }
}

export function problemOf(error: unknown): Problem {
  return error instanceof Refusal ? error.problem : { message: "the server does not answer" };
}

export async function get<T>(path: string): Promise<T> {
  return (await request(path)).json();
}

export async function getFields(name: string): Promise<Field[]> {
  const response = await request(`v1/streams/${encodeURIComponent(name)}/fields`);
  const rows = elementsOf(await response.text());
  return rows.map((row) => ({ ...JSON.parse(row), examples: elementsOf(membersOf(row).get("examples")) }));
}

export async function post(stream: string, lines: string): Promise<void> {
  await (await request(`v1/streams/${encodeURIComponent(stream)}/records`, { method: "POST", body: lines })).text();
}

export async function kill(id: string): Promise<void> {
  await request(`v1/queries/${encodeURIComponent(id)}`, { method: "DELETE" });
}

/** The rows of a statement that ends by itself. */
export async function ask<T>(sql: string): Promise<T[]> {
  const rows: T[] = [];
  for await (const clip of submit(sql, AbortSignal.timeout(TIMEOUT))) {
    if (clip.signal === "FAIL") throw new Refusal(500, { message: clip.meta.errors.join("; ") });
    for (const record of clip.records) rows.push(JSON.parse(record));
  }
  return rows;
}

/** A query's clips, up to its last. It throws if the answer is cut off before that. */
export async function* submit(sql: string, hangUp: AbortSignal): AsyncGenerator<Clip> {
  const silence = new AbortController();
  const patiently = <T>(work: Promise<T>) => {
    const timer = setTimeout(() => silence.abort(), LONGEST_SILENCE);
    return work.finally(() => clearTimeout(timer));
  };
  const signal = AbortSignal.any([hangUp, silence.signal]);
  const response = await patiently(request("v1/queries", { method: "POST", body: JSON.stringify({ sql }), signal }));
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let [unfinished, isOver] = ["", false];
  while (reader) {
    const { value } = await patiently(reader.read());
    if (value === undefined) break;
    const lines = value.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const clip of lines.map(clipOf)) {
      isOver = clip.signal !== null && clip.signal !== "ACKNOWLEDGE";
      yield clip;
    }
  }
  if (!isOver) throw new Error("the answer was cut off");
}

function clipOf(line: string): Clip {
  const members = membersOf(line.trim());
  const parsed = (name: string) => JSON.parse(members.get(name) ?? "null");
  const records = elementsOf(members.get("records"));
  return { id: parsed("id"), signal: parsed("signal"), records, meta: parsed("meta") };
}

async function request(path: string, options: RequestInit = {}): Promise<Response> {
  const headers: HeadersInit = token.peek() ? { authorization: `Bearer ${token.peek()}` } : {};
  const response = await fetch(path, { headers, cache: "no-store", signal: AbortSignal.timeout(TIMEOUT), ...options });
  if (response.ok) return response;
  // A proxy's refusal has a shape of its own.
  const body = await response.json().catch(() => undefined);
  const problem = body?.error?.message ? body.error : { message: `the server answered with ${response.status}` };
  throw new Refusal(response.status, problem);
}
