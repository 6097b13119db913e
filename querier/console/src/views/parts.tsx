// Small things that several views use.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { tokenize } from "../sql/tokens";
import { Icon, type IconName } from "./Icon";

/** More of a text than this is shown only in the editor. */
const LONGEST_SQL = 2000;

export type Tone = "good" | "warn" | "bad" | "plain";

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Sql({ text }: { text: string }) {
  return (
    <code class="sql">
      {tokenize(text.trim().slice(0, LONGEST_SQL)).map(({ kind, text, from }) => (
        <span key={from} class={`sql-${kind}`}>
          {text}
        </span>
      ))}
      {text.trim().length > LONGEST_SQL && "…"}
    </code>
  );
}

interface ActionProps {
  icon: IconName;
  label: string;
  onClick: () => void;
  /** A `bare` one shows its icon alone. */
  look?: "primary" | "quiet" | "bare" | "danger";
  disabled?: boolean;
  keys?: string;
}

export function Action({ icon, label, look, keys, ...rest }: ActionProps) {
  return (
    <button
      type="button"
      class={`button ${look ?? ""}`}
      aria-label={label}
      title={look === "bare" ? label : undefined}
      {...rest}
    >
      <Icon name={icon} />
      {look !== "bare" && <span>{label}</span>}
      {keys && <kbd>{keys}</kbd>}
    </button>
  );
}

interface SwitchProps<T> {
  label: string;
  options: T[];
  value: T;
  onChange: (value: T) => void;
}

export function Switch<T extends string>({ label, options, value, onChange }: SwitchProps<T>) {
  return (
    <fieldset class="switch" aria-label={label}>
      {options.map((option) => (
        <button type="button" key={option} aria-pressed={option === value} onClick={() => onChange(option)}>
          {option}
        </button>
      ))}
    </fieldset>
  );
}

/** Code in backticks is set as code, as the server's messages mean it. */
export function Message({ text }: { text: string }) {
  return <>{text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? <code key={place}>{part}</code> : part))}</>;
}

export function Note({ tone, children }: { tone: Tone; children: ComponentChildren }) {
  return (
    <div class={`note ${tone}`} role={tone === "bad" ? "alert" : "note"}>
      <Icon name={tone === "plain" ? "info" : "alert"} />
      <div>{children}</div>
    </div>
  );
}

export function Blank({ icon, title, children }: { icon: IconName; title: string; children?: ComponentChildren }) {
  return (
    <div class="blank">
      <Icon name={icon} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** With no `onClose`, it opens again if it is closed. */
export function Dialog({
  title,
  onClose,
  children,
}: {
  title: string;
  onClose?: () => void;
  children: ComponentChildren;
}) {
  const dialog = useRef<HTMLDialogElement>(null);
  const open = () => dialog.current?.showModal();
  useLayoutEffect(open, []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose ?? open}>
      <h2>{title}</h2>
      {children}
    </dialog>
  );
}
