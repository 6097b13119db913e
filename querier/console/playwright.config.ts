import { execFileSync } from "node:child_process";
import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "tests",
  reporter: "list",
  forbidOnly: true,
  workers: 2,
  // Tests wait on conditions, so these only matter on a machine that stalls.
  timeout: 180_000,
  expect: { timeout: 60_000 },
  use: {
    viewport: { width: 1360, height: 840 },
    permissions: ["clipboard-read", "clipboard-write"],
    launchOptions: {
      executablePath: process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim(),
      args: ["--disable-gpu", "--disable-quic"],
    },
  },
});
