// Enough of a lexer to colour SQL and to see its outline. The server alone decides what it means.

export interface Token {
  kind: "space" | "comment" | "text" | "quoted" | "number" | "keyword" | "call" | "name" | "symbol";
  text: string;
  from: number;
}

export const KEYWORDS = `ADVANCE AGO ALL AND AS ASC BETWEEN BY CASE CHANGES CREATE DESC DESCRIBE DISTINCT DROP EARLIEST
  ELSE EMIT END EXISTS EXPLAIN FALSE FILTER FINAL FOR FROM FULL FUNCTIONS GRACE GROUP HAVING ILIKE IN INNER INSERT
  INTERVAL INTO IS JOIN LATERAL LEFT LIKE LIMIT LINEAR MANUAL NOT NOW NULL OFFSET ON OR ORDER OUTER PARTITION PAUSE
  PERIOD QUERIES RECORD REGION REPLACE RESUME RIGHT RLIKE ROWHEADERS ROWKEY ROWOFFSET ROWPARTITION ROWTIME SELECT SET
  SHOW SINCE SIZE STREAM STREAMS TABLE TABLES TERMINATE THEN TIME TRUE UNTIL VALUES VIEW WHEN WHERE WINDOW WINDOWEND
  WINDOWING WINDOWSTART WITH WITHIN`.split(/\s+/);

/** Keywords that are more likely to be a field, unless they are in capitals. */
const COMMON_FIELDS = ["END", "MANUAL", "PERIOD", "RECORD", "REGION", "SIZE", "STREAM", "TIME", "VALUES", "VIEW"];

const PATTERNS = {
  space: /\s+/,
  comment: /--[^\r\n]*|\/\*[\s\S]*?(?:\*\/|$)/,
  text: /(?:'[^']*(?:'|$))+/,
  quoted: /(?:"[^"]*(?:"|$))+|(?:`[^`]*(?:`|$))+/,
  number: /\d\w*(?:\.\w*)?/,
  name: /[\p{L}\p{N}_@$]+/u,
  symbol: /[\s\S]/,
};
const KINDS = Object.keys(PATTERNS) as (keyof typeof PATTERNS)[];
const TOKEN = new RegExp(KINDS.map((kind) => `(${PATTERNS[kind].source})`).join("|"), "gu");

/** Every character is in one token. */
export function tokenize(sql: string): Token[] {
  return Array.from(sql.matchAll(TOKEN), (match) => {
    const [text, from] = [match[0], match.index];
    const kind = KINDS[match.indexOf(text, 1) - 1] ?? "symbol";
    if (kind !== "name" || sql[from - 1] === ".") return { kind, text, from };
    if (sql[from + text.length] === "(") return { kind: "call", text, from };
    const upper = text.toUpperCase();
    const isKeyword = KEYWORDS.includes(upper) && (text === upper || !COMMON_FIELDS.includes(upper));
    return { kind: isKeyword ? "keyword" : "name", text, from };
  });
}

/** The tokens that mean something. */
export function wordsOf(sql: string): Token[] {
  return tokenize(sql).filter(({ kind }) => kind !== "space" && kind !== "comment");
}

export function unquoted({ kind, text }: Token): string {
  const quote = text.charAt(0);
  return kind === "quoted" ? text.slice(1, -1).replaceAll(quote + quote, quote) : text;
}

/** A stream's name as a query must write it. */
export function spelt(name: string): string {
  return /^[a-z_]\w*$/i.test(name) && !KEYWORDS.includes(name.toUpperCase()) ? name : `"${name.replaceAll('"', '""')}"`;
}

export function literal(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

/** The token at a line and a column, which the server counts in characters from 1. */
export function tokenAt(sql: string, line: number, column: number): Token {
  const lines = sql.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  const from = start + [...(lines[line - 1] ?? "")].slice(0, column - 1).join("").length;
  const words = wordsOf(sql);
  // What is missing at the end is marked on the last word.
  return (
    words.find((word) => word.from + word.text.length > from) ?? words.at(-1) ?? { kind: "space", text: "", from: 0 }
  );
}
