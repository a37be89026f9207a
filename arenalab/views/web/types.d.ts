// biome-ignore-all lint/suspicious/noExplicitAny: a trait holds whatever JSON Python gives it
// The data that Python sends. Each type names the module that makes it.

export type TensorId = [subgraph: number, index: number];
export type Token = [look: string, text: string];
export type Answer = [question: string, text: string, step: number | null];

/** The widget's traits, or the plain object that stands in for them in an exported page. */
export interface Model {
  get(name: string): any;
  set(name: string, value: unknown): void;
  on(event: string, listener: (...details: any[]) => void): void;
  off?(event: string, listener: (...details: any[]) => void): void;
  save_changes(): void;
  send?(request: object, callbacks: undefined, buffers: ArrayBuffer[]): void;
}

/** requests.py */
export interface Reply {
  id?: string;
  failed?: boolean;
  spot?: Spot;
  question?: string;
  choices?: string[];
  wantsPixels?: boolean;
  listings?: [title: string, text: string][];
  name?: string;
  content?: string;
  cell?: number;
  text?: string;
}

/** listings.py */
export interface Listing {
  name: string;
  lines: { number: number; indent: number; tokens: Token[]; records: boolean }[];
}

/** drawing.py, with what state.js adds */
export interface Step {
  number: number;
  decision: string;
  phase: string;
  subgraph: number;
  depth: number;
  node?: number;
  stored?: number;
  column?: number;
  tensors: number[];
  sentence: string;
  line: [listing: number, line: number];
  stack: number;
  weighed?: [name: string, text: string][];
  failed?: boolean;
  call?: { purpose: string; iteration: number | null; callee: number };
  caller?: Step;
  outermost: Step;
  round: object;
}

export interface Tensor {
  id: TensorId;
  number: number;
  label: string;
  names: string[];
}

export interface Fault {
  text: string;
  cure: string;
  steps: Record<string, number>;
}

export interface Drawing {
  title: string;
  oneArena: boolean;
  runtime: string;
  options: string[];
  verdict: { outcome: string; text: string } | null;
  total: [name: string, bytes: number, holds: string, isEstimate: boolean][];
  notes: string[];
  diagnosis: Answer[];
  faults: Fault[];
  phases: Record<string, [name: string, purpose: string]>;
  subgraphs: { name: string; inputs: number[]; nodes: { op: string; inputs: number[]; outputs: number[] }[] }[];
  delegation?: { op: string };
  editing?: Editing;
  isForSizing: boolean;
  tensors: Tensor[];
  steps: Step[];
  values: { step: number; explained?: boolean }[];
  answers: [tensor: number, scores: [element: number, label: string, value: string][]][];
  sources: Listing[];
  formulas: Record<string, string>;
  stacks: string[][];
  callers: import("./buffers.js").CallersSide;
  peak: number;
  isOpening?: boolean;
}

/** editor.py. A tensor goes by its key. */
export interface EditedNode {
  key: string;
  name: string;
  op?: string;
  node?: number;
  inputs: [position: number, key: string][];
  nextInput: number | null;
  outputs: string[];
  settings: Record<string, string>;
  isOutput: boolean;
  isRandom: boolean;
  isLeftOut: boolean;
  broken?: string;
}

export interface Editing {
  palette: Record<string, number>;
  choices: Record<string, string[]>;
  nodes: EditedNode[];
  results: Record<string, { name: string; index: number | null; shape: string }>;
  added: string | null;
  peak: number | null;
  entries: [words: string, skipped: string | null][];
  hasControls: boolean;
  canUndo: boolean;
  canRedo: boolean;
}

/** graph.js: a node, an input or a fold. A tensor that is not in the plan has a text for its number. */
export interface Vertex extends Partial<Omit<EditedNode, "inputs" | "outputs">> {
  inputs: (number | string)[];
  outputs: (number | string)[];
  kind?: unknown;
  taken?: boolean;
  inside?: Vertex[];
  times?: number;
}

/** layers.js */
export interface Repeat {
  start: number;
  period: number;
  times: number;
}

export interface Placed {
  vertex: Vertex;
  x: number;
  layer: number;
  width: number;
  above?: Placed;
}

export interface Route {
  tensor: number | string;
  from: Placed;
  to: Placed;
  via: Placed[];
}

/** depths.py */
export interface Spot {
  step: number;
  element: number | null;
  line: number | null;
  note: string;
}

/** variables.py */
export interface Buffer {
  id: number;
  size: number;
  first: number;
  last: number;
  tensor: number | null;
}

export interface Shape {
  buffer?: Buffer;
  tensor?: number;
  offset?: number;
  room?: number;
  offsets?: [id: number, offset: number][];
  ranges?: [start: number, end: number][];
  lives?: [tensor: number, first: number | null, last: number | null][];
}

export type Variable = [name: string, text: string, shape: Shape | null];

/** passages.py */
export type Scope = [listing: number, line: number, name: string, variables: number[]];

export interface Moment {
  scopes: Scope[];
  note: string;
  touches: [tensor: number, element: number, isWrite: boolean][];
}

export interface TensorMap {
  tensor: number;
  offset: number | null;
  itemBytes: number;
  rows: number;
  columns: number;
  channels: number;
  cells: [row: number, column: number][];
  runs: [start: number, end: number][];
  heat: { width: number; levels: string; caption: string } | null;
}

export interface OneElement {
  index: number;
  shape: number[];
  maps: TensorMap[];
  sentence: string;
  html: string;
}

export interface Passage {
  steps: [first: number, last: number];
  starts: Record<number, number>;
  moments: Moment[];
  storedAt: number;
  isWhole: boolean;
  buffers: Buffer[];
  element: OneElement | null;
  top?: number;
}

export interface Book {
  sources: Listing[];
  variables: Variable[];
  passages: Passage[];
}

/** scenes.js */
export interface Box {
  key: string;
  look: string;
  x0: number;
  x1: number;
  y0: number;
  y1: number;
  tensor?: number | null;
  names?: string[];
  detail?: string;
  badge?: string | false;
  callout?: string | false;
  covers?: boolean;
  /** Its corners, if it is no rectangle: column, height, and perhaps pixels further down and right. */
  outline?: number[][];
  /** Where its labels go first, as shares of its width and height. */
  corner?: number[];
  /** Its callout goes above it, clear of the write. */
  isChased?: boolean;
}
