import { useState } from "preact/hooks";
import { token } from "../api/client";
import { connection, refresh } from "../state/server";
import { Dialog, Note } from "./parts";

export function Unlock() {
  const [isRefused, setRefused] = useState(token.peek() !== "");
  const unlock = async (event: SubmitEvent) => {
    event.preventDefault();
    token.value = String(new FormData(event.target as HTMLFormElement).get("token")).trim();
    await refresh();
    setRefused(connection.value.state === "locked");
  };
  return (
    <Dialog title="This server needs a token">
      <form onSubmit={unlock}>
        <p>
          It is the one in the server's <code>--token-file</code> or <code>QUERIER_TOKEN</code>. This tab keeps it until
          you close it.
        </p>
        {/* A header can hold nothing else. */}
        <input type="password" name="token" aria-label="Token" placeholder="Token" required pattern="[ -~]+" />
        {isRefused && <Note tone="bad">The server refused that token.</Note>}
        <footer>
          <button type="submit" class="button primary">
            Connect
          </button>
        </footer>
      </form>
    </Dialog>
  );
}
