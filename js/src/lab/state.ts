// The traits of nbselect.BiasVariance.
import type { Num } from "../format";
import type { Problem } from "../ui/fields";
import type { Work } from "../ui/Progress";

export const SETTINGS = ["n", "sigma", "spread", "seed"] as const;
export type Settings = Record<(typeof SETTINGS)[number], number>;

export interface Candidate {
  name: string;
  /** The row of the simulation's table. */
  figures: Record<string, Num>;
  mean: Num[];
  curves: Num[][];
  bias2: Num[];
  variance: Num[];
}

export interface Simulation {
  settings: Settings;
  headline: string[];
  context: string;
  notes: string[];
  best: string;
  candidates: Candidate[];
  /** Short names for an axis, and what they count. */
  ticks: string[];
  tick_label: string;
  x_label: string;
  /** The values at which the other predictors are held. */
  held: string;
  y_label: string;
  grid: Num[];
  truth: Num[];
  sample: { x: Num[]; y: Num[] };
  /** Each kind of cross-validation: its column in the table, and its label. */
  schemes: [string, string][];
  selection: { name: string; column: string; mse: Num; coverage: Num }[];
}

export interface State extends Settings {
  _problem: Problem | null;
  _ranges: Partial<Record<keyof Settings, [min: number, max: number, step: number]>>;
  _simulation: Simulation;
  _status: Work;
}

export interface ViewProps {
  simulation: Simulation;
  chosen: Candidate;
}
