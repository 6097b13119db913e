// What the text of a query says about its result, since a clip does not tell a group's key from an aggregate.

import type { Source, SqlFunction } from "../api/shapes";
import { type Token, unquoted, wordsOf } from "./tokens";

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

/** A token, with all that follows it in brackets. */
type Term = Token[];

const CLAUSES = "SELECT FROM SINCE UNTIL WHERE GROUP HAVING ORDER WINDOW WINDOWING EMIT LIMIT FOR".split(" ");
const GENERATORS = ["TOP", "FREQ", "CUMFREQ", "QUANTILE"];

export function outlineOf(sql: string, functions: SqlFunction[], known: Source[]): Outline {
  const statements = split(termsOf(wordsOf(sql)), ";");
  const statement = statements.at(-1) ?? [];
  const isSelect = upper(statement[0]?.[0]) === "SELECT";
  const clauses = clausesOf(isSelect ? statement : []);
  const names = functions
    .filter(({ kind }) => kind === "aggregate")
    .flatMap((it) => [it.name, ...it.aliases.split(", ")]);
  const aggregates = (tokens: Token[]) => callsIn(tokens).some((name) => [...names, ...GENERATORS].includes(name));

  const items = split(clauses.get("SELECT") ?? [], ",");
  const groups = split(clauses.get("GROUP")?.slice(1) ?? [], ",");
  const isGrouped = items.some((item) => aggregates(item.flat()));
  const generator = callsIn(items.flat(2)).find((name) => GENERATORS.includes(name));
  const sources = sourcesOf(statement.flat(), known);
  const table = sources.every(({ key }) => key) ? sources[0] : undefined;
  const isWhole = items.length === 1 && spelling(items[0] ?? []) === "*" && clauses.get("FROM")?.length === 1;

  const windowing = clauses.get("WINDOWING")?.flat().map(upper);
  const words = statement
    .flat()
    .filter(({ kind }) => kind === "keyword")
    .map(upper);
  const windows = windowing
    ? windowing.includes("ALL")
      ? "cumulative"
      : "clock"
    : words.includes("WINDOW")
      ? "event"
      : undefined;
  const emitsChanges = upper(clauses.get("EMIT")?.[0]?.[0]) === "CHANGES";
  // A change of a window's row has no label but its own columns, and a session's bounds move.
  const showsWindow = items.some((item) => /^WINDOW(START|END)$/.test(upper(item[0]?.[0])));
  const hidesWindow =
    windows === "event" && emitsChanges && (!showsWindow || statement.flat().map(upper).includes("SESSION"));
  const showsKeys = !hidesWindow && groups.every((group) => items.some((item, at) => isItem(group, item, at + 1)));
  const isTimed = words.includes("FOR") || callsIn(statement.flat()).includes("STREAM");
  const isEndless = isSelect && !isTimed && !words.includes("UNTIL") && (!table || emitsChanges);
  const answersAtEnd =
    isEndless && (isGrouped || clauses.has("ORDER")) && !windows && !words.includes("WINDOWING") && !emitsChanges;
  const hasQuota = words.includes("LIMIT") && !windowing;
  return {
    sources,
    isSummary: isSelect && (isGrouped ? showsKeys : aggregates(statement.flat()) || table !== undefined),
    roles: isGrouped && showsKeys ? items.flatMap((item) => rolesOf(item, aggregates(item.flat()))) : undefined,
    tableKey: isWhole && !table?.windowed && table?.key?.every((name) => name !== null) ? table.key : undefined,
    generator,
    windows,
    emitsChanges,
    isOrdered: clauses.has("ORDER"),
    isCut: generator === "TOP" || clauses.has("HAVING") || clauses.has("LIMIT"),
    answersAtEnd,
    isWatch: isEndless && statements.length === 1 && !words.includes("SINCE") && !hasQuota,
  };
}

/** The streams and tables that it names. With none, the server takes the only one that there is. */
export function sourcesOf(words: Token[], known: Source[]): Source[] {
  const named = words.filter((_, at) => ["FROM", "JOIN"].includes(upper(words[at - 1]))).map(unquoted);
  const sources = known.filter(({ name }) => named.includes(name));
  return known.length === 1 && named.every((name) => name.toUpperCase() === "STREAM") ? known : sources;
}

function rolesOf(item: Term[], isAggregate: boolean): Role[] {
  if (!isAggregate) return ["key"];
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

function termsOf(tokens: Token[]): Term[] {
  const terms: Term[] = [];
  let depth = 0;
  for (const token of tokens) {
    const last = terms.at(-1);
    const opens = token.text === "(" || token.text === "[";
    if (last && (depth > 0 || (opens && !["symbol", "keyword"].includes(last[0]?.kind ?? "")))) last.push(token);
    else terms.push([token]);
    depth += opens ? 1 : token.text === ")" || token.text === "]" ? -1 : 0;
  }
  return terms;
}

function clausesOf(statement: Term[]): Map<string, Term[]> {
  const clauses = new Map<string, Term[]>();
  let clause: Term[] = [];
  statement.forEach((term, at) => {
    const word = term[0]?.kind === "keyword" ? upper(term[0]) : "";
    // A field may be named `order` or `group`.
    const lacksBy = (word === "ORDER" || word === "GROUP") && upper(statement[at + 1]?.[0]) !== "BY";
    if (CLAUSES.includes(word) && !lacksBy) {
      clause = [];
      clauses.set(word, clause);
    } else {
      clause.push(term);
    }
  });
  return clauses;
}

function split(terms: Term[], separator: string): Term[][] {
  const parts: Term[][] = [[]];
  for (const term of terms) {
    if (term[0]?.text === separator) parts.push([]);
    else parts.at(-1)?.push(term);
  }
  return parts.filter((part) => part.length > 0);
}

function callsIn(tokens: Token[]): string[] {
  return tokens.filter((_, at) => tokens[at + 1]?.text === "(").map(upper);
}

function spelling(terms: Term[]): string {
  return terms
    .flat()
    .map((token) => (token.kind === "call" ? upper(token) : unquoted(token)))
    .join(" ");
}

function upper(token: Token | undefined): string {
  return token?.text.toUpperCase() ?? "";
}
