// By keyboard, on a phone, and in both themes.

import AxeBuilder from "@axe-core/playwright";
import { expect, type Locator, type Page } from "@playwright/test";
import { test } from "./console";

async function tabTo(page: Page, target: Locator): Promise<void> {
  await expect(target).toBeVisible();
  for (let presses = 0; presses < 50 && !(await target.evaluate((it) => it.matches(":focus"))); presses++) {
    await page.keyboard.press("Tab");
  }
  await expect(target).toBeFocused();
}

async function audit(page: Page): Promise<void> {
  // Preloading would fetch the style sheet by script, and a second page is only needed for frames.
  const { violations } = await new AxeBuilder({ page }).setLegacyMode().options({ preload: false }).analyze();
  expect(
    violations.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => [id, html, failureSummary])),
  ).toEqual([]);
  const overflows = (parts: Element[]) => parts.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.tagName);
  expect(await page.locator("html, main > *").evaluateAll(overflows)).toEqual([]);
}

test("the keyboard alone picks a field, unfolds a row, and stops the query", async ({ page, ui, server }) => {
  await server.post("s", [{ geo: { city: "Oslo" } }]);
  await tabTo(page, ui.field("geo"));
  await page.keyboard.press("Enter");
  await expect(ui.phase).toHaveText("running");
  await server.post("s", [{ geo: { city: "Lima" } }, { geo: { city: "Pune" } }]);
  await tabTo(page, page.getByRole("region", { name: /^Rows/ }));
  await page.keyboard.press("Enter");
  await page.keyboard.press("ArrowDown");
  const row = page.getByRole("region", { name: "Row", exact: true });
  await tabTo(page, row.locator("summary"));
  await page.keyboard.press("Enter");
  await expect(row).toContainText("Pune");
  await page.keyboard.press("Escape");
  await expect(row).toHaveCount(0);
  await expect(ui.phase).toHaveText("running");
  await page.keyboard.press("Escape");
  await expect(ui.phase).toHaveText("stopped");
});

test("the theme follows the system, until one is chosen", async ({ page, ui }) => {
  const [body, light, dark] = [page.locator("body"), "rgb(245, 246, 249)", "rgb(13, 15, 20)"];
  await expect(body).toHaveCSS("background-color", light);
  await page.emulateMedia({ colorScheme: "dark" });
  await expect(body).toHaveCSS("background-color", dark);
  await ui.button("Use the light theme").click();
  await page.reload();
  await expect(body).toHaveCSS("background-color", light);
});

for (const [device, options] of Object.entries({
  "a light desktop": { colorScheme: "light" },
  "a dark phone": { colorScheme: "dark", viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true },
} as const)) {
  test.describe(device, () => {
    test.use(options);

    test("every view fits, and passes an audit of its accessibility", async ({ page, ui, server }) => {
      await expect(ui.button("Send sample data")).toBeVisible();
      await audit(page);
      await server.execute("CREATE STREAM s; CREATE TABLE t AS SELECT city, COUNT(*) AS n FROM s GROUP BY city");
      await ui.run("SELECT TOP(3, city) FROM s WINDOWING TUMBLING(1, RECORD)");
      await server.post("s", [{ city: "Oslo", ms: 1 }]);
      await ui.draws(/bars/);
      await audit(page);
      for (const view of ["Queries", "Recent", ...("isMobile" in options ? ["Streams"] : [])]) {
        await ui.go(view);
        await expect(page.getByRole("link", { name: view })).toHaveAttribute("aria-current", "page");
        await audit(page);
      }
      await ui.field("ms").click();
      await expect(ui.editor).toContainText("(ms");
    });
  });
}
