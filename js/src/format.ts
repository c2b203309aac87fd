import { format } from "d3-format";

/** The kernel sends null for a number that is not finite. */
export type Num = number | null;

const NONE = "–";

function power(value: number, digits: number): string {
  return format(`.${digits - 1}e`)(value)
    .replace("e-", "e−")
    .replace("e+", "e");
}

/** With null decimals, in exponent form. */
export function fixed(value: Num, decimals: number | null): string {
  if (value === null) return NONE;
  if (decimals === null || Math.abs(value) >= 1e9) return value === 0 ? "0" : power(value, 4);
  return format(`.${decimals}f`)(value);
}

export function figures(value: Num, digits = 4): string {
  if (value === null) return NONE;
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size < 1e-4 || size >= 1e7) return power(value, Math.min(digits, 3));
  return fixed(value, Math.max(0, digits - 1 - Math.floor(Math.log10(size))));
}

export function pValue(p: Num): string {
  if (p === null) return NONE;
  if (p < 1e-4) return "<0.0001";
  return fixed(p, p < 0.001 ? 4 : 3);
}

export const count = format(",d");

export function percent(share: Num): string {
  if (share === null) return NONE;
  return share > 0 && share < 0.005 ? "<1%" : format(".0%")(share);
}

export function shortened(text: string, longest: number): string {
  if (text.length <= longest) return text;
  // Formulas tend to differ at their ends, so both ends are kept.
  const head = Math.ceil((longest - 1) / 2);
  return `${text.slice(0, head)}…${text.slice(text.length - (longest - 1 - head))}`;
}
