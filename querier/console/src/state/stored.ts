import { type Signal, signal } from "@preact/signals";

/** A value that the browser keeps. Where it keeps nothing, or has no room, the value lasts as long as the page. */
export function stored<T>(place: "localStorage" | "sessionStorage", name: string, initial: T): Signal<T> {
  const key = `querier.1.${name}`;
  const read = (): T => attempt(() => JSON.parse(window[place].getItem(key) ?? "null")) ?? initial;
  const value = signal(read());
  value.subscribe((now) => attempt(() => window[place].setItem(key, JSON.stringify(now))));
  addEventListener("storage", (event) => {
    if (event.key === key) value.value = read();
  });
  return value;
}

function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
