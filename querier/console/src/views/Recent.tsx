import { useState } from "preact/hooks";
import { counted, moment } from "../format";
import { copy } from "../state/toast";
import { edit, linkTo, past } from "../state/workspace";
import { TONES } from "./Answer";
import { Action, Badge, Blank, Sql } from "./parts";

export function Recent() {
  const [search, setSearch] = useState("");
  const found = past.value.filter(({ sql }) => sql.toLowerCase().includes(search.toLowerCase()));
  const forget = (sql: string) => {
    past.value = past.value.filter((entry) => entry.sql !== sql);
  };
  return (
    <div class="page">
      <section>
        <header>
          <h2>Past queries</h2>
          <input
            type="search"
            aria-label="Search"
            placeholder="Search"
            onInput={(event) => setSearch(event.currentTarget.value)}
          />
        </header>
        {found.length === 0 ? (
          <Blank icon="clock" title={search ? "No query has that text" : "Nothing has been run yet"}>
            <p>This browser keeps the queries that you run, and none of their rows.</p>
          </Blank>
        ) : (
          <ol class="card past">
            {found.map(({ sql, at, phase, rows }) => (
              <li key={sql}>
                <button type="button" title="Open in the editor" onClick={() => edit(sql)}>
                  <Sql text={sql} />
                  <small>
                    {phase && <Badge tone={TONES[phase]}>{phase}</Badge>}
                    {[moment(at), ...(rows ? [counted(rows, "row")] : [])].join(" · ")}
                  </small>
                </button>
                <Action icon="link" label="Share" look="bare" onClick={() => copy(linkTo(sql), "Link")} />
                <Action icon="close" label="Forget" look="bare" onClick={() => forget(sql)} />
              </li>
            ))}
          </ol>
        )}
      </section>
    </div>
  );
}
