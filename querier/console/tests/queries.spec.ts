// Writing, sharing and managing queries.

import { expect } from "@playwright/test";
import { fieldKind, ideasForField, ideasForSource } from "../src/sql/ideas";
import { test } from "./console";

test("the editor completes streams, fields and functions", async ({ page, ui, server }) => {
  await server.post("orders", [{ customer: { country: "NO" } }]);
  await expect(ui.field("customer.country")).toBeVisible();
  const complete = async (typed: string, choice: string, key: string) => {
    await page.keyboard.type(typed);
    await expect(page.getByRole("option", { selected: true })).toContainText(choice);
    // For a moment after the list opens, keys pass it by.
    await page.clock.runFor(100);
    await page.keyboard.press(key);
  };
  await page.clock.install();
  await ui.editor.click();
  await complete("SELECT uppe", "UPPER", "Tab");
  await complete("customer.c", "customer.country", "Enter");
  await complete(") AS n FROM or", "orders", "Tab");
  await complete(" ORDER BY n", "alias", "Enter");
  await expect(page.locator(".cm-line")).toHaveText(["SELECT UPPER(customer.country) AS n FROM orders ORDER BY n", ""]);
});

test("a link fills the editor and runs nothing, and so does a past query", async ({ page, ui, server }) => {
  const sql = "CREATE STREAM shared; -- 100% & #1 + 'å'";
  await ui.editor.fill(sql);
  await ui.button("Share").click();
  const link = await page.evaluate(() => navigator.clipboard.readText());
  await page.goto("about:blank");
  await page.goto(link);
  await expect(ui.editor).toHaveText(sql);
  await expect(page.getByRole("heading", { name: "Send your first records" })).toBeVisible();
  await ui.run("SHOW STREAMS", "complete");
  await expect(ui.result).toContainText("No rows");

  await ui.run("CREATE STREAM again", "complete");
  await server.execute("DROP STREAM again");
  await ui.run("SHOW TABLES", "complete");
  await page.reload();
  await ui.go("Recent");
  await expect(page.locator(".past .sql")).toHaveText(["SHOW TABLES", "CREATE STREAM again", "SHOW STREAMS"]);
  await ui.button(/^CREATE STREAM again/).click();
  await expect(ui.editor).toHaveText("CREATE STREAM again");
  await expect(ui.result).toHaveCount(0);
});

test("a persistent query is written, paused, resumed and ended", async ({ page, ui, server }) => {
  await server.post("s", [{ n: 1 }]);
  await expect(ui.field("n")).toBeVisible();
  await ui.go("Queries");
  await ui.button("Write one").click();
  await ui.button("Run").click();
  await expect(ui.phase).toHaveText("complete");
  await ui.go("Queries");
  const card = page.getByRole("article");
  await expect(card.getByRole("heading")).toHaveText("s → per_minute");
  await server.post("s", [{ n: 1 }]);
  await expect(card).toContainText("Rows in all1");

  await ui.button("Pause").click();
  await expect(card.locator(".badge")).toHaveText("paused");
  expect(await server.queries()).toMatchObject([{ state: "paused" }]);
  await ui.button("Resume").click();
  await expect(card.locator(".badge")).toHaveText("running");
  await ui.button("End").click();
  await ui.button("Keep it").click();
  expect(await server.queries()).toHaveLength(1);
  await ui.button("End").click();
  await ui.button("End it").click();
  await expect(card).toHaveCount(0);
  expect(await server.queries()).toEqual([]);
});

test("the list has a failing query's error, and ends another client's query", async ({ page, ui, server }) => {
  await server.execute("CREATE STREAM s; SET memory = '2KB'; CREATE TABLE t AS SELECT n, COUNT(*) FROM s GROUP BY n");
  const other = await fetch(`${server.url}/v1/queries`, { method: "POST", body: "SELECT n FROM s" });
  await server.post(
    "s",
    Array.from({ length: 500 }, (_, n) => ({ n })),
  );
  await ui.go("Queries");
  await expect(page.getByRole("region", { name: "Persistent" }).getByRole("alert")).toContainText("memory");
  const transient = page.getByRole("region", { name: "Transient" });
  await expect(transient).toContainText("Rows in all500");
  await transient.getByRole("button", { name: "End" }).click();
  expect(await other.text()).toContain('"signal":"KILL"');
});

test("the server takes every query that a click can write", async ({ server }) => {
  const record = {
    select: 1,
    order: "a",
    "a b[]": true,
    at: "2026-01-01T00:00:00Z",
    none: null,
    items: [{ tags: ["x"], id: 1 }],
    top: [[1.5]],
  };
  await server.execute(`CREATE STREAM "in"; CREATE TABLE "1.t" ("select" INT PRIMARY KEY)`);
  for (const name of ["in", "1.t", "time"]) await server.post(name, [record]);
  const read = async (path: string) => (await fetch(server.url + path)).json();
  const described = await read("/v1/streams/time/fields");
  const fields = described.map((field: { examples: unknown[] }) => ({
    ...field,
    examples: field.examples.map((it) => JSON.stringify(it)),
  }));
  expect(new Set(fields.map(fieldKind)).size).toBe(7);

  const stream = { name: "time", durable: false, records: 1, bad_records: 0, rate: 0, lag_ms: 0 };
  for (const source of [
    stream,
    { ...stream, name: "in", durable: true },
    { ...stream, name: "1.t", key: ["select"] },
  ]) {
    for (const { sql } of [...ideasForSource(source, fields), ...fields.flatMap(ideasForField.bind(null, source))]) {
      const answer = await fetch(`${server.url}/v1/queries`, { method: "POST", body: sql });
      expect(answer.ok || (await answer.text()), sql).toBe(true);
      await answer.body?.cancel();
    }
  }
});
