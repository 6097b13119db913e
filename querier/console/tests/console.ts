// The page, as a test uses it. Any script error, breach of the policy or request to another site fails the test.

import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { Server } from "./server";

export class Console {
  readonly editor: Locator;
  readonly result: Locator;
  readonly phase: Locator;
  readonly chart: Locator;
  readonly rows: Locator;

  constructor(readonly page: Page) {
    this.editor = page.getByRole("textbox", { name: "SQL" });
    this.result = page.getByRole("region", { name: "Result" });
    this.phase = this.result.getByRole("status");
    this.chart = page.getByRole("img", { name: /^Chart/ });
    this.rows = this.result.locator("tbody tr");
  }

  button(name: string | RegExp): Locator {
    return this.page.getByRole("button", { name, exact: true });
  }

  field(path: string): Locator {
    return this.page.locator(".field").filter({ has: this.page.getByText(path, { exact: true }) });
  }

  async go(view: string): Promise<void> {
    await this.page.getByRole("link", { name: view }).click();
  }

  /** Starts a query, and waits until the server has taken or refused it. */
  async run(sql: string, phase = "running"): Promise<void> {
    await this.editor.press("Control+a");
    await this.page.keyboard.insertText(sql);
    await expect(this.editor).toHaveText(sql.replaceAll("\n", ""));
    const answered = this.page.waitForResponse((it) => it.request().postData() === JSON.stringify({ sql }));
    await this.editor.press("Control+Enter");
    await answered;
    await expect(this.phase).toHaveText(phase);
  }

  async shows(cells: string[][]): Promise<void> {
    const read = (rows: Element[]) => rows.map((row) => [...row.querySelectorAll("td")].map((it) => it.textContent));
    await expect.poll(() => this.rows.evaluateAll(read)).toEqual(cells);
  }

  /** Waits for a chart with this description, and for its first colour to be on the canvas. */
  async draws(description: RegExp): Promise<void> {
    await expect(this.chart).toHaveAccessibleName(description);
    const hasInk = (canvas: HTMLCanvasElement) => {
      const pixels = canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data;
      return new Uint32Array(pixels?.buffer ?? new ArrayBuffer()).includes(0xfff16663);
    };
    await expect.poll(() => this.chart.evaluate(hasInk)).toBe(true);
  }

  async download(format: "CSV" | "JSON"): Promise<string> {
    const [download] = await Promise.all([this.page.waitForEvent("download"), this.button(format).click()]);
    return readFileSync(await download.path(), "utf8");
  }
}

interface Fixtures {
  flags: string[];
  server: Server;
  ui: Console;
}

export const test = base.extend<Fixtures>({
  flags: [[], { option: true }],
  server: async ({ flags }, use) => {
    const server = new Server();
    await server.start(flags);
    await use(server);
    await server.remove();
  },
  ui: async ({ page, server }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(String(error.stack)));
    page.on("dialog", (dialog) => faults.push(`a dialog: ${dialog.message()}`));
    page.on("request", (request) => request.url().startsWith(server.url) || faults.push(request.url()));
    page.on("console", (line) => /Content.Security.Policy|Trusted/i.test(line.text()) && faults.push(line.text()));
    if (process.env.USE_DIST) {
      await page.route("**/console/*", (route) => route.fulfill({ path: `dist/${basename(route.request().url())}` }));
    }
    await page.goto(server.url);
    await use(new Console(page));
    expect(faults).toEqual([]);
  },
});
