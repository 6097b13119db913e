// A real `querier serve`.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { expect } from "@playwright/test";

export const ROOT = resolve(import.meta.dirname, "../../..");
const PROGRAM = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "debug/querier");

export class Server {
  url = "";
  private readonly folder = mkdtempSync(join(tmpdir(), "querier-console-"));
  private process?: ChildProcess;

  /** The second time it has the same address and data. */
  async start(flags: string[] = [], token?: string): Promise<void> {
    // No connection starts from this address, so none can take the port during a restart.
    const address = this.url ? new URL(this.url).host : `127.0.77.${1 + (process.pid % 250)}:0`;
    const env = token ? { QUERIER_TOKEN: token } : {};
    const options = { cwd: this.folder, env };
    const child = spawn(PROGRAM, ["serve", "--listen", address, "--accept-timeout", "60s", ...flags], options);
    this.process = child;
    this.url = await new Promise((found, failed) => {
      const log: string[] = [];
      child.on("error", failed).on("close", () => failed(new Error(`it did not start: ${log.join("\n")}`)));
      createInterface(child.stderr).on("line", (line) => {
        log.push(line);
        const url = /listening on (\S+)/.exec(line)?.[1];
        if (url) found(url);
      });
    });
  }

  async stop(signal: "SIGKILL" | "SIGTERM"): Promise<void> {
    if (this.process?.kill(signal)) await once(this.process, "exit");
    this.process = undefined;
  }

  async remove(): Promise<void> {
    await this.stop("SIGKILL");
    rmSync(this.folder, { recursive: true });
  }

  /** With no records it only creates the stream. */
  async post(stream: string, records: (string | object)[] = []): Promise<void> {
    const lines = records.map((record) => (typeof record === "string" ? record : JSON.stringify(record)));
    const receipt = await this.send(`/v1/streams/${stream}/records`, lines.join("\n"));
    expect(JSON.parse(receipt)).toMatchObject({ accepted: records.length, rejected: 0 });
  }

  /** Runs statements that end by themselves. */
  async execute(sql: string): Promise<void> {
    expect(await this.send("/v1/queries", sql)).toContain('"signal":"COMPLETE"');
  }

  async queries(): Promise<{ state: string; sql: string }[]> {
    return JSON.parse(await this.send("/v1/queries"));
  }

  private async send(path: string, body?: string): Promise<string> {
    const method = body === undefined ? "GET" : "POST";
    return (await fetch(this.url + path, { method, body, headers: { connection: "close" } })).text();
  }
}
