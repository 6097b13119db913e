import { acceptCompletion, autocompletion, closeCompletion, selectedCompletion } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { setDiagnostics } from "@codemirror/lint";
import { EditorState, Prec } from "@codemirror/state";
import { EditorView, keymap, placeholder } from "@codemirror/view";
import { computed, effect } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import { tokenAt } from "../sql/tokens";
import { draft, run } from "../state/workspace";
import { complete } from "./completion";
import { look } from "./look";

/** The last run's mistake, for as long as the editor holds the text that it is in. */
export const mistake = computed(() => {
  const problem = run.value?.problem.value;
  if (!problem?.line || !problem.column || run.value?.sql !== draft.value) return undefined;
  return { ...problem, token: tokenAt(draft.value, problem.line, problem.column) };
});

let view: EditorView | undefined;

export function focusEditor(at?: number): void {
  if (at !== undefined) view?.dispatch({ selection: { anchor: at }, scrollIntoView: true });
  view?.focus();
}

export function Editor() {
  const host = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    // In a shadow root CodeMirror adopts its style sheet. Elsewhere it would need inline styles, which are forbidden.
    const root = host.current?.attachShadow({ mode: "open" });
    const editor = new EditorView({ doc: draft.peek(), extensions, root, parent: root });
    view = editor;
    // It lasts as long as the page.
    effect(() => show(editor));
    run.subscribe(() => closeCompletion(editor));
  }, []);
  return <div class="editor" ref={host} />;
}

/** The page has these, to run and to stop. */
const TAKEN_KEYS = ["Mod-Enter", "Escape"];

const extensions = [
  look,
  history(),
  Prec.highest(keymap.of([{ key: "Enter", run: closeIfTyped }])),
  autocompletion({ override: [complete], icons: false }),
  keymap.of([
    { key: "Tab", run: acceptCompletion },
    ...defaultKeymap.filter(({ key }) => !TAKEN_KEYS.includes(key ?? "")),
    ...historyKeymap,
  ]),
  placeholder("Write SQL here, or pick a field of a stream"),
  EditorState.languageData.of(() => [{ commentTokens: { line: "--" } }]),
  EditorView.domEventHandlers({ beforeinput: typeOver }),
  EditorView.lineWrapping,
  EditorView.contentAttributes.of({ "aria-label": "SQL" }),
  EditorView.updateListener.of(({ docChanged, state }) => {
    if (docChanged) draft.value = state.doc.toString();
  }),
];

/** Enter after a whole word starts a line, and does not choose that word again. */
function closeIfTyped(editor: EditorView): boolean {
  const { state } = editor;
  const [label, word] = [selectedCompletion(state)?.label, state.wordAt(state.selection.main.head)];
  const typed = word && state.sliceDoc(word.from, word.to).toLowerCase();
  if (label?.toLowerCase().split(".").at(-1) === typed) closeCompletion(editor);
  return false;
}

/** Chromium would keep the colour of replaced text in an inline style, and then report that as forbidden. */
function typeOver({ inputType, data }: InputEvent, editor: EditorView): boolean {
  if (inputType !== "insertText" || data === null || editor.state.selection.main.empty) return false;
  editor.dispatch(editor.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
  return true;
}

function show(editor: EditorView): void {
  const { doc } = editor.state;
  if (doc.toString() !== draft.value) {
    editor.dispatch({
      changes: { from: 0, to: doc.length, insert: draft.value },
      selection: { anchor: draft.value.length },
    });
  }
  const marks = (mistake.value ? [mistake.value] : []).map(({ token: { from, text }, message }) => {
    return { from, to: from + text.length, message, severity: "error" as const };
  });
  editor.dispatch(setDiagnostics(editor.state, marks));
}
