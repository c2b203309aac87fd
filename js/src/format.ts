/** The kernel sends null for a number that is not finite. */
export type Num = number | null;

const NONE = "–";

/** With a true minus, and none before a zero. */
function signed(text: string): string {
  return text.replace(/^-(?=[0.]*$)/, "").replaceAll("-", "−");
}

function power(value: number, digits: number): string {
  return signed(value.toExponential(digits - 1).replace("e+", "e"));
}

/** For very large and small numbers on an axis: 250k, 1.5M, 2e−5. */
export function compact(value: number, digits: number): string {
  const size = Math.abs(value);
  if (size < 1 || size >= 1e9) return power(value, digits).replace(/\.?0*e/, "e");
  const style = { notation: "compact", maximumSignificantDigits: digits } as const;
  return signed(value.toLocaleString("en", style).replace("K", "k"));
}

/** With null decimals, in exponent form. */
export function fixed(value: Num, decimals: number | null): string {
  if (value === null) return NONE;
  if (decimals === null || Math.abs(value) >= 1e9) return value === 0 ? "0" : power(value, 4);
  return signed(value.toFixed(decimals));
}

export function figures(value: Num, digits = 4): string {
  if (value === null) return NONE;
  const size = Math.abs(value);
  if (size === 0) return "0";
  if (size < 1e-4 || size >= 1e7) return power(value, Math.min(digits, 3));
  return fixed(value, Math.max(0, digits - 1 - Math.floor(Math.log10(size))));
}

export function interval(lower: Num, upper: Num): string {
  return lower === null && upper === null ? NONE : `${figures(lower, 3)} to ${figures(upper, 3)}`;
}

export function pValue(p: Num): string {
  if (p === null) return NONE;
  if (p < 1e-4) return "<0.0001";
  return fixed(p, p < 0.001 ? 4 : 3);
}

export const count = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;

export function percent(share: Num): string {
  if (share === null) return NONE;
  return share > 0 && share < 0.005 ? "<1%" : `${fixed(100 * share, 0)}%`;
}

export function shortened(text: string, longest: number): string {
  if (text.length <= longest) return text;
  // Formulas tend to differ at their ends, so both ends are kept.
  const head = Math.ceil((longest - 1) / 2);
  return `${text.slice(0, head)}…${text.slice(text.length - (longest - 1 - head))}`;
}
