// A run: how it stands, its chart and its rows.

import { useMemo, useState } from "preact/hooks";
import { counted, duration } from "../format";
import { csvFile, jsonFile } from "../result/files";
import { choicesOf } from "../result/plot";
import type { Phase, Run } from "../state/run";
import { sources } from "../state/server";
import { Figure } from "./Figure";
import { Grid } from "./Grid";
import { Notes } from "./Notes";
import { Action, Badge, Blank, Switch, type Tone } from "./parts";

/** A table with so few columns stands beside its chart. */
const MOST_ABREAST = 4;

export const TONES: Record<Phase, Tone> = {
  starting: "plain",
  running: "good",
  stopping: "plain",
  reconnecting: "warn",
  complete: "plain",
  stopped: "plain",
  failed: "bad",
  "cut off": "bad",
};

export function Answer({ run }: { run: Run }) {
  const { result } = run;
  const [phase, version] = [run.phase.value, run.version.value];
  const [chosen, choose] = useState<"latest" | "all">();
  const [latest, choices] = useMemo(() => [result.latest(), choicesOf(result)], [result, version]);
  // Where a window has one row, its past is what is of interest.
  const hasGroups = result.outline.isSummary && result.outline.windows !== "event" && result.having("key").length > 0;
  const scope = chosen ?? (hasGroups || result.outline.emitsChanges ? "latest" : "all");
  const rows = (scope === "latest" && latest) || result.rows;
  const hasChart = choices.styles.length > 0;
  return (
    <section class="card answer" aria-label="Result">
      <header>
        <span role="status" class={run.isActive ? "pulsing" : undefined}>
          <Badge tone={TONES[phase]}>{phase}</Badge>
        </span>
        {result.isEstimated && <Badge tone="warn">estimated</Badge>}
        {(result.isPartial || (phase === "cut off" && run.id)) && <Badge tone="warn">partial</Badge>}
        <Tally run={run} rows={rows.length} />
        {result.count > 0 && (
          <div class="tools">
            {latest && <Switch label="Rows to show" options={["latest", "all"]} value={scope} onChange={choose} />}
            <Action icon="download" label="CSV" look="quiet" onClick={() => save("csv", csvFile(rows))} />
            <Action icon="download" label="JSON" look="quiet" onClick={() => save("json", jsonFile(rows))} />
          </div>
        )}
      </header>
      <Notes run={run} version={version} />
      {result.count > 0 ? (
        <div class={hasChart && result.columns.size <= MOST_ABREAST ? "panes abreast" : "panes"}>
          {hasChart && <Figure result={result} choices={choices} version={version} />}
          <Grid
            key={rows === result.rows}
            rows={rows}
            columns={[...result.columns.values()]}
            isLog={rows === result.rows}
            // A large answer that comes at once is read from its top.
            isGrowing={phase === "running" && Date.now() - run.began > 1000 && !result.outline.answersAtEnd}
          />
        </div>
      ) : (
        run.id && <NoRows run={run} />
      )}
    </section>
  );
}

function Tally({ run, rows }: { run: Run; rows: number }) {
  const names = run.result.outline.sources.map(({ name }) => name);
  // Reading the sources also has this drawn each second.
  const rate = sources.value.filter(({ name }) => names.includes(name)).reduce((sum, { rate }) => sum + rate, 0);
  const facts = [
    counted(rows, "row"),
    duration((run.ended ?? Date.now()) - run.began),
    run.phase.value === "running" && names.length > 0 ? `${counted(rate, "record")}/s in` : "",
  ];
  return <span class="tally">{run.id && facts.filter(Boolean).join(" · ")}</span>;
}

function NoRows({ run }: { run: Run }) {
  if (!run.isActive) return <Blank icon="table" title="No rows" />;
  return run.result.outline.answersAtEnd ? (
    <Blank icon="clock" title="This query answers when you stop it">
      <p>
        A stream has no end. To see the answer as it grows, add <code>WINDOWING EVERY(1000, TIME, ALL)</code>.
      </p>
    </Blank>
  ) : (
    <Blank icon="stream" title="Waiting for rows">
      <p>A query meets the records that come while it runs.</p>
    </Blank>
  );
}

function save(extension: string, text: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text]));
  link.download = `result.${extension}`;
  link.click();
  URL.revokeObjectURL(link.href);
}
