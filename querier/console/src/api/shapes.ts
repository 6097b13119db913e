// What the HTTP API answers with. /openapi.json describes the same.

import type { Json } from "./json";

/** A stream, or a table if it has a `key`. */
export interface Source {
  name: string;
  durable: boolean;
  records: number;
  bad_records: number;
  rate: number;
  lag_ms: number;
  history?: { retention: string | null; records: number; error: string | null };
  key?: (string | null)[];
  windowed?: boolean;
  rows?: number;
  /** Its last rates, which the console gathers. */
  rates?: number[];
}

export interface Field {
  /** As a query spells it, but for the `[]` of a list's elements. */
  path: string;
  /** The most frequent first. */
  types: string[];
  percent: number;
  examples: Json[];
}

export interface Query {
  id: string;
  kind: string;
  state: string;
  sources: string[];
  sink: string | null;
  started: string;
  memory: number;
  rows: number | null;
  lag_ms: number | null;
  restarts: number;
  partial: boolean;
  error: string | null;
  sql: string;
}

export interface SqlFunction {
  name: string;
  arguments: string;
  kind: "aggregate" | "scalar";
  /** Parted by commas. */
  aliases: string;
  help: string;
}

export interface Window {
  number: number;
  start: string;
  end: string;
}

export interface Bound {
  of: string;
  relative_error?: number;
  count_error?: number;
}

export interface Clip {
  id: string;
  signal: "ACKNOWLEDGE" | "COMPLETE" | "FAIL" | "KILL" | null;
  records: Json[];
  meta: {
    window: Window | null;
    estimated: boolean;
    partial: boolean;
    notices: string[];
    errors: string[];
    bounds?: Bound[];
  };
}

export interface Problem {
  message: string;
  line?: number;
  column?: number;
  help?: string | null;
}
