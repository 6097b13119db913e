// What the text of a query says about its result, since a clip does not tell a group's key from an aggregate.

import type { Source, SqlFunction } from "../api/shapes";
import { callsIn, type Select, selectOf, spelling, split, type Term, termsOf, upper } from "./select";
import { type Token, unquoted } from "./tokens";

/** A `count` is 0 where its group is absent; any other `measure` is then unknown. */
export type Role = "key" | "count" | "measure";

export interface Outline {
  sources: Source[];
  /** Whether its rows sum something up, and are not single records. */
  isSummary: boolean;
  /** The role of each column, if it aggregates and its keys tell its groups apart. */
  roles?: Role[];
  /** The key of the table that it reads, if it gives all columns as they are. */
  tableKey?: string[];
  generator?: string;
  windows?: "clock" | "cumulative" | "event";
  emitsChanges: boolean;
  isOrdered: boolean;
  /** Whether it may leave out a group that had records. */
  isCut: boolean;
  /** Whether it gives nothing until it is stopped. */
  answersAtEnd: boolean;
  /** Whether it only watches what comes from now on, so that to submit it again repeats nothing. */
  isWatch: boolean;
}

const GENERATORS = ["TOP", "FREQ", "CUMFREQ", "QUANTILE"];

export function outlineOf(sql: string, functions: SqlFunction[], known: Source[]): Outline {
  const select = selectOf(sql);
  const { tokens, clauses, items, keywords } = select;
  const aggregates = functions.filter(({ kind }) => kind === "aggregate");
  const names = [
    ...GENERATORS,
    ...aggregates.flatMap(({ name, aliases }) => [name, ...aliases.split(", ").filter(Boolean)]),
  ];
  const hasAggregate = (tokens: Token[]) => callsIn(tokens).some((name) => names.includes(name));

  const sources = clauses.size > 0 ? sourcesOf(tokens, known) : [];
  const table = sources.every(({ key }) => key) ? sources[0] : undefined;
  const isWhole = spelling(clauses.get("SELECT") ?? []) === "*" && clauses.get("FROM")?.length === 1;

  const windows = windowsOf(select);
  const emitsChanges = upper(clauses.get("EMIT")?.[0]?.[0]) === "CHANGES";
  const isGrouped = hasAggregate(items.flat(2));
  const roles = isGrouped ? rolesOf(select, hasAggregate, windows === "event" && emitsChanges) : undefined;
  const generator = callsIn(items.flat(2)).find((name) => GENERATORS.includes(name));

  const isTimed = keywords.has("FOR") || keywords.has("UNTIL") || callsIn(tokens).includes("STREAM");
  const isEndless = clauses.size > 0 && !isTimed && (!table || emitsChanges);
  const answersEarly = emitsChanges || keywords.has("WINDOW") || keywords.has("WINDOWING");
  const endsAtLimit = keywords.has("LIMIT") && !clauses.has("WINDOWING");
  return {
    sources,
    isSummary: isGrouped ? roles !== undefined : hasAggregate(tokens) || table !== undefined,
    roles,
    tableKey: isWhole && !table?.windowed && table?.key?.every((name) => name !== null) ? table.key : undefined,
    generator,
    windows,
    emitsChanges,
    isOrdered: clauses.has("ORDER"),
    isCut: generator === "TOP" || clauses.has("HAVING") || clauses.has("LIMIT"),
    answersAtEnd: isEndless && !answersEarly && (isGrouped || clauses.has("ORDER")),
    isWatch: isEndless && select.isAlone && !keywords.has("SINCE") && !endsAtLimit,
  };
}

/** The streams and tables that it names. With none, the server takes the only one that there is. */
export function sourcesOf(words: Token[], known: Source[]): Source[] {
  const named = words.filter((_, at) => ["FROM", "JOIN"].includes(upper(words[at - 1]))).map(unquoted);
  const sources = known.filter(({ name }) => named.includes(name));
  return known.length === 1 && named.every((name) => name.toUpperCase() === "STREAM") ? known : sources;
}

function windowsOf({ clauses, keywords }: Select): Outline["windows"] {
  const windowing = clauses.get("WINDOWING")?.flat().map(upper);
  if (windowing) return windowing.includes("ALL") ? "cumulative" : "clock";
  return keywords.has("WINDOW") ? "event" : undefined;
}

function rolesOf({ tokens, items, groups }: Select, hasAggregate: (tokens: Token[]) => boolean, needsBounds: boolean) {
  const isBound = (item: Term[]) => /^WINDOW(START|END)$/.test(upper(item[0]?.[0]));
  // A change has no window but that in its own columns, and a session's bounds move.
  if (needsBounds && (!items.some(isBound) || tokens.map(upper).includes("SESSION"))) return undefined;
  if (!groups.every((group) => items.some((item, at) => isItem(group, item, at + 1)))) return undefined;
  return items.flatMap((item, at): Role[] => {
    if (hasAggregate(item.flat())) return rolesOfAggregate(item);
    return [isBound(item) || groups.some((group) => isItem(group, item, at + 1)) ? "key" : "measure"];
  });
}

function rolesOfAggregate(item: Term[]): Role[] {
  const call = item[0] ?? [];
  const name = upper(call[0]);
  if (name === "TOP") {
    const keys = split(termsOf(call.slice(call.findIndex(({ text }) => text === "(") + 1, -1)), ",");
    return [...keys.filter((key) => key.length > 1 || key[0]?.[0]?.kind !== "number").map((): Role => "key"), "count"];
  }
  if (name === "FREQ" || name === "CUMFREQ") return ["key", "measure", "count"];
  if (name === "QUANTILE") return ["key", "measure"];
  return [name === "COUNT" && !item.some(([first]) => first?.kind === "symbol") ? "count" : "measure"];
}

/** Whether an entry of `GROUP BY` is this item: by its number, its alias or its text. */
function isItem(group: Term[], item: Term[], place: number): boolean {
  const unaliased = upper(item.at(-2)?.[0]) === "AS" ? item.slice(0, -2) : item;
  const alias = item[item.length - 2]?.[0]?.kind === "symbol" ? [] : item.slice(-1);
  const text = spelling(group);
  return text.toUpperCase() === "ALL" || [String(place), spelling(unaliased), spelling(alias)].includes(text);
}
