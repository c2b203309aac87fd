// A library for these few would add kilobytes to every widget that a notebook saves.
import type { Num } from "./format";

function ascending(values: readonly Num[]): number[] {
  return values
    .filter((value): value is number => value !== null && !Number.isNaN(value))
    .sort((one, other) => one - other);
}

export function extent(values: readonly Num[]): (number | undefined)[] {
  const known = ascending(values);
  return [known[0], known.at(-1)];
}

export function median(values: readonly Num[]): number | undefined {
  const known = ascending(values);
  const [low, high] = [known[(known.length - 1) >> 1], known[known.length >> 1]];
  return low === undefined || high === undefined ? undefined : (low + high) / 2;
}

/** From `start`, and short of `stop`. */
export function range(start: number, stop: number, step: number): number[] {
  return Array.from({ length: Math.ceil((stop - start) / step) }, (_, at) => start + at * step);
}

/** The power of ten, times 1, 2 or 5, that is nearest on a log scale to an even division. */
export function tickStep(low: number, high: number, wanted: number): number {
  const even = (high - low) / wanted;
  const power = Math.floor(Math.log10(even));
  const square = (even / 10 ** power) ** 2;
  return Number(`${square < 2 ? 1 : square < 10 ? 2 : square < 50 ? 5 : 10}e${power}`);
}

/** The multiples of `step` in a range, free of rounding error such as that of 3 × 0.1. */
export function multiples(low: number, high: number, step: number): number[] {
  const nth = (count: number) => Number((count * step).toPrecision(15));
  return range(Math.floor(low / step), high / step + 1, 1)
    .map(nth)
    .filter((value) => low <= value && value <= high);
}
