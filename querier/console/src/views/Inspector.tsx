// One row, as a tree that unfolds.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { childrenOf, isNested, type Json, kindOf, textOf } from "../api/json";
import { counted } from "../format";
import { copy } from "../state/toast";
import { Icon } from "./Icon";
import { Action } from "./parts";

const PAGE = 200;

export function Inspector({ json, opened, onClose }: { json: Json; opened?: string; onClose: () => void }) {
  const panel = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (event.key !== "Escape" || event.defaultPrevented || !panel.current?.checkVisibility()) return;
      // Or else the same key would go on to stop the query.
      event.preventDefault();
      onClose();
    };
    document.addEventListener("keydown", onKey);
    return () => document.removeEventListener("keydown", onKey);
  }, [onClose]);
  return (
    <section class="inspector" aria-label="Row" ref={panel}>
      <header>
        <h2>Row</h2>
        <Action icon="copy" label="Copy as JSON" look="bare" onClick={() => copy(json, "Row")} />
        <Action icon="close" label="Close" look="bare" onClick={onClose} />
      </header>
      <Branches key={opened} json={json} opened={opened} />
    </section>
  );
}

function Branches({ json, opened }: { json: Json; opened?: string }) {
  const children = useMemo(() => childrenOf(json), [json]);
  const [most, setMost] = useState(PAGE);
  return (
    <ul>
      {children.slice(0, most).map(([name, value]) => (
        <li key={name}>
          {isNested(value) ? (
            <Fold name={name} json={value} startsOpen={name === opened} />
          ) : (
            <div class="leaf">
              <span class="name">{name}</span>
              <span class={kindOf(value)}>{kindOf(value) === "text" ? <q>{textOf(value)}</q> : value}</span>
            </div>
          )}
        </li>
      ))}
      {children.length > most && (
        <li>
          <Action
            icon="down"
            label={`${children.length - most} more`}
            look="quiet"
            onClick={() => setMost(most + PAGE)}
          />
        </li>
      )}
    </ul>
  );
}

function Fold({ name, json, startsOpen }: { name: string; json: Json; startsOpen: boolean }) {
  const [isOpen, setOpen] = useState(startsOpen);
  const size = useMemo(() => childrenOf(json).length, [json]);
  return (
    <details open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name="chevron" />
        <span class="name">{name}</span>
        <span class="null">
          {kindOf(json) === "map" ? `{${counted(size, "field")}}` : `[${counted(size, "item")}]`}
        </span>
      </summary>
      {isOpen && <Branches json={json} />}
    </details>
  );
}
