// Rows as the text of a file.

import { childrenOf, type Json, kindOf, membersOf, textOf } from "../api/json";
import type { Row } from "./result";

export function jsonFile(rows: Row[]): string {
  return `[\n${rows.map(withWindow).join(",\n")}\n]\n`;
}

export function csvFile(rows: Row[]): string {
  const records = rows.map(withWindow);
  const found = new Set<string>();
  for (const record of records) for (const [name] of childrenOf(record)) found.add(name);
  const names = [...found];
  const lines = records.map((record) => {
    const members = membersOf(record);
    // A line with nothing on it would be skipped.
    return names.map((name) => cell(members.get(name) ?? "null")).join(",") || '""';
  });
  // The byte order mark tells a spreadsheet that this is UTF-8.
  return `\ufeff${[names.map(textCell).join(","), ...lines].join("\r\n")}\r\n`;
}

/** A file has no clips, so a row must say itself which window it is of. */
function withWindow({ json, window }: Row): Json {
  if (!window) return json;
  const members = membersOf(json);
  const bounds = Object.entries({ WINDOWSTART: window.start, WINDOWEND: window.end });
  const added = bounds.filter(([name]) => !members.has(name)).map(([name, time]) => `"${name}":"${time}"`);
  return `{${[...added, ...(members.size > 0 ? [json.slice(1, -1)] : [])].join(",")}}`;
}

function cell(json: Json): string {
  const kind = kindOf(json);
  return kind === "null" ? "" : kind === "number" ? json : textCell(textOf(json));
}

/** Some spreadsheets drop spaces before they look for a formula, take the wide signs too, or part cells at `;`. */
function textCell(text: string): string {
  const isFormula = /^\s*[=+\-@＝＋－＠]|^[\t\r\n]/.test(text) && !/^-\d+(\.\d+)?$/.test(text);
  const safe = isFormula ? `'${text}` : text;
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}
