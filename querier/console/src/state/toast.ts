import { signal } from "@preact/signals";
import { problemOf } from "../api/client";

export const toast = signal<{ text: string; isError: boolean } | undefined>(undefined);
let timer: ReturnType<typeof setTimeout> | undefined;

export function say(text: string, isError = false): void {
  toast.value = { text, isError };
  clearTimeout(timer);
  timer = setTimeout(dismiss, isError ? 10_000 : 3000);
}

export function sayFailure(error: unknown): void {
  const { message, help } = problemOf(error);
  say(help ? `${message}: ${help}` : message, true);
}

export async function copy(text: string, what: string): Promise<void> {
  try {
    await navigator.clipboard.writeText(text);
    say(`${what} copied`);
  } catch {
    // A page has no clipboard over plain HTTP, but for on loopback.
    prompt(`${what} to copy:`, text);
  }
}

function dismiss(): void {
  toast.value = undefined;
}
