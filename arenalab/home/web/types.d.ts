import type { Reply } from "../../views/web/types";

/** page.py */
export interface Given {
  traits: Record<string, unknown>;
  worker?: string;
  socket?: string;
  course?: string;
}

/** What is open, as session.py takes it up again. */
export interface Work {
  example: string | null;
  options: object;
  history: object;
}

/** session.py */
export interface Bar {
  board: string;
  boards: Record<string, Record<string, string>>;
  budget: string;
  examples: Record<string, string>;
  verdict: { outcome: string; headline: string; reasons: string } | null;
  work: Work;
}

export interface PageReply extends Reply {
  isModel?: boolean;
  report?: string;
}

export type Asked = [request: { action: string; [detail: string]: unknown }, buffers: ArrayBuffer[]];

/** What a tab remembers over a reload. */
export interface Remembered {
  version: 1;
  work: Work & { step: number };
  /** What became of the last model that the user brought. */
  file: "kept" | "too large" | null;
  isEditing: boolean;
}
