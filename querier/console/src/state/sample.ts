// Made-up web requests, which this page posts for as long as it is open.

import { signal } from "@preact/signals";
import { post } from "../api/client";
import { refresh } from "./server";

export const SAMPLE_STREAM = "sample";
const PERIOD = 250;

const PATHS = ["/", "/search", "/product", "/cart", "/checkout", "/account", "/help"];
const CITIES = ["Tokyo", "Lagos", "Lima", "Oslo", "Pune", "Austin"];

export const isSampling = signal(false);
let timer: ReturnType<typeof setInterval> | undefined;

export async function startSample(): Promise<void> {
  await post(SAMPLE_STREAM, requests());
  stopSample();
  isSampling.value = true;
  // The page already says when the server is away, and made-up records need no second try.
  timer = setInterval(() => post(SAMPLE_STREAM, requests()).catch(() => {}), PERIOD);
  await refresh();
}

export function stopSample(): void {
  clearInterval(timer);
  isSampling.value = false;
}

function requests(): string {
  const load = 1 + Math.sin(Date.now() / 3000) / 2;
  const skewed = (choices: string[]) => choices[Math.floor(Math.random() ** 2 * choices.length)];
  const request = () => ({
    path: skewed(PATHS),
    status: Math.random() < 0.04 * load ? 503 : Math.random() < 0.08 ? 404 : 200,
    ms: Math.round(20 * load * Math.exp(Math.random() + Math.random() + Math.random())),
    geo: { city: skewed(CITIES) },
    at: new Date(),
  });
  return Array.from({ length: Math.round(25 * load) }, () => JSON.stringify(request())).join("\n");
}
