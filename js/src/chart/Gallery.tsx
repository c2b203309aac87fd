// Draws the plots that nbselect/display/plots.py describes.
import { type Num, shortened } from "../format";
import { Note, Section } from "../ui/Sheet";
import { Chart, type Scales } from "./Chart";
import { Band, Bars, Dots, type Key, Legend, Line, Whiskers } from "./marks";
import { type Rows, usePickedRow } from "./rows";
import type { Axis } from "./scale";

const MARKS = {
  line: [Line, "line"],
  dots: [Dots, "dot"],
  band: [Band, "band"],
  bars: [Bars, "band"],
  whiskers: [Whiskers, "whisker"],
} as const;

interface Layer extends Record<"x" | "y" | "lower" | "upper", Num[]> {
  mark: keyof typeof MARKS;
  look: number | string;
  label: string | null;
}

interface Plot {
  title: string;
  x: Axis;
  y: Axis;
  layers: Layer[];
  picks: { x: Num[]; y: Num[]; rows: Rows } | null;
}

export interface Plots {
  title: string;
  plots: Plot[];
  notes: string[];
  columns: number | null;
}

function classOf({ look, mark }: Layer): string {
  return `nbs-${typeof look === "number" ? "s" : ""}${look}${mark === "bars" ? " nbs-bars" : ""}`;
}

function Drawn({ plot, name, height }: { plot: Plot; name: string; height: number }) {
  const { picks, x, y } = plot;
  const { picking, announcement } = usePickedRow(picks?.rows ?? { labels: [], columns: [] }, "");
  const layers = (scales: Scales) =>
    plot.layers.map((layer, at) => {
      const [Mark] = MARKS[layer.mark];
      return <Mark key={at} {...layer} scales={scales} look={classOf(layer)} />;
    });
  return (
    <div>
      <Chart
        title={plot.title || undefined}
        summary={`${name}: ${y.label} against ${x.label}. ${plot.title}`}
        x={x}
        y={{ ...y, label: shortened(y.label, 32) }}
        height={height}
        picking={picks ? picking(picks.x, picks.y) : undefined}
        data={plot}
      >
        {layers}
      </Chart>
      {announcement}
    </div>
  );
}

export function Gallery({ title, plots, notes, columns }: Plots) {
  const keys = new Map<string, Key>();
  for (const layer of plots.flatMap((plot) => plot.layers))
    if (layer.label) keys.set(layer.label, [classOf(layer), layer.label, MARKS[layer.mark][1]]);
  return (
    <Section title={title}>
      <div class="nbs-charts nbs-gallery" data-count={columns ?? plots.length}>
        {plots.map((plot, at) => (
          <Drawn key={at} plot={plot} name={title} height={plots.length > 2 ? 220 : 250} />
        ))}
      </div>
      {keys.size > 0 && <Legend keys={[...keys.values()]} />}
      <Note>{notes.join(" ")}</Note>
    </Section>
  );
}
