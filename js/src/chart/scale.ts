import { compact, fixed, type Num } from "../format";
import { extent, multiples, tickStep } from "../numbers";
import { dateTicks } from "./dates";
import { abbreviated } from "./labels";

export type Domain = [number, number];
export type Scale = (value: number) => number;
export type Tick = [value: number, label: string];

export interface Axis {
  label: string;
  domain: Domain;
  /** Names for the positions 0, 1, 2, ... */
  levels?: string[] | null;
  /** Whether values are days since 1970. */
  dates?: boolean;
  whole?: boolean;
  /** In place of round numbers; those that would crowd an earlier one are left out. */
  ticks?: Tick[];
}

/** The range of all the values, with a margin. */
export function span(...series: (readonly Num[] | null | undefined)[]): Domain {
  const [low = 0, high = 1] = extent(series.flatMap((values) => values ?? []));
  const margin =
    high - low > 1e-9 * Math.abs(high) ? (high - low) * 0.05 : Math.abs(high) * 0.05 || 1;
  return [low - margin, high + margin];
}

export function fromZero(...series: (readonly Num[] | null | undefined)[]): Domain {
  return [0, span([0], ...series)[1]];
}

export function byLevel(label: string, levels: string[]): Axis {
  return { label, levels, domain: [-0.5, levels.length - 0.5] };
}

export function linear([low, high]: Domain, from: number, to: number): Scale {
  return (value) => from + ((value - low) / (high - low)) * (to - from);
}

export function numberTicks([low, high]: Domain, wanted: number): Tick[] {
  const step = tickStep(low, high, wanted);
  const size = Math.max(Math.abs(low), Math.abs(high));
  const digits = Math.min(Math.max(1, Math.ceil(Math.log10(size / step)) + 1), 17);
  const decimals = Math.min(Math.max(0, -Math.floor(Math.log10(step) + 1e-9)), 20);
  const label = (value: number) =>
    size >= 1e5 || size < 1e-3 ? compact(value, digits) : fixed(value, decimals);
  return multiples(low, high, step).map((value) => [value, value ? label(value) : "0"]);
}

/** As many labels as fit in `pixels`, at `pixelsEach`. */
export function axisTicks(axis: Axis, pixels: number, pixelsEach: number): Tick[] {
  const { levels, domain } = axis;
  if (axis.ticks) {
    const at = linear(domain, 0, pixels);
    const kept: Tick[] = [];
    for (const tick of axis.ticks) {
      const clear = ([value, label]: Tick) =>
        Math.abs(at(value) - at(tick[0])) >= 3.3 * (label + tick[1]).length + 6;
      if (kept.every(clear)) kept.push(tick);
    }
    return kept;
  }
  if (levels) {
    const needed = Math.min(Math.max(...levels.map((level) => level.length)), 7) * 6.5 + 6;
    const every = Math.ceil((levels.length * needed) / pixels);
    const room = Math.max(Math.floor((pixels * every) / levels.length / 6.5), 3);
    const named = levels.filter((_, at) => at % every === 0);
    return abbreviated(named, room).map((label, at) => [at * every, label]);
  }
  const wanted = Math.max(3, Math.floor(pixels / pixelsEach));
  if (axis.dates) return dateTicks(domain, wanted);
  return numberTicks(domain, wanted).filter(([value]) => !axis.whole || Number.isInteger(value));
}
