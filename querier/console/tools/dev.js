// Serves the console from its sources, bundled anew for each load of the page, and passes all else to a server.

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { extname } from "node:path";
import { pipeline } from "node:stream";

const server = process.env.QUERIER_SERVER ?? "http://127.0.0.1:7700";
const port = Number(process.env.PORT ?? 7710);
const kinds = new Map([
  [".html", "text/html"],
  [".js", "text/javascript"],
  [".css", "text/css"],
  [".svg", "image/svg+xml"],
]);

const front = createServer((asked, answer) => {
  const { url = "/", method, headers } = asked;
  const file = url === "/" ? "index.html" : /^\/console\/([\w-]+\.\w+)$/.exec(url)?.[1];
  if (url === "/") spawnSync(process.execPath, ["tools/bundle.js"], { stdio: "inherit" });
  if (file && existsSync(`dist/${file}`)) {
    answer.setHeader("content-type", kinds.get(extname(file)) ?? "text/plain").end(readFileSync(`dist/${file}`));
    return;
  }
  const passed = request(server + url, { method, headers, agent: false }, (reply) => {
    pipeline(reply, answer.writeHead(reply.statusCode ?? 502, reply.headers), () => passed.destroy());
  });
  asked.pipe(passed).on("error", () => answer.destroy());
});
front.listen(port, "127.0.0.1", () => {
  const address = /** @type {import("node:net").AddressInfo} */ (front.address());
  console.log(`http://127.0.0.1:${address.port}`);
});
