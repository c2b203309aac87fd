// Marks on one horizontal axis inside table cells, placed in percent so that they follow the column.
import type { ComponentChildren } from "preact";
import type { Num } from "../format";
import { useWidth } from "./Chart";
import { type Domain, linear, numberTicks } from "./scale";

export function across(domain: Domain): (value: number) => string {
  const scale = linear(domain, 0, 100);
  return (value) => `${Math.max(0, Math.min(100, scale(value))).toFixed(2)}%`;
}

export function Strip({
  domain,
  ticks,
  children,
}: {
  domain: Domain;
  ticks: number;
  children?: ComponentChildren;
}) {
  const at = across(domain);
  return (
    <svg class="nbs-strip" aria-hidden="true">
      {numberTicks(domain, ticks).map(([value]) => (
        <line key={value} class="nbs-grid" x1={at(value)} x2={at(value)} y1={-6} y2={24} />
      ))}
      {children}
    </svg>
  );
}

export function StripAxis({ domain, ticks }: { domain: Domain; ticks: number }) {
  const [ref, width] = useWidth<HTMLDivElement>();
  const at = across(domain);
  const all = numberTicks(domain, ticks);
  const needed = Math.max(...all.map(([, label]) => label.length)) * 6.6 + 12;
  const every = Math.ceil((needed * all.length) / (width || 200));
  return (
    <div ref={ref}>
      <svg class="nbs-strip nbs-ticks" aria-hidden="true">
        {all.map(
          ([value, label], index) =>
            index % every === 0 && (
              <text key={value} x={at(value)} y={11} text-anchor="middle">
                {label}
              </text>
            ),
        )}
      </svg>
    </div>
  );
}

export function Bar({ share }: { share: Num }) {
  return share === null ? null : (
    <span class="nbs-bar" aria-hidden="true">
      <span style={{ width: `${100 * share}%` }} />
    </span>
  );
}
