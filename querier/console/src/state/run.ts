// One submission of the editor's text, from its first clip to its last.

import { signal } from "@preact/signals";
import { kill, problemOf, Refusal, submit } from "../api/client";
import type { Clip, Problem } from "../api/shapes";
import { Result } from "../result/result";
import { outlineOf } from "../sql/outline";
import { functions, refresh, sources } from "./server";

/** However fast rows come, the page changes this often. */
const FRAME = 100;
const RETRY = 1000;
/** A last clip gives the reason for KILL only in words. */
const [SHUTDOWN, TERMINATED] = ["shutting down", "was terminated"];

const ACTIVE = ["starting", "running", "stopping", "reconnecting"] as const;
export type Phase = (typeof ACTIVE)[number] | "complete" | "stopped" | "failed" | "cut off";

export class Run {
  readonly phase = signal<Phase>("starting");
  readonly problem = signal<Problem | undefined>(undefined);
  /** Rises when the result has changed. */
  readonly version = signal(0);
  readonly result: Result;
  readonly began = Date.now();
  ended?: number;
  id?: string;
  /** Resolves after its end. */
  readonly done: Promise<void>;
  private readonly hangUp = new AbortController();
  private frame?: ReturnType<typeof setTimeout>;

  constructor(readonly sql: string) {
    this.result = new Result(outlineOf(sql, functions.peek(), sources.peek()));
    this.done = this.follow();
  }

  get isActive(): boolean {
    return ACTIVE.some((phase) => phase === this.phase.value);
  }

  /** Asks for the result so far. A second call does not wait for that. */
  stop(): void {
    if (this.phase.peek() !== "running" || !this.id) {
      this.abandon();
      return;
    }
    this.phase.value = "stopping";
    kill(this.id).catch((error) => {
      // A query that has just ended by itself still has its last clip on the way.
      if (!(error instanceof Refusal && error.status === 404)) this.abandon();
    });
  }

  abandon(): void {
    this.hangUp.abort();
  }

  private async follow(): Promise<void> {
    let phase = await this.attempt();
    while (phase === "cut off" && this.id && this.result.outline.isWatch && this.phase.peek() !== "stopping") {
      this.phase.value = "reconnecting";
      await new Promise((done) => setTimeout(done, RETRY));
      phase = await this.attempt();
    }
    if (phase === "stopped" && this.hangUp.signal.aborted) this.problem.value = undefined;
    this.ended = Date.now();
    this.phase.value = phase;
    this.version.value++;
    await refresh();
  }

  private async attempt(): Promise<Phase> {
    let last: Clip | undefined;
    try {
      for await (last of submit(this.sql, this.hangUp.signal)) this.take(last);
    } catch (error) {
      if (this.hangUp.signal.aborted) return "stopped";
      this.problem.value = problemOf(error);
      // A server that has restarted may not have the stream until the next records are posted to it.
      return error instanceof Refusal && !this.id ? "failed" : "cut off";
    }
    if (last?.signal === "COMPLETE") return "complete";
    if (last?.signal === "KILL" && this.phase.peek() === "stopping") return "stopped";
    const { errors = [], notices = [] } = last?.meta ?? {};
    const isShutdown = last?.signal === "KILL" && [...errors, ...notices].some((text) => text.includes(SHUTDOWN));
    const message = isShutdown ? "the server has shut down" : errors.join("; ") || "someone else has ended the query";
    this.problem.value = { message };
    return isShutdown ? "cut off" : last?.signal === "FAIL" ? "failed" : "stopped";
  }

  private take(clip: Clip): void {
    if (clip.signal === "ACKNOWLEDGE") {
      if (this.phase.peek() === "reconnecting") this.result.resume();
      this.id = clip.id;
      this.problem.value = undefined;
      if (this.phase.peek() !== "stopping") this.phase.value = "running";
    }
    // The phase says why a query was killed.
    const isNews = (notice: string) =>
      clip.signal !== "KILL" || !(notice.includes(SHUTDOWN) || notice.includes(TERMINATED));
    this.result.add({ ...clip, meta: { ...clip.meta, notices: clip.meta.notices.filter(isNews) } });
    this.frame ??= setTimeout(() => {
      this.frame = undefined;
      this.version.value++;
    }, FRAME);
  }
}
