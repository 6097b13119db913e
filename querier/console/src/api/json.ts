// Records stay the text that the server sent. `JSON.parse` would round long numbers and reorder numeric keys.

/** One valid JSON value, as text with no space around it. */
export type Json = string;

export type Kind = "map" | "list" | "text" | "null" | "boolean" | "number";

const KINDS: Record<string, Kind> = { "{": "map", "[": "list", '"': "text", n: "null", t: "boolean", f: "boolean" };
const [QUOTE, BACKSLASH, COMMA, COLON] = [34, 92, 44, 58];
const [OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = [91, 93, 123, 125];

export function kindOf(json: Json): Kind {
  return KINDS[json.charAt(0)] ?? "number";
}

export function isNested(json: Json): boolean {
  return json.startsWith("{") || json.startsWith("[");
}

/** A text's characters, and any other value as it is spelt. */
export function textOf(json: Json): string {
  if (!json.startsWith('"')) return json;
  return json.includes("\\") ? JSON.parse(json) : json.slice(1, -1);
}

/** The members of a map, or the elements of a list with their places. */
export function childrenOf(json: Json): [key: string, value: Json][] {
  const children: [string, Json][] = [];
  let [depth, start] = [0, 1];
  let key: string | undefined;
  for (let at = 0; at < json.length; at++) {
    const code = json.charCodeAt(at);
    if (code === QUOTE) {
      at = closingQuote(json, at);
    } else if (code === OPEN_LIST || code === OPEN_MAP) {
      depth++;
    } else if (code === COLON && depth === 1) {
      key = textOf(json.slice(start, at).trim());
      start = at + 1;
    } else if (code === COMMA ? depth === 1 : (code === CLOSE_LIST || code === CLOSE_MAP) && --depth === 0) {
      const value = json.slice(start, at).trim();
      if (value) children.push([key ?? String(children.length), value]);
      start = at + 1;
    }
  }
  return children;
}

export function membersOf(json: Json): Map<string, Json> {
  return new Map(childrenOf(json));
}

export function elementsOf(json: Json | undefined): Json[] {
  return childrenOf(json ?? "[]").map(([, element]) => element);
}

function closingQuote(json: Json, opening: number): number {
  let at = opening + 1;
  while (at < json.length && json.charCodeAt(at) !== QUOTE) at += json.charCodeAt(at) === BACKSLASH ? 2 : 1;
  return at;
}
