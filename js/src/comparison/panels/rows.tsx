import { useState } from "preact/hooks";
import type { Picking } from "../../chart/Chart";
import type { Num } from "../../format";

/** One picked row, shared by several charts and read out to screen readers. */
export function usePickedRow(labels: string[]) {
  const [at, pick] = useState<number | null>(null);
  const name = (index: number) => `row ${labels[index]}`;
  return {
    picking: (x: readonly Num[], y: readonly Num[]): Picking => ({ x, y, at, pick, name }),
    announcement: (
      <span class="nbs-hidden" aria-live="polite">
        {at === null ? "" : name(at)}
      </span>
    ),
  };
}
