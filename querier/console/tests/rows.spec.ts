// What the page makes of a result.

import { expect } from "@playwright/test";
import { test } from "./console";

const MARKUP = `<img src=x onerror="alert(1)"><script>alert(2)</script>`;

test("markup stays text in every place", async ({ page, ui, server }) => {
  const record = { [MARKUP]: MARKUP, nested: { [MARKUP]: [MARKUP] } };
  const injected = page.locator("img[src=x], body script");
  await server.post("s", [record]);
  await expect(page.locator(".field .examples").first()).toHaveText(MARKUP);
  await page.locator(".field").first().click();
  await expect(ui.phase).toHaveText("running");
  await server.post("s", [record]);
  await ui.draws(/bars, 1 bars/);
  await ui.shows([[MARKUP, "1"]]);
  await expect(ui.result.getByRole("columnheader").nth(1)).toContainText("<script>");

  await ui.run(`SELECT nested, '${MARKUP}' AS a, CAST('<b>' || nested AS INT) AS b FROM s`);
  await server.post("s", [record]);
  await expect(ui.result.getByRole("note").filter({ hasText: "CAST" })).toContainText("<b>");
  await ui.rows.getByRole("cell").first().click();
  await page.getByRole("region", { name: "Row", exact: true }).getByText("[1 item]").click();
  await expect(page.locator(".inspector q")).toHaveText([MARKUP, MARKUP]);
  await expect(injected).toHaveCount(0);
  for (const view of ["Queries", "Recent"]) {
    await ui.go(view);
    await expect(page.locator(".page")).toContainText(MARKUP);
    await expect(injected).toHaveCount(0);
  }
  await ui.go("Explore");
  await ui.run('SELECT * FROM "<img src=x>"', "failed");
  await expect(ui.result.getByRole("alert")).toContainText("<img src=x>");
  await expect(injected).toHaveCount(0);
});

test("the policy lets no text become markup", async ({ page, server }) => {
  await page.goto(server.url);
  const write = page.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<b>bold</b>"));
  await expect(write).rejects.toThrow("TrustedHTML");
});

test("numbers keep their digits, keys their order, and a CSV starts no formula", async ({ page, ui, server }) => {
  const record = `{"id":18446744073709551615,"2":1.50,"1":-7,"=key":"=1+1","__proto__":" @x, \\"å\\"","deep":{"id":9007199254740993}}`;
  await server.post("s");
  await ui.run("SELECT * FROM s");
  await server.post("s", [record]);
  await ui.shows([["18446744073709551615", "1.50", "-7", "=1+1", ' @x, "å"', '{"id":9007199254740993}']]);
  await expect(ui.field("id")).toContainText("18446744073709551615");
  await ui.rows.getByRole("cell").last().click();
  await expect(page.locator(".inspector details")).toContainText("9007199254740993");
  expect(await ui.download("JSON")).toBe(`[\n${record}\n]\n`);
  expect((await ui.download("CSV")).split("\r\n")).toEqual([
    "\ufeffid,2,1,'=key,__proto__,deep",
    `18446744073709551615,1.50,-7,'=1+1,"' @x, ""å""","{""id"":9007199254740993}"`,
    "",
  ]);
});

test("of 100,000 rows only those in sight are drawn, and any can be reached", async ({ page, ui, server }) => {
  await server.post("s");
  await ui.run("SELECT n FROM s LIMIT 100000");
  await server.post(
    "s",
    Array.from({ length: 100_000 }, (_, n) => ({ n: `row ${n + 1}` })),
  );
  await expect(ui.phase).toHaveText("complete");
  await expect(ui.result).toContainText("100,000 rows");
  const scroller = page.getByRole("region", { name: /^Rows/ });
  await scroller.press("End");
  await expect(ui.result.getByText("row 100000")).toBeInViewport();
  await scroller.evaluate((it) => it.scrollTo({ top: it.scrollHeight / 2 }));
  await expect(ui.result.getByText("row 50005")).toBeInViewport();
  expect(await ui.rows.count()).toBeLessThan(60);
  expect((await ui.download("CSV")).split("\r\n")).toHaveLength(100_002);
});

test("an estimate is marked, with its bound", async ({ ui, server }) => {
  await server.post("s");
  await expect(ui.button("Watch records")).toBeVisible();
  await ui.run("SELECT APPROX_COUNT_DISTINCT(n) AS users FROM s WINDOWING TUMBLING(2000, RECORD)");
  await expect(ui.result.getByRole("note")).toContainText("s is getting no records");
  await server.post(
    "s",
    Array.from({ length: 2000 }, (_, n) => ({ n })),
  );
  await expect(ui.result.getByText("estimated", { exact: true })).toBeVisible();
  await expect(ui.result.getByRole("note").last()).toHaveText("APPROX_COUNT_DISTINCT(n) is an estimate, within 2%");
});

test("changes replace the row of their group", async ({ ui, server }) => {
  await server.post("s");
  await ui.run("SELECT status, COUNT(*) AS n FROM s GROUP BY status EMIT CHANGES");
  await server.post("s", [{ status: 200 }, { status: 404 }]);
  await expect(ui.rows).toHaveCount(2);
  await server.post("s", [{ status: 200 }]);
  await ui.shows([
    ["200", "2"],
    ["404", "1"],
  ]);
  await ui.draws(/n: bars, 2 bars/);
  await ui.button("all").click();
  await expect(ui.rows).toHaveCount(3);
});
