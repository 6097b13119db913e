import { render } from "preact";
import { watchServer } from "./state/server";
import { followAddress } from "./state/workspace";
import { App } from "./views/App";

followAddress();
addEventListener("hashchange", followAddress);
render(<App />, document.body);
watchServer();
