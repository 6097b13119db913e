// What a person should know before they trust a result.

import type { Bound, Problem } from "../api/shapes";
import { focusEditor, mistake } from "../editor/Editor";
import { counted } from "../format";
import { isQuiet } from "../sql/ideas";
import { spelt } from "../sql/tokens";
import type { Run } from "../state/run";
import { sources } from "../state/server";
import { draft } from "../state/workspace";
import { MOST_COLUMNS } from "./Grid";
import { Message, Note } from "./parts";

export function Notes({ run }: { run: Run; version: number }) {
  const { bounds, notices, dropped, columns } = run.result;
  const [problem, phase] = [run.problem.value, run.phase.value];
  const isRead = (name: string) => phase === "running" && run.result.outline.sources.some((it) => it.name === name);
  const forgetful = sources.value.filter((source) => isRead(source.name) && !source.durable && isQuiet(source));
  const remarks = [
    ...forgetful.map(
      ({ name }) =>
        `\`${name}\` is getting no records, and has kept none. \`CREATE STREAM ${spelt(name)}\` makes it keep those to come`,
    ),
    ...[...bounds.values()].map(describeBound),
    ...notices,
    ...(columns.size > MOST_COLUMNS
      ? [`the table has the first ${MOST_COLUMNS} of ${counted(columns.size, "column")}; open a row to see all`]
      : []),
    ...(dropped > 0
      ? [`the oldest ${counted(dropped, "row")} no longer fit in this page; \`querier submit\` gives them all`]
      : []),
  ];
  return (
    <div class="notes">
      {problem && phase === "reconnecting" && (
        <Note tone="warn">
          <Message text={problem.message} />. The query goes on as soon as it can.
        </Note>
      )}
      {problem && phase !== "reconnecting" && (
        <Note tone={phase === "stopped" ? "warn" : "bad"}>
          <Fault problem={problem} />
        </Note>
      )}
      {remarks.map((remark) => (
        <Note key={remark} tone="plain">
          <Message text={remark} />
        </Note>
      ))}
    </div>
  );
}

function Fault({ problem: { message, help, line, column } }: { problem: Problem }) {
  const token = mistake.value?.token;
  const meant = /^did you mean `([^`]+)`\?$/.exec(help ?? "")?.[1];
  const correct = () => {
    if (!token || !meant) return;
    const word = message.includes("stream") ? spelt(meant) : meant;
    draft.value = draft.value.slice(0, token.from) + word + draft.value.slice(token.from + token.text.length);
    focusEditor(token.from + word.length);
  };
  return (
    <>
      <b>
        <Message text={message} />
      </b>
      {help && (
        <p>
          <Message text={help} />
        </p>
      )}
      {token && (
        <p class="remedies">
          <button type="button" onClick={() => focusEditor(token.from)}>
            Go to line {line}, column {column}
          </button>
          {meant && (
            <button type="button" onClick={correct}>
              Write {meant}
            </button>
          )}
        </p>
      )}
    </>
  );
}

function describeBound({ of, relative_error: share, count_error: count }: Bound): string {
  const errors = [
    share === undefined ? "" : `${Number((share * 100).toPrecision(2))}%`,
    count === undefined ? "" : counted(count, "record"),
  ];
  return `\`${of}\` is an estimate, within ${errors.filter(Boolean).join(" and ")}`;
}
