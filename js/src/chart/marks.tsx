import type { Num } from "../format";
import type { Scales } from "./Chart";

type Values = readonly Num[];
export interface Curve {
  x: Values;
  y: Values;
}
interface Placed extends Curve {
  scales: Scales;
}

// Far enough out to be clipped, and near enough for the browser to draw.
const FAR = 1e4;

function place({ scales, x, y }: Placed): ([string, string] | null)[] {
  return x.map((value, at) => {
    const other = y[at];
    if (value === null || other == null) return null;
    return [scales.x(value).toFixed(1), Math.max(-FAR, Math.min(FAR, scales.y(other))).toFixed(1)];
  });
}

/** A line that breaks where a value is missing. A value with no neighbour becomes a dash. */
export function path(placed: Placed, stepped = false): string {
  return place(placed)
    .map((point, at, all) => {
      if (!point) return "";
      if (!all[at - 1]) return all[at + 1] ? `M${point}` : `M${point}m-4 0h8`;
      return stepped ? `H${point[0]}V${point[1]}` : `L${point}`;
    })
    .join("");
}

interface Limits {
  scales: Scales;
  x: Values;
  lower: Values;
  upper: Values;
}

/** One closed shape for each stretch in which both limits are known. */
export function outline({ scales, x, lower, upper }: Limits): string {
  const above = place({ scales, x, y: upper });
  const stretches: string[][] = [[]];
  place({ scales, x, y: lower }).forEach((below, at) => {
    const stretch = stretches.at(-1) ?? [];
    if (below && above[at]) stretch.splice(stretch.length / 2, 0, `${below}`, `${above[at]}`);
    else stretches.push([]);
  });
  return stretches.map((corners) => (corners.length ? `M${corners.join("L")}Z` : "")).join("");
}

export function Line(props: Placed & { look: string; stepped?: boolean }) {
  return <path class={`nbs-line ${props.look}`} d={path(props, props.stepped)} />;
}

export function Level({ scales, at }: { scales: Scales; at: number }) {
  return <line class="nbs-rule" x2={FAR} y1={scales.y(at)} y2={scales.y(at)} />;
}

export function Band(props: Limits & { look?: string }) {
  return <path class={`nbs-band ${props.look ?? ""}`} d={outline(props)} />;
}

/** For each x, the pixels of it and of its two limits, where all are known. */
function uprights({ scales, x, lower, upper }: Limits): [string, string, string][] {
  const tops = place({ scales, x, y: upper });
  return place({ scales, x, y: lower }).flatMap((foot, at) =>
    foot && tops[at] ? [[...foot, tops[at][1]]] : [],
  );
}

export function Whiskers(props: Limits & { look: string }) {
  const d = uprights(props).map(([x, foot, top]) => `M${x} ${foot}V${top}`);
  return <path class={`nbs-whisker nbs-upright ${props.look}`} d={d.join("")} />;
}

/** They stand at evenly spaced x, a pixel apart. */
export function Bars(props: Limits & { look: string }) {
  const { scales, x } = props;
  const width = Math.max(scales.x(x[1] ?? 1) - scales.x(x[0] ?? 0) - 1, 1);
  const d = uprights(props).map(
    ([middle, foot, top]) => `M${Number(middle) - width / 2} ${foot}h${width}V${top}h${-width}z`,
  );
  return <path class={`nbs-band ${props.look}`} d={d.join("")} />;
}

/** Censored rows are crosses. */
export function Dots(
  props: Placed & { censored?: boolean[] | null; sizes?: Values | null; look?: string },
) {
  const { censored, sizes, look = "nbs-s0" } = props;
  const crowded = props.x.length > 300;
  return (
    <g class={`nbs-dots ${look}`} opacity={crowded ? 0.75 : 1}>
      {place(props).map((point, at) => {
        if (!point) return null;
        const radius = (crowded ? 1.9 : 2.8) + 6 * Math.sqrt(Math.min(sizes?.[at] ?? 0, 1));
        return censored?.[at] ? (
          <path key={at} class="nbs-cross" d={`M${point}m-3.5 0h7m-3.5-3.5v7`} />
        ) : (
          <circle key={at} cx={point[0]} cy={point[1]} r={radius} />
        );
      })}
    </g>
  );
}

type Shape = "line" | "band" | "dot" | "cross" | "ring" | "whisker";
export type Key = [look: string, label: string, shape?: Shape];

export function Legend({ keys }: { keys: (Key | false | null | undefined)[] }) {
  return (
    <ul class="nbs-legend">
      {keys
        .filter((key) => !!key)
        .map(([look, label, shape = "line"]) => (
          <li key={label}>
            <svg aria-hidden="true" width={shape === "line" ? 24 : 12} height={12} class={look}>
              {shape === "line" && <path class={`nbs-line ${look}`} d="M0 6h24" />}
              {shape === "band" && <rect class={`nbs-band ${look}`} width={12} height={12} />}
              {shape === "dot" && <circle cx={6} cy={6} r={3.5} fill="currentColor" />}
              {shape === "ring" && <path class="nbs-cross" d="M6 1l5 5-5 5-5-5z" />}
              {shape === "whisker" && <path class="nbs-whisker nbs-upright" d="M6 0v12" />}
              {shape === "cross" && <path class="nbs-cross" d="M2 6h8M6 2v8" />}
            </svg>
            {label}
          </li>
        ))}
    </ul>
  );
}
