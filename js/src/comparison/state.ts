// The traits of nbselect.ModelComparison.
import type { Num } from "../format";
import type { Problem } from "../ui/fields";
import type { Work } from "../ui/Progress";

export interface Settings {
  criterion: string;
  K: number | string;
  R: number | string;
  loss: string;
  seed: number;
  excluded: string[];
  /** False holds out rows, and null leaves the choice to the kernel. */
  groups: string | false | null;
}

export const SETTINGS = ["criterion", "K", "R", "loss", "seed", "excluded", "groups"] as const;

export interface Row {
  name: string;
  k: Num;
  /** The effective degrees of freedom of its smooths. */
  edf?: Num;
  loglik: Num;
  value: Num;
  delta: Num;
  weight: Num;
  cum_weight: Num;
  cv: Num;
  cv_delta: Num;
  cv_delta_se: Num;
  infinite: boolean;
  note: string;
  on: boolean;
  /** "1" for each term of a search that the model holds. */
  terms?: string;
  rank?: Num;
}

export interface Sorting {
  sort: string | null;
  descending: boolean;
}

export interface Overview {
  /** The settings that made these numbers. */
  settings: Settings;
  headline: string[];
  context: string;
  notes: string[];
  rows: Row[];
  total: number;
  /** Null when `rows` is the whole table. */
  paging: { page: number; size: number } | null;
  /** Whether models go by their rank, since their formulas would not fit. */
  by_rank: boolean;
  terms: { name: string; importance: Num }[] | null;
  /** Null if no model has a weight. */
  top_weight: Num;
  cv: { done: number; repeats: number; loss: string; decimals: number | null } | null;
}

export interface View extends Partial<Sorting> {
  tab?: string | null;
  selected?: string | null;
  other?: string;
  against?: string;
  x?: string;
  by?: string;
  kind?: string;
  outcome?: string;
  form?: string;
  page?: number;
  /** The row that the editor starts from; empty for a new model. */
  editing?: string | null;
}

export interface Status extends Work {
  panel_ready: boolean;
  /** The view that the kernel last heard of. */
  view: View;
}

export type Boxes = Record<string, string> & { formula: string; family: string; link: string };

export interface Draft {
  name: string;
  draft: Boxes;
  note: string | null;
  columns: string[];
  families: { value: string; label: string; links: string[]; boxes: string[] }[];
  terms: string[];
  groups: string[];
  responses: string[];
}

export interface State extends Settings {
  _draft: Draft | null;
  _options: {
    criteria: string[];
    losses: [value: string, label: string][];
    most_folds: number;
    supplied: boolean;
    editable: boolean;
    hold_out: { value: Settings["groups"]; label: string; most_folds: number }[];
  };
  _overview: Overview;
  _panel: { tab?: string; content?: { error?: string } };
  _problem: Problem | null;
  _status: Status;
  _view: View;
}

export interface PanelProps<Content> {
  content: Content;
  show(changes: View): void;
  run(job: string): void;
  edit(request: object): void;
  /** Whether the kernel is gone. */
  silent: boolean;
  /** Whether `content` is for earlier settings or choices. */
  stale: boolean;
  working: boolean;
}

export function agree<T>(one: T, other: T, keys: readonly (keyof T)[]): boolean {
  return keys.every(
    (key) => JSON.stringify(one[key] ?? null) === JSON.stringify(other[key] ?? null),
  );
}
