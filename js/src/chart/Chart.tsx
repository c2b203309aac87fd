import type { ComponentChildren, RefObject } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Num } from "../format";
import { type Axis, axisTicks, linear, type Scale } from "./scale";

export interface Scales {
  x: Scale;
  y: Scale;
}

/** Points that can be picked by pointer or arrow keys. Charts that share `at` light up together. */
export interface Picking {
  x: readonly Num[];
  y: readonly Num[];
  at: number | null;
  pick(at: number | null): void;
  name(at: number): string;
  /** Shown beside the point, in the chart where it was picked. */
  values(at: number): [name: string, value: string][];
}

interface Props {
  title?: string;
  /** What a screen reader hears. */
  summary: string;
  x: Axis;
  y: Axis;
  height?: number;
  picking?: Picking;
  /** The marks are drawn again only when this or the size changes. */
  data: unknown;
  children(scales: Scales): ComponentChildren;
}

const REACH = 24;

export function useWidth<T extends HTMLElement>(): [RefObject<T | null>, number] {
  const ref = useRef<T | null>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    // An output that is scrolled out of view can measure zero; it keeps its last size.
    const measure = () => element.clientWidth && setWidth(element.clientWidth);
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, []);
  return [ref, width];
}

export function nearest(picking: Pick<Picking, "x" | "y">, scales: Scales, px: number, py: number) {
  let best: number | null = null;
  let least = REACH;
  picking.x.forEach((x, at) => {
    const y = picking.y[at];
    if (x === null || y == null) return;
    const distance = Math.hypot(scales.x(x) - px, scales.y(y) - py);
    if (distance < least) [best, least] = [at, distance];
  });
  return best;
}

function step(picking: Picking, event: KeyboardEvent) {
  const sideways = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  const direction = sideways ?? { ArrowUp: 1, ArrowDown: -1 }[event.key];
  if (!direction) return;
  event.preventDefault();
  const values = sideways ? picking.x : picking.y;
  const order = values.flatMap((v, at) => (v === null ? [] : [at]));
  order.sort((a, b) => direction * ((values[a] ?? 0) - (values[b] ?? 0)));
  picking.pick(order[(order.indexOf(picking.at ?? -1) + 1) % order.length] ?? null);
}

export function Chart({ title, summary, x, y, height = 210, picking, data, children }: Props) {
  const [ref, width] = useWidth<HTMLElement>();
  const bottom = height - 38;
  const yTicks = axisTicks(y, bottom, 36);
  const left = 26 + 6.5 * Math.max(3, ...yTicks.map(([, label]) => label.length));
  const right = Math.max(width - 12, left + 40);
  const scales = { x: linear(x.domain, left, right), y: linear(y.domain, bottom, 6) };
  // A hover must not redraw every point.
  const marks = useMemo(() => children(scales), [data, width, left, ...x.domain, ...y.domain]);
  const at = picking?.at ?? null;
  const [px, py] = at === null ? [] : [picking?.x[at], picking?.y[at]];
  const [inUse, setInUse] = useState(false);
  const leave = () => {
    setInUse(false);
    picking?.pick(null);
  };
  const interaction = picking && {
    tabindex: 0,
    onPointerMove(event: PointerEvent) {
      setInUse(true);
      const box = (event.currentTarget as Element).getBoundingClientRect();
      picking.pick(nearest(picking, scales, event.clientX - box.left, event.clientY - box.top));
    },
    onPointerLeave: leave,
    onBlur: leave,
    onKeyDown(event: KeyboardEvent) {
      setInUse(true);
      step(picking, event);
    },
  };
  return (
    <figure class="nbs-chart" ref={ref}>
      {title !== undefined && <figcaption>{title}</figcaption>}
      <svg role="img" aria-label={summary} width="100%" height={height} {...interaction}>
        {yTicks.map(([value, label]) => (
          <g key={value} transform={`translate(${left},${scales.y(value)})`}>
            <line class="nbs-grid" x2={right - left} />
            <text x={-6} dy="0.32em" text-anchor="end">
              {label}
            </text>
          </g>
        ))}
        {axisTicks(x, right - left, 70).map(([value, label]) => (
          <g key={value} transform={`translate(${scales.x(value)},${bottom})`}>
            <line class="nbs-rule" y2={4} />
            <text y={16} text-anchor="middle">
              {label}
            </text>
          </g>
        ))}
        <line class="nbs-rule" x1={left} x2={right} y1={bottom} y2={bottom} />
        <text class="nbs-axis" x={(left + right) / 2} y={height - 5} text-anchor="middle">
          {x.label}
        </text>
        <text
          class="nbs-axis"
          transform={`translate(11,${bottom / 2}) rotate(-90)`}
          text-anchor="middle"
        >
          {y.label}
        </text>
        {/* An inner svg clips without needing an id. */}
        <svg
          role="presentation"
          x={left}
          width={right - left}
          height={bottom + 1}
          viewBox={`${left} 0 ${right - left} ${bottom + 1}`}
        >
          {width > 0 && marks}
        </svg>
        {at !== null && px != null && py != null && (
          <g class="nbs-picked" transform={`translate(${scales.x(px)},${scales.y(py)})`}>
            <circle r={6} />
            <text
              x={scales.x(px) > (left + right) / 2 ? -10 : 10}
              y={scales.y(py) < 24 ? 14 : -8}
              text-anchor={scales.x(px) > (left + right) / 2 ? "end" : "start"}
            >
              {picking?.name(at)}
            </text>
          </g>
        )}
      </svg>
      {inUse && at !== null && px != null && py != null && (
        <Card
          values={picking?.values(at) ?? []}
          x={scales.x(px) / width}
          above={height - scales.y(py)}
        />
      )}
    </figure>
  );
}

/** Under a point, whose place is given as a share of the width and in pixels above the bottom. */
function Card({ values, x, above }: { values: [string, string][]; x: number; above: number }) {
  const style = {
    top: `calc(100% - ${above - 20}px)`,
    left: `${100 * x}%`,
    // In step with the point, so that it never leaves the chart at either side.
    translate: `${-100 * x}%`,
  };
  return (
    <div class="nbs-card" style={style} aria-hidden="true">
      {values.map(([name, value]) => (
        <div key={name}>
          <span>{name}</span>
          <span>{value}</span>
        </div>
      ))}
    </div>
  );
}
