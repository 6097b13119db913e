// The editor, and under it the result or a way to get one.

import { useEffect } from "preact/hooks";
import type { Source } from "../api/shapes";
import { Editor, focusEditor } from "../editor/Editor";
import { ideasForSource } from "../sql/ideas";
import { connection, fields, loadFields, sources } from "../state/server";
import { copy } from "../state/toast";
import { draft, linkTo, related, run, start, tryIdea } from "../state/workspace";
import { Answer } from "./Answer";
import { Icon } from "./Icon";
import { Action, Sql } from "./parts";
import { Send } from "./Send";

const RUN_KEYS = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘ Enter" : "Ctrl Enter";

export function Explore({ isHidden }: { isHidden: boolean }) {
  useEffect(() => {
    if (isHidden) return;
    // On a phone, the keyboard would cover the page.
    if (matchMedia("(pointer: fine)").matches) focusEditor();
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [isHidden]);
  const first = sources.value[0];
  const isEmpty = !first && connection.value.state === "connected";
  return (
    <div class="explore" hidden={isHidden}>
      <section class="card composer" aria-label="Query">
        <Editor />
        <Toolbar />
      </section>
      {run.value ? (
        <Answer key={run.value.began} run={run.value} />
      ) : isEmpty ? (
        <Send isFirst />
      ) : (
        first && <Starters source={first} />
      )}
    </div>
  );
}

function Toolbar() {
  const isBlank = !draft.value.trim();
  const ideas = related.value.some(({ sql }) => sql === draft.value) ? related.value : [];
  return (
    <div class="toolbar">
      <Action icon="play" label="Run" keys={RUN_KEYS} look="primary" disabled={isBlank} onClick={start} />
      <Action icon="stop" label="Stop" keys="Esc" disabled={!run.value?.isActive} onClick={() => run.value?.stop()} />
      <div class="ideas">
        {ideas.map((idea) => (
          <button
            type="button"
            key={idea.sql}
            class="chip"
            title={idea.title}
            aria-pressed={idea.sql === draft.value}
            onClick={() => tryIdea(idea, ideas)}
          >
            <Icon name={idea.picture} />
            {idea.label}
          </button>
        ))}
      </div>
      <Action
        icon="link"
        label="Share"
        look="quiet"
        disabled={isBlank}
        onClick={() => copy(linkTo(draft.value), "Link")}
      />
    </div>
  );
}

function Starters({ source }: { source: Source }) {
  useEffect(() => {
    loadFields(source);
  }, [source]);
  const ideas = ideasForSource(source, fields.value.get(source.name) ?? []);
  return (
    <section class="starters">
      <h2>
        Ask <code>{source.name}</code> something
      </h2>
      <p>Start with one of these, or pick any field of a stream.</p>
      <div>
        {ideas.map((idea) => (
          <button type="button" key={idea.title} class="card" onClick={() => tryIdea(idea, ideas)}>
            <Icon name={idea.picture} />
            <b>{idea.title}</b>
            <Sql text={idea.sql} />
          </button>
        ))}
      </div>
    </section>
  );
}

function onKey(event: KeyboardEvent): void {
  const isTaken =
    event.defaultPrevented || event.target instanceof HTMLInputElement || document.querySelector("dialog");
  if (isTaken || event.repeat) return;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    start();
  } else if (event.key === "Escape") {
    run.value?.stop();
  }
}
