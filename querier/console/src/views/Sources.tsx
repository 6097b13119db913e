// The streams and tables, with their fields.

import { useEffect, useState } from "preact/hooks";
import { textOf } from "../api/json";
import type { Field, Source } from "../api/shapes";
import { compact, counted, duration } from "../format";
import { type FieldKind, fieldKind, type Idea, ideasForField, ideasForSource } from "../sql/ideas";
import { isSampling, SAMPLE_STREAM, stopSample } from "../state/sample";
import { connection, fields, loadFields, sources } from "../state/server";
import { tryIdea } from "../state/workspace";
import { Icon } from "./Icon";
import { Action } from "./parts";

const MOST_FIELDS = 200;
const MARKS: Record<FieldKind, string> = {
  number: "123",
  text: "abc",
  time: "t",
  boolean: "y/n",
  list: "[ ]",
  map: "{ }",
  null: "–",
};

export function Sources() {
  const [search, setSearch] = useState("");
  const all = sources.value;
  const list = (chosen: Source[]) =>
    chosen.map((source) => (
      <Entry key={source.name} source={source} search={search.toLowerCase()} startsOpen={source === all[0]} />
    ));
  const tables = all.filter(({ key }) => key);
  return (
    <section class="sources" aria-label="Streams and tables">
      <header>
        <h2>Streams</h2>
        <a class="button quiet" href="#send">
          <Icon name="plus" />
          Send data
        </a>
      </header>
      {all.length > 0 && (
        <input
          type="search"
          aria-label="Find a field"
          placeholder="Find a field"
          onInput={(event) => setSearch(event.currentTarget.value)}
        />
      )}
      {all.length === 0 && connection.value.state === "connected" && (
        <p class="aside">None yet. One appears here with its first record.</p>
      )}
      {list(all.filter(({ key }) => !key))}
      {tables.length > 0 && (
        <header>
          <h2>Tables</h2>
        </header>
      )}
      {list(tables)}
    </section>
  );
}

function Entry({ source, search, startsOpen }: { source: Source; search: string; startsOpen: boolean }) {
  const [isOpen, setOpen] = useState(startsOpen);
  useEffect(() => {
    if (isOpen) loadFields(source);
  }, [isOpen, source]);
  const facts = [
    source.key ? "" : counted(source.records, "record"),
    source.key
      ? `key: ${source.key.map((name) => name ?? "…").join(", ") || "none"}`
      : source.durable
        ? "durable"
        : "in memory",
    source.history?.error ?? (source.history ? `keeps ${source.history.retention}` : ""),
    source.bad_records > 0 ? `${compact(source.bad_records)} bad` : "",
    source.lag_ms >= 1000 ? `${duration(source.lag_ms)} behind` : "",
  ];
  return (
    <details class="source" open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name="chevron" />
        <b title={source.name}>{source.name}</b>
        {!source.key && <Sparkline values={source.rates ?? []} />}
        <span class="rate">{source.key ? counted(source.rows ?? 0, "row") : `${compact(source.rate)}/s`}</span>
        <small>{facts.filter(Boolean).join(" · ")}</small>
      </summary>
      {isOpen && <Fields source={source} search={search} />}
    </details>
  );
}

function Fields({ source, search }: { source: Source; search: string }) {
  const all = fields.value.get(source.name);
  if (!all) return null;
  const found = all.filter(({ path }) => path.toLowerCase().includes(search));
  const general = ideasForSource(source, all);
  const pick = (ideas: Idea[], idea = ideas[0]) => idea && tryIdea(idea, ideas);
  return (
    <>
      <div class="actions">
        <Action
          icon="table"
          label={source.key ? "Show rows" : "Watch records"}
          look="quiet"
          onClick={() => pick(general, general.at(-1))}
        />
        {source.name === SAMPLE_STREAM && isSampling.value && (
          <Action icon="stop" label="End the sample" look="quiet" onClick={stopSample} />
        )}
      </div>
      <ul>
        {found.slice(0, MOST_FIELDS).map((field) => (
          <li key={field.path}>
            <FieldButton field={field} onClick={() => pick(ideasForField(source, field))} />
          </li>
        ))}
      </ul>
      {found.length === 0 && (
        <p class="aside">{all.length > 0 ? "No field has such a name." : "No record has been seen yet."}</p>
      )}
      {found.length > MOST_FIELDS && (
        <p class="aside">Search to find the other {counted(found.length - MOST_FIELDS, "field")}.</p>
      )}
    </>
  );
}

function FieldButton({ field, onClick }: { field: Field; onClick: () => void }) {
  const kind = fieldKind(field);
  const examples = field.examples.map(textOf).join(", ");
  const about = `${field.path}\n${field.types.join(" or ")}, in ${field.percent}% of the records\n${examples}`;
  return (
    <button type="button" class="field" title={about.trim()} onClick={onClick}>
      <span class="path">
        <bdi dir="ltr">{field.path}</bdi>
      </span>
      <span class="examples">{examples}</span>
      <span class={`mark ${kind}`} role="img" aria-label={field.types.join(" or ")}>
        {kind === "time" ? <Icon name="clock" /> : MARKS[kind]}
      </span>
    </button>
  );
}

function Sparkline({ values }: { values: number[] }) {
  const [most, step] = [Math.max(...values, 1), 60 / Math.max(values.length - 1, 1)];
  const points = values.map((value, place) => `${place * step},${17 - (16 * value) / most}`);
  return (
    <svg class="sparkline" viewBox="0 0 60 18" aria-hidden="true">
      <polyline points={points.join(" ")} />
    </svg>
  );
}
