import { connection, queries, sources } from "../state/server";
import { switchTheme, theme } from "../state/theme";
import { toast } from "../state/toast";
import { type View, view } from "../state/workspace";
import { Explore } from "./Explore";
import { Icon, type IconName } from "./Icon";
import { Action, Badge, Message } from "./parts";
import { Queries } from "./Queries";
import { Recent } from "./Recent";
import { Send } from "./Send";
import { Sources } from "./Sources";
import { Unlock } from "./Unlock";

export function App() {
  const now = connection.value;
  return (
    <div class="app" data-view={view.value}>
      <header class="top">
        <h1>
          <img src="console/icon.svg" alt="" />
          querier
        </h1>
        <nav aria-label="Views">
          <Tab to="streams" icon="stream" label="Streams" />
          <Tab to="explore" icon="terminal" label="Explore" />
          <Tab to="queries" icon="pulse" label="Queries" count={queries.value.length} />
          <Tab to="recent" icon="clock" label="Recent" />
        </nav>
        <span class="link" role="status">
          {now.state === "connected" && <Badge tone="good">connected</Badge>}
          {now.state === "lost" && <Badge tone="bad">offline</Badge>}
        </span>
        <Action
          icon={theme.value === "dark" ? "sun" : "moon"}
          label={theme.value === "dark" ? "Use the light theme" : "Use the dark theme"}
          look="bare"
          onClick={switchTheme}
        />
      </header>
      {now.state === "lost" && (
        <div class="banner" role="alert">
          <Icon name="alert" />
          <span>
            <b>Connection lost:</b> <Message text={now.reason} />. Trying again…
          </span>
        </div>
      )}
      <main>
        <Sources />
        <div class="view">
          {/* It stays, so that a query's result and the editor's undo outlast a look at another view. */}
          <Explore isHidden={view.value !== "explore" && view.value !== "streams"} />
          {view.value === "queries" && <Queries />}
          {view.value === "recent" && <Recent />}
          {view.value === "send" && (
            <div class="page">
              <Send isFirst={sources.value.length === 0} />
            </div>
          )}
        </div>
      </main>
      {now.state === "locked" && <Unlock />}
      <div class="toasts" role="status">
        {toast.value && (
          <p class={toast.value.isError ? "toast bad" : "toast"}>
            <Message text={toast.value.text} />
          </p>
        )}
      </div>
    </div>
  );
}

function Tab({ to, icon, label, count }: { to: View; icon: IconName; label: string; count?: number }) {
  return (
    <a href={`#${to}`} class={`tab-${to}`} aria-current={view.value === to ? "page" : undefined}>
      <Icon name={icon} />
      {label}
      {count ? <span class="count">{count}</span> : null}
    </a>
  );
}
