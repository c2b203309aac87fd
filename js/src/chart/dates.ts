// Ticks on the calendar's own boundaries, for values in days since 1970 (UTC).
import { range, tickStep } from "../numbers";
import type { Domain, Tick } from "./scale";

const DAY_MS = 86_400_000;
const MINUTE_MS = 60_000;
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const SECOND_STEPS = [1, 5, 15, 30, 60, 300, 900, 1800, 3600, 10_800, 21_600, 43_200];

/** The multiples of `step` that span `low` to `high`. */
function multiples(low: number, high: number, step: number): number[] {
  return range(Math.floor(low / step) * step, high + step, step);
}

function monthOf(days: number): number {
  const date = new Date(days * DAY_MS);
  return 12 * date.getUTCFullYear() + date.getUTCMonth();
}

function dayIn(month: number, day = 1): Date {
  // Date.UTC would read the years 0 to 99 as 1900 to 1999.
  return new Date(new Date(0).setUTCFullYear(0, month, day));
}

const year = (date: Date) => `${date.getUTCFullYear()}`;
const month = (date: Date) => MONTHS[date.getUTCMonth()];
const day = (date: Date) => `${date.getUTCDate()} ${month(date)}`;

/** The dates to mark, what each is called, and the larger unit to name whenever it changes. */
function marks([low, high]: Domain, gap: number): [Date[], typeof year, typeof year | null] {
  const months = (step: number) => multiples(monthOf(low), monthOf(high), step);
  if (gap > 184) {
    const years = Math.max(1, tickStep(0, gap / 365.25, 0.7));
    return [months(12 * years).map((at) => dayIn(at)), year, null];
  }
  if (gap > 15) {
    const step = [1, 2, 3].find((count) => gap <= 31 * count) ?? 6;
    return [months(step).map((at) => dayIn(at)), (date) => `${month(date)}`, year];
  }
  if (gap > 0.5) {
    const step = [1, 2, 7].find((count) => gap <= count) ?? 14;
    // The last of a month is left out where it would crowd the first of the next.
    const dates = months(1).flatMap((at) =>
      range(1, step > 1 ? 29 : 32, step)
        .map((date) => dayIn(at, date))
        .filter((date) => date < dayIn(at + 1)),
    );
    return [dates, day, year];
  }
  const step = 1000 * (SECOND_STEPS.find((count) => gap * 86_400 <= count) ?? 43_200);
  const time = (date: Date) => date.toISOString().slice(11, step < MINUTE_MS ? 19 : 16);
  return [multiples(low * DAY_MS, high * DAY_MS, step).map((ms) => new Date(ms)), time, day];
}

/** At most about `wanted` ticks. */
export function dateTicks(domain: Domain, wanted: number): Tick[] {
  const [low, high] = domain;
  const [all, name, larger] = marks(domain, (high - low) / wanted);
  const dates = all.filter((date) => +date >= low * DAY_MS && +date <= high * DAY_MS);
  return dates.map((date, at) => {
    const before = dates[at - 1];
    const changed = larger && (!before || larger(before) !== larger(date));
    return [+date / DAY_MS, changed ? `${name(date)} ${larger(date)}` : name(date)];
  });
}
