import { Chart } from "../../chart/Chart";
import { Gallery, type Plots } from "../../chart/Gallery";
import { briefly } from "../../chart/labels";
import { Band, type Curve, Dots, type Key, Legend, Line } from "../../chart/marks";
import { type Rows, usePickedRow } from "../../chart/rows";
import { type Axis, span } from "../../chart/scale";
import { type Num, shortened } from "../../format";
import { Choice } from "../../ui/fields";
import { Note } from "../../ui/Sheet";
import type { PanelProps } from "../state";
import { type Predictor, predictorAxis } from "./Model";

interface Facet {
  title: string;
  points: { x: Num[]; y: Num[]; rows: Rows };
  grid: Num[];
  curves: Num[][];
  average: { mean: Num[]; lower: Num[] | null; upper: Num[] | null } | null;
  /** The nonparametric estimate of survival; the points are then the censored rows. */
  steps: Curve | null;
  /** Each group's curve, or beside one group's the population's. */
  faint?: Curve;
}

interface Content {
  kind: string;
  kinds: [value: string, label: string][];
  /** If given, it stands in for the curves and all that follows. */
  gallery?: Plots;
  models: string[];
  x: Predictor;
  y: Axis;
  predictors: string[];
  outcome: string;
  outcomes: [value: string, label: string][];
  by: string;
  splits: string[];
  facets: Facet[];
  /** The name of the steps. */
  estimate: string;
  /** The name of the faint curves. */
  faint: string | null;
  notes: string[];
}

function FacetChart({ facet, x, y, height }: { facet: Facet; x: Axis; y: Axis; height: number }) {
  const { points, grid, average, steps } = facet;
  const { picking, announcement } = usePickedRow(points.rows);
  const summary = `${y.label} against ${x.label}, with fitted curves. ${facet.title}`;
  return (
    <div>
      <Chart
        title={facet.title || undefined}
        summary={summary}
        x={x}
        y={y}
        height={height}
        picking={picking(points.x, points.y)}
        data={facet}
      >
        {(scales) => (
          <>
            {average?.lower && average.upper && (
              <Band scales={scales} x={grid} lower={average.lower} upper={average.upper} />
            )}
            {facet.faint && <Line scales={scales} {...facet.faint} look="nbs-thin" />}
            {steps && <Line scales={scales} {...steps} look="nbs-steps" stepped />}
            <Dots
              scales={scales}
              {...points}
              censored={steps && points.x.map(() => true)}
              look="nbs-plain"
            />
            {average && <Line scales={scales} x={grid} y={average.mean} look="nbs-average" />}
            {facet.curves.map((curve, at) => (
              <g key={at}>
                <Line scales={scales} x={grid} y={curve} look={`nbs-s${at}`} />
                {x.levels && <Dots scales={scales} x={grid} y={curve} look={`nbs-s${at}`} />}
              </g>
            ))}
          </>
        )}
      </Chart>
      {announcement}
    </div>
  );
}

export function Curves({ content, show, silent }: PanelProps<Content>) {
  const curves = content.gallery ? null : content;
  return (
    <>
      <div class="nbs-controls">
        {content.kinds.length > 1 && (
          <Choice
            label="Show"
            value={content.kind}
            options={content.kinds}
            disabled={silent}
            onChange={(kind) => show({ kind })}
          />
        )}
        {curves && curves.outcomes.length > 0 && (
          <Choice
            label="Of"
            value={curves.outcome}
            options={curves.outcomes}
            disabled={silent}
            onChange={(outcome) => show({ outcome })}
          />
        )}
        {curves && curves.predictors.length > 1 && (
          <Choice
            label="Against"
            value={curves.x.label}
            options={curves.predictors}
            disabled={silent}
            onChange={(x) => show({ x })}
          />
        )}
        {curves && curves.splits.length > 0 && (
          <Choice
            label="Split by"
            value={curves.by}
            options={[["", "Nothing"], ...curves.splits]}
            disabled={silent}
            onChange={(by) => show({ by })}
          />
        )}
      </div>
      {content.gallery ? <Gallery {...content.gallery} /> : <Facets content={content} />}
    </>
  );
}

function Facets({ content }: { content: Content }) {
  const { facets } = content;
  const [first] = facets;
  const brief = briefly(content.models);
  const shared = predictorAxis(
    content.x,
    ...facets.flatMap((facet) => [facet.grid, facet.points.x]),
  );
  const y = { ...content.y, label: shortened(content.y.label, 36) };
  return (
    <>
      <Legend
        keys={[
          ...content.models.map((name, at): Key => [`nbs-s${at}`, brief(name)]),
          first?.average && ["nbs-average", "Weighted average"],
          first?.average?.lower && ["", "Its 95% interval", "band"],
          first?.faint && ["nbs-thin", content.faint ?? ""],
          first?.steps && ["nbs-steps", content.estimate],
          first?.steps &&
            facets.some((facet) => facet.points.x.length) && ["nbs-plain", "Censored", "cross"],
        ]}
      />
      <div class="nbs-charts" data-count={facets.length}>
        {facets.map((facet) => (
          <FacetChart
            key={facet.title}
            facet={facet}
            // Groups can live on very different time scales.
            x={
              facet.steps
                ? { ...content.x, domain: [facet.steps.x[0] ?? 0, span(facet.grid)[1]] }
                : shared
            }
            y={y}
            height={facets.length > 2 ? 240 : 310}
          />
        ))}
      </div>
      <Note>{content.notes.join(" ")}</Note>
    </>
  );
}
