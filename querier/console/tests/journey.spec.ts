// A new user's way, and what the page does when the server goes away.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { Console, test } from "./console";
import { ROOT } from "./server";

test("from an empty server to a live chart, through a mistake, a stop and a crash", async ({ page, ui, server }) => {
  await expect(page.getByRole("heading", { name: "Send your first records" })).toBeVisible();
  await ui.button("Send sample data").click();
  await ui.draws(/records: lines, [2-9]/);
  await expect(page.locator(".rate")).toHaveText(/^[1-9]\d*\/s$/);

  await ui.field("geo.city").click();
  await expect(ui.editor).toContainText("SELECT TOP(10, geo.city)");
  await ui.draws(/bars, 6 bars/);
  await ui.field("ms").click();
  await ui.draws(/median, mean, p95: lines/);
  await ui.button("Distribution").click();
  await ui.draws(/Count: histogram/);

  await ui.run("-- 🛫\nSELECT '🛫', COUNT(*) AS n FROM sampel WHERE ms > 0", "failed");
  await expect(ui.result.getByRole("alert")).toContainText("there is no stream named sampel");
  await expect(page.locator(".cm-lintRange-error")).toHaveText("sampel");
  await ui.button("Write sample").click();
  await expect(page.locator(".cm-lintRange-error")).toHaveCount(0);
  await page.keyboard.press("Control+Enter");
  await expect(ui.result).toContainText("This query answers when you stop it");
  await server.post("sample", [{ ms: 1 }]);
  await page.keyboard.press("Escape");
  await expect(ui.phase).toHaveText("stopped");
  await expect(ui.rows).toHaveText([/🛫[1-9]\d*$/]);
  await expect.poll(() => server.queries()).toEqual([]);

  await ui.run("SELECT status, COUNT(*) AS n FROM sample GROUP BY status WINDOWING TUMBLING(200, TIME)");
  await ui.draws(/200.*: lines/);
  await server.stop("SIGKILL");
  await expect(page.getByRole("alert")).toContainText("Connection lost");
  await expect(ui.phase).toHaveText("reconnecting");
  const before = await ui.chart.getAttribute("aria-label");
  await server.start();
  await expect(page.getByRole("alert")).toHaveCount(0);
  await expect(ui.phase).toHaveText("running");
  await expect(ui.result.getByText("partial", { exact: true })).toBeVisible();
  await expect(ui.chart).not.toHaveAttribute("aria-label", before ?? "");
});

test("after a shutdown a watch goes on, but nothing runs again that would repeat rows", async ({ ui, server }) => {
  await server.execute("CREATE STREAM s; INSERT INTO s (n) VALUES (1)");
  await ui.run("SELECT n FROM s");
  await server.stop("SIGTERM");
  await expect(ui.phase).toHaveText("reconnecting");
  await server.start();
  await expect(ui.phase).toHaveText("running");
  await server.post("s", [{ n: 2 }]);
  await expect(ui.rows.last().getByRole("cell")).toHaveText("2");

  await ui.run("SELECT n FROM s SINCE EARLIEST");
  await ui.shows([["1"], ["2"]]);
  await server.stop("SIGKILL");
  await expect(ui.phase).toHaveText("cut off");
  await expect(ui.result.getByText("partial", { exact: true })).toBeVisible();
  await ui.shows([["1"], ["2"]]);
});

test("a token is asked for, refused, taken and kept", async ({ page, ui, server }) => {
  await server.post("s");
  await server.stop("SIGKILL");
  await server.start([], "hunter2");
  const token = page.getByLabel("Token", { exact: true });
  await token.fill("hunter1");
  await token.press("Enter");
  await expect(page.getByRole("dialog")).toContainText("refused that token");
  await token.fill("hunter2");
  await token.press("Enter");
  await expect(page.getByRole("dialog")).toHaveCount(0);
  await page.reload();
  await ui.run("SHOW FUNCTIONS", "complete");
  await expect(ui.rows.first()).toBeVisible();
});

test("the command that an empty server shows makes a stream appear", async ({ page, ui }) => {
  await ui.button("Copy: Post a record").click();
  const command = await page.evaluate(() => navigator.clipboard.readText());
  execFileSync("sh", ["-c", command], { env: { ...process.env, no_proxy: "*" }, stdio: "ignore" });
  await expect(ui.field("status")).toContainText("200");
});

test("`npm run dev` serves the sources, and passes a query's rows on as they come", async ({ page, server }) => {
  await server.post("s");
  const dev = spawn(process.execPath, ["tools/dev.js"], { env: { PORT: "0", QUERIER_SERVER: server.url } });
  try {
    await page.goto(String(await once(dev.stdout, "data")).trim());
    const ui = new Console(page);
    await ui.run("SELECT n FROM s");
    await server.post("s", [{ n: 7 }]);
    await ui.shows([["7"]]);
  } finally {
    dev.kill();
  }
});

test.describe(() => {
  const command = "cargo run --release --features console -- serve --demo";
  test.use({ flags: command.split(" serve ").slice(1) });

  test("the README's command gives a chart in one click", async ({ ui }) => {
    for (const page of ["README.md", "docs/console.md"])
      expect(readFileSync(`${ROOT}/${page}`, "utf8")).toContain(command);
    await ui.button(/^Most frequent carrier/).click();
    await ui.draws(/records: bars/);
    if (!process.env.UPDATE_DOCS) return;
    await ui.run(
      "SELECT origin, COUNT(*) AS departures, ROUND(AVG(dep_delay), 1) AS delay\nFROM flights GROUP BY origin\nWINDOWING HOPPING(3000, 500, TIME)",
    );
    await ui.button("all").click();
    await ui.draws(/lines, [5-9]\d times/);
    await ui.page.mouse.click(700, 25);
    await ui.page.screenshot({ path: `${ROOT}/docs/console.png` });
  });
});
