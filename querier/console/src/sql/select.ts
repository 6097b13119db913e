// A script's last statement, cut into its clauses if it is a SELECT.

import { type Token, unquoted, wordsOf } from "./tokens";

/** A token, with all that follows it in brackets. */
export type Term = Token[];

export interface Select {
  tokens: Token[];
  /** Its own, by their first word. */
  clauses: Map<string, Term[]>;
  items: Term[][];
  groups: Term[][];
  /** Those of its subqueries too. */
  keywords: Set<string>;
  /** Whether no statement comes before it. */
  isAlone: boolean;
}

const CLAUSES = "SELECT FROM SINCE UNTIL WHERE GROUP HAVING ORDER WINDOW WINDOWING EMIT LIMIT FOR".split(" ");

/** Any other statement gives one with no clauses. */
export function selectOf(sql: string): Select {
  const statements = split(termsOf(wordsOf(sql)), ";");
  const last = statements.at(-1) ?? [];
  const terms = upper(last[0]?.[0]) === "SELECT" ? last : [];
  const [tokens, clauses] = [terms.flat(), clausesOf(terms)];
  return {
    tokens,
    clauses,
    items: split(clauses.get("SELECT") ?? [], ","),
    groups: split(clauses.get("GROUP")?.slice(1) ?? [], ","),
    keywords: new Set(tokens.filter(({ kind }) => kind === "keyword").map(upper)),
    isAlone: statements.length === 1,
  };
}

export function termsOf(tokens: Token[]): Term[] {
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

export function split(terms: Term[], separator: string): Term[][] {
  const parts: Term[][] = [[]];
  for (const term of terms) {
    if (term[0]?.text === separator) parts.push([]);
    else parts.at(-1)?.push(term);
  }
  return parts.filter((part) => part.length > 0);
}

export function callsIn(tokens: Token[]): string[] {
  return tokens.filter((_, at) => tokens[at + 1]?.text === "(").map(upper);
}

export function spelling(terms: Term[]): string {
  return terms
    .flat()
    .map((token) => (token.kind === "call" ? upper(token) : unquoted(token)))
    .join(" ");
}

export function upper(token: Token | undefined): string {
  return token?.text.toUpperCase() ?? "";
}
