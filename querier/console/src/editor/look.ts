// The editor is in a shadow root, which the page's variables reach but not its rules.

import { Decoration, EditorView } from "@codemirror/view";
import { tokenize } from "../sql/tokens";

const COLOURED = ["keyword", "call", "text", "number", "comment"];

const colours = EditorView.decorations.compute(["doc"], ({ doc }) => {
  const tokens = tokenize(doc.toString()).filter(({ kind }) => COLOURED.includes(kind));
  return Decoration.set(
    tokens.map(({ kind, from, text }) => Decoration.mark({ class: kind }).range(from, from + text.length)),
  );
});

const theme = EditorView.theme({
  ...Object.fromEntries(COLOURED.map((kind) => [`.${kind}`, { color: `var(--sql-${kind})` }])),
  "&": { maxHeight: "36dvh" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "inherit", lineHeight: "1.6" },
  ".cm-content": { minHeight: "calc(4.8em + 24px)", padding: "12px 0", caretColor: "var(--text)" },
  ".cm-line": { padding: "0 16px" },
  ".cm-placeholder": { color: "var(--muted)" },
  ".cm-lintRange-error": {
    background: "var(--bad-wash)",
    textDecoration: "underline wavy var(--bad)",
    textUnderlineOffset: "4px",
  },
  ".cm-tooltip": {
    background: "var(--card)",
    border: "1px solid var(--line)",
    borderRadius: "8px",
    boxShadow: "var(--lift)",
    fontSize: "12.5px",
  },
  ".cm-diagnostic-error": { border: "none", padding: "6px 10px", fontFamily: "var(--sans)" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul": { fontFamily: "inherit", maxHeight: "240px", padding: "4px" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li": { borderRadius: "5px", padding: "5px 8px" },
  ".cm-tooltip.cm-tooltip-autocomplete > ul > li[aria-selected]": {
    background: "var(--accent-wash)",
    color: "inherit",
  },
  ".cm-tooltip.cm-completionInfo": { fontFamily: "var(--sans)", margin: "0 6px", padding: "8px 10px" },
  ".cm-completionDetail": { color: "var(--muted)", fontStyle: "normal", marginLeft: "1em" },
  ".cm-completionMatchedText": { color: "var(--accent-text)", fontWeight: "600", textDecoration: "none" },
});

export const look = [colours, theme];
