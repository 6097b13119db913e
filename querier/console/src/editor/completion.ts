import type { Completion, CompletionContext, CompletionResult } from "@codemirror/autocomplete";
import { sourcesOf } from "../sql/outline";
import { KEYWORDS, spelt, tokenize, wordsOf } from "../sql/tokens";
import { fields, functions, loadFields, sources } from "../state/server";

const WINDOWS: Completion[] = [
  { label: "WINDOWING TUMBLING(1000, TIME)", detail: "each second" },
  { label: "WINDOWING EVERY(1000, TIME, ALL)", detail: "everything so far" },
  { label: "WINDOWING HOPPING(10000, 1000, TIME)", detail: "the last ten seconds" },
  { label: "WINDOW TUMBLING (SIZE 1 MINUTE)", detail: "by event time" },
];
const PHRASES = ["GROUP BY", "ORDER BY", "EMIT CHANGES", "SINCE EARLIEST", "UNTIL NOW"];
/** These look like functions, but `SHOW FUNCTIONS` does not list them. */
const SYNTAX = [
  { name: "TOP", arguments: "k, key, …", help: "The k most frequent keys, with their counts." },
  { name: "FREQ", arguments: "value, LINEAR, points", help: "A histogram." },
  { name: "CUMFREQ", arguments: "value, LINEAR, points", help: "A histogram in which each bin includes those below." },
  { name: "QUANTILE", arguments: "value, LINEAR, points", help: "The values at evenly spaced quantiles." },
  { name: "CAST", arguments: "value AS type", help: "The value as another type." },
  { name: "EXPLODE", arguments: "list", help: "A row for each element." },
];

export async function complete(context: CompletionContext): Promise<CompletionResult | null> {
  const typed = context.matchBefore(/[\p{L}\p{N}_@$.]*/u);
  const before = context.state.sliceDoc(0, typed?.from);
  const isQuoted = ["text", "quoted", "comment"].includes(tokenize(`${before}x`).at(-1)?.kind ?? "");
  const wantsSource = /\b(FROM|JOIN|INTO|DESCRIBE)\s+$/i.test(before);
  const isAlias = /\bAS\s+$/i.test(before);
  if (!typed || isQuoted || isAlias || /^\d/.test(typed.text) || !(typed.text || wantsSource || context.explicit))
    return null;
  const options = wantsSource
    ? sourceOptions()
    : [...(await fieldOptions(context)), ...aliasOptions(before), ...languageOptions()];
  // A source's name or alias may stand before a field.
  const [head = "", ...rest] = typed.text.split(".");
  const isQualified = rest.length > 0 && !options.some(({ label }) => label.startsWith(`${head}.`));
  return { from: typed.from + (isQualified ? head.length + 1 : 0), options, validFor: /^[\p{L}\p{N}_@$]*$/u };
}

function sourceOptions(): Completion[] {
  return sources.peek().map(({ name, key }) => ({ label: spelt(name), detail: key ? "table" : "stream" }));
}

async function fieldOptions({ state }: CompletionContext): Promise<Completion[]> {
  const named = sourcesOf(wordsOf(state.doc.toString()), sources.peek());
  await Promise.all(named.map(loadFields));
  // Before there is a FROM, any field that has been seen may be meant.
  const names = (named.length > 0 ? named : sources.peek()).map(({ name }) => name);
  return names
    .flatMap((name) => fields.peek().get(name) ?? [])
    .map(({ path, types }) => ({
      label: path.replaceAll("[]", "[0]"),
      detail: types.join(", "),
      boost: 50,
    }));
}

function aliasOptions(sql: string): Completion[] {
  const aliases = wordsOf(sql).filter(
    ({ kind }, at, words) => kind === "name" && words[at - 1]?.text.toUpperCase() === "AS",
  );
  return aliases.map(({ text }) => ({ label: text, detail: "alias", boost: 50 }));
}

function languageOptions(): Completion[] {
  const calls = [...functions.peek(), ...SYNTAX].map(({ name, arguments: signature, help }) => {
    return { label: name, apply: `${name}(`, detail: `(${signature})`, info: help.replaceAll("`", "") };
  });
  const words = [...KEYWORDS, ...PHRASES].map((label) => ({ label }));
  return [...calls, ...[...words, ...WINDOWS].map((word) => ({ ...word, boost: 10 }))];
}
