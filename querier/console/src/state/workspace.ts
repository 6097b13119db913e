// What the user is working on: the view, the editor's text, its run, and the past ones.

import { signal } from "@preact/signals";
import type { Idea } from "../sql/ideas";
import { type Phase, Run } from "./run";
import { connection, refresh } from "./server";
import { stored } from "./stored";

const VIEWS = ["explore", "streams", "queries", "recent", "send"] as const;
const MOST_PAST = 200;

export type View = (typeof VIEWS)[number];

export interface Past {
  sql: string;
  at: number;
  phase?: Phase;
  rows?: number;
}

export const view = signal<View>("explore");
export const draft = stored("sessionStorage", "draft", "");
export const run = signal<Run | undefined>(undefined);
/** Other queries on the field that was last picked. */
export const related = signal<Idea[]>([]);
/** The newest first, and each text once. */
export const past = stored<Past[]>("localStorage", "past", []);

export function start(): void {
  const sql = draft.value;
  if (!sql.trim()) return;
  if (connection.value.state === "connecting") {
    // A result's outline needs the server's functions.
    refresh().then(start);
    return;
  }
  run.value?.abandon();
  const started = new Run(sql);
  const entry = { sql, at: started.began };
  run.value = started;
  past.value = [entry, ...past.value.filter((it) => it.sql !== sql)].slice(0, MOST_PAST);
  started.done.then(() => {
    const outcome = { ...entry, phase: started.phase.value, rows: started.result.count };
    past.value = past.value.map((it) => (it.sql === sql && it.at === entry.at ? outcome : it));
  });
}

/** Puts a text in the editor, and runs nothing. */
export function edit(sql: string): void {
  // The editor would do the same to the line ends, and so change the text under a run.
  draft.value = sql.replaceAll(/\r\n?/g, "\n");
  related.value = [];
  location.hash = "explore";
}

export function tryIdea(idea: Idea, others: Idea[]): void {
  edit(idea.sql);
  related.value = others;
  start();
}

/** The query is in the fragment, which a browser sends to no server. */
export function linkTo(sql: string): string {
  return new URL(`#${new URLSearchParams({ sql })}`, location.href).href;
}

export function followAddress(): void {
  const fragment = location.hash.slice(1);
  const shared = new URLSearchParams(fragment).get("sql");
  view.value = VIEWS.find((name) => name === fragment) ?? "explore";
  if (shared === null) return;
  // A reload must not undo what is typed from here on.
  history.replaceState(null, "", "#explore");
  edit(shared);
}
