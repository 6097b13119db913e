// What runs on the server, whoever started it.

import { useState } from "preact/hooks";
import { ask, kill } from "../api/client";
import type { Query } from "../api/shapes";
import { bytes, compact, duration } from "../format";
import { persistentExample } from "../sql/ideas";
import { literal } from "../sql/tokens";
import { queries, refresh, sources } from "../state/server";
import { sayFailure } from "../state/toast";
import { edit, run } from "../state/workspace";
import { Action, Badge, Dialog, Message, Note, Sql, type Tone } from "./parts";

const PAGE = 50;
const TONES: Record<string, Tone> = { running: "good", "catching up": "warn", paused: "warn", restarting: "bad" };

export function Queries() {
  const [doomed, doom] = useState<Query>();
  return (
    <div class="page">
      <Group kind="persistent" title="Persistent queries" onEnd={doom}>
        <p>None. A persistent query keeps a table or a stream up to date, also through a restart.</p>
        <Action icon="edit" label="Write one" onClick={() => edit(persistentExample(sources.value[0]))} />
      </Group>
      <Group kind="transient" title="Transient queries" onEnd={end}>
        <p>None. A transient query runs for as long as someone reads its rows.</p>
      </Group>
      {doomed && (
        <Dialog title="End this query for good?" onClose={() => doom(undefined)}>
          <p>
            <code>{doomed.id}</code> cannot be resumed after that. The rows that it has written to{" "}
            <code>{doomed.sink}</code> stay.
          </p>
          <footer>
            <Action icon="close" label="Keep it" onClick={() => doom(undefined)} />
            <Action
              icon="stop"
              label="End it"
              look="danger"
              onClick={() => {
                doom(undefined);
                end(doomed);
              }}
            />
          </footer>
        </Dialog>
      )}
    </div>
  );
}

interface GroupProps {
  kind: string;
  title: string;
  onEnd: (query: Query) => void;
  /** What stands there if it has no query. */
  children: preact.ComponentChildren;
}

function Group({ kind, title, onEnd, children }: GroupProps) {
  const [most, setMost] = useState(PAGE);
  const all = queries.value.filter((query) => query.kind === kind);
  return (
    <section aria-label={title}>
      <header>
        <h2>{title}</h2>
      </header>
      {all.length === 0 && <div class="vacancy">{children}</div>}
      {all.slice(0, most).map((query) => (
        <Card key={query.id} query={query} rate={query.rate} onEnd={() => onEnd(query)} />
      ))}
      {all.length > most && (
        <Action icon="down" label={`${all.length - most} more`} onClick={() => setMost(most + PAGE)} />
      )}
    </section>
  );
}

function Card({ query, rate, onEnd }: { query: Query; rate?: number; onEnd: () => void }) {
  const { id, kind, state, sink, rows, error } = query;
  const read = sources.value.filter(({ name }) => query.sources.includes(name));
  const isReading = state === "running" || state === "catching up";
  // A transient query shares the read of its streams, and so their lag.
  const lag = query.lag_ms ?? Math.max(0, ...read.map(({ lag_ms }) => lag_ms));
  const figures = {
    "Records in": state === "running" ? `${compact(read.reduce((sum, { rate }) => sum + rate, 0))}/s` : "–",
    "Rows out": isReading && rate !== undefined ? `${compact(Number(rate.toFixed(1)))}/s` : "–",
    "Rows in all": rows === null ? "–" : compact(rows),
    Lag: isReading ? duration(lag) : "–",
    Memory: bytes(query.memory),
    Age: duration(Date.now() - Date.parse(query.started)),
  };
  const control = (verb: string) => act(ask(`${verb} ${literal(id)}`));
  return (
    <article class="card query" aria-label={id}>
      <header>
        <Badge tone={TONES[state] ?? "plain"}>{state}</Badge>
        <h3>
          {query.sources.join(", ")}
          {sink && ` → ${sink}`}
        </h3>
        {query.partial && <Badge tone="warn">partial</Badge>}
        {query.restarts > 0 && <Badge tone="warn">restarts: {query.restarts}</Badge>}
        <span class="id">{id === run.value?.id ? "started in this tab" : id}</span>
        <div class="tools">
          <Action icon="edit" label="Open in the editor" look="bare" onClick={() => edit(query.sql)} />
          {state === "paused" && <Action icon="play" label="Resume" onClick={() => control("RESUME")} />}
          {kind === "persistent" && state !== "paused" && state !== "complete" && (
            <Action icon="pause" label="Pause" onClick={() => control("PAUSE")} />
          )}
          <Action icon="stop" label="End" onClick={onEnd} />
        </div>
      </header>
      <Sql text={query.sql} />
      {error && (
        <Note tone="bad">
          <Message text={error} />
        </Note>
      )}
      <dl>
        {Object.entries(figures).map(([name, figure]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{figure}</dd>
          </div>
        ))}
      </dl>
    </article>
  );
}

function end({ id }: Query): void {
  if (id === run.value?.id) run.value.stop();
  else act(kill(id));
}

function act(request: Promise<unknown>): void {
  request.catch(sayFailure).then(refresh);
}
