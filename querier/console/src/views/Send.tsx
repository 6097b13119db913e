// How to get records into the server.

import { token } from "../api/client";
import { ideasForSource } from "../sql/ideas";
import { isSampling, SAMPLE_STREAM, startSample, stopSample } from "../state/sample";
import { fields, loadFields, sources } from "../state/server";
import { copy, sayFailure } from "../state/toast";
import { tryIdea } from "../state/workspace";
import { Action } from "./parts";

export function Send({ isFirst }: { isFirst: boolean }) {
  const url = `'${new URL("v1/streams/events/records", location.href).href.replaceAll("'", "%27")}'`;
  const curl = token.value ? 'curl -H "Authorization: Bearer $QUERIER_TOKEN"' : "curl";
  return (
    <section class="send">
      <h2>{isFirst ? "Send your first records" : "Send data"}</h2>
      <p>
        A stream needs no schema, and is made by its first record. A query meets the records that come while it runs.
      </p>
      <div class="offer">
        <div>
          <h3>Nothing at hand?</h3>
          <p>This page can make up web requests, and send them for as long as it is open.</p>
        </div>
        {isSampling.value ? (
          <Action icon="stop" label="End the sample" onClick={stopSample} />
        ) : (
          <Action icon="play" label="Send sample data" look="primary" onClick={() => trySample().catch(sayFailure)} />
        )}
      </div>
      <Recipe title="Post a record" command={`${curl} -d '{"path":"/","status":200,"ms":12}' ${url}`} />
      <Recipe title="Post a file of JSON, CSV or logs" command={`${curl} --data-binary @events.jsonl ${url}`} />
      <Recipe title="Follow a file as it grows" command="querier serve --stream app=app.log" />
      <Recipe title="Replay real flights" command="querier serve --demo" />
    </section>
  );
}

function Recipe({ title, command }: { title: string; command: string }) {
  return (
    <div class="recipe">
      <h3>{title}</h3>
      <div>
        <code>{command}</code>
        <Action icon="copy" label={`Copy: ${title}`} look="bare" onClick={() => copy(command, "Command")} />
      </div>
    </div>
  );
}

async function trySample(): Promise<void> {
  await startSample();
  const sample = sources.value.find(({ name }) => name === SAMPLE_STREAM);
  if (!sample) return;
  await loadFields(sample);
  const ideas = ideasForSource(sample, fields.value.get(SAMPLE_STREAM) ?? []);
  if (ideas[0]) tryIdea(ideas[0], ideas);
}
