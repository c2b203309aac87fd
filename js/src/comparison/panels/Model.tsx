import { Chart, type Picking } from "../../chart/Chart";
import { Gallery, type Plots } from "../../chart/Gallery";
import { Band, type Curve, Dots, Legend, Level, Line } from "../../chart/marks";
import { type Rows, usePickedRow } from "../../chart/rows";
import { type Axis, byLevel, fromZero, span } from "../../chart/scale";
import { count, figures, fixed, type Num, pValue } from "../../format";
import { Choice } from "../../ui/fields";
import { Note, Section, Sheet } from "../../ui/Sheet";
import type { PanelProps } from "../state";
import { type TestList, TestSheet } from "./Tests";

export type Predictor = Omit<Axis, "domain">;

interface Diagnostics
  extends Record<"fitted" | "residual" | "standardized" | "score" | "spread", Num[]> {
  leverage: Num[] | null;
  influence: Num[] | null;
  rows: Rows;
  censored: boolean[] | null;
  kind: string;
  fitted_label: string;
  residual_smooth: Curve | null;
  spread_smooth: Curve | null;
  envelope: Record<"x" | "lower" | "upper", Num[]>;
  predictor: (Predictor & { values: Num[]; smooth: Curve | null }) | null;
  predictors: string[];
  undrawn: string[];
}

interface Content {
  name: string;
  description: string;
  failure: string | null;
  notes: string[];
  advice: { text: string; argument: string | null }[];
  coefficients: ({ name: string } & Record<
    "estimate" | "se" | "statistic" | "p_value" | "vif",
    Num
  >)[];
  coefficient_count: number;
  statistic: string;
  clustered: boolean;
  parameters: Record<string, Num>;
  tests: TestList;
  diagnostics: Diagnostics | null;
  galleries: Plots[];
  variances: { group: string; levels: Num; name: string; sd: Num; correlations: Num[] }[];
}

export function predictorAxis(predictor: Predictor, ...values: Num[][]): Axis {
  return predictor.levels
    ? byLevel(predictor.label, predictor.levels)
    : { ...predictor, domain: span(...values) };
}

function Residuals({ own }: { own: Diagnostics }) {
  const { picking, announcement } = usePickedRow(own.rows);
  const { censored, predictor, leverage, envelope } = own;
  const fitted = { label: own.fitted_label, domain: span(own.fitted) };
  const residual = { label: own.kind, domain: span(own.residual) };
  const standardized = { label: "Standardized residual", domain: span(own.standardized) };
  const scatter = (
    title: string,
    x: Axis,
    xs: Num[],
    y: Axis,
    ys: Num[],
    smooth?: Curve | null,
    sizes?: Num[] | null,
  ) => (
    <Chart title={title} summary={title} x={x} y={y} picking={picking(xs, ys)} data={own}>
      {(scales) => (
        <>
          <Level scales={scales} at={0} />
          <Dots scales={scales} x={xs} y={ys} censored={censored} sizes={sizes} />
          {smooth && <Line scales={scales} {...smooth} look="nbs-smooth" />}
        </>
      )}
    </Chart>
  );
  return (
    <>
      <div class="nbs-charts">
        {scatter(
          "Residuals against fitted values",
          fitted,
          own.fitted,
          residual,
          own.residual,
          own.residual_smooth,
        )}
        <Chart
          title="Normal Q-Q"
          summary="Normal Q-Q plot of the residuals, with a 95% envelope"
          x={{ label: "Normal quantile", domain: span(own.score) }}
          y={{ ...standardized, domain: span(own.standardized, envelope.x) }}
          picking={picking(own.score, own.standardized)}
          data={own}
        >
          {(scales) => (
            <>
              <Band scales={scales} {...envelope} />
              <Line scales={scales} x={envelope.x} y={envelope.x} look="nbs-rule" />
              <Dots scales={scales} x={own.score} y={own.standardized} censored={censored} />
            </>
          )}
        </Chart>
        {predictor &&
          scatter(
            `Residuals against ${predictor.label}`,
            predictorAxis(predictor, predictor.values),
            predictor.values,
            residual,
            own.residual,
            predictor.smooth,
          )}
        {scatter(
          "Scale and location",
          fitted,
          own.fitted,
          { label: "√|standardized residual|", domain: fromZero(own.spread) },
          own.spread,
          own.spread_smooth,
        )}
        {leverage &&
          scatter(
            "Leverage, sized by influence",
            { label: "Leverage", domain: fromZero(leverage) },
            leverage,
            standardized,
            own.standardized,
            null,
            own.influence,
          )}
        {own.influence && (
          <Influence own={own} picking={picking(own.fitted, own.influence)} x={fitted} />
        )}
      </div>
      <Legend
        keys={[
          ["nbs-smooth", "Smooth"],
          ["", "Pointwise 95% envelope", "band"],
          censored && ["nbs-plain", "Censored", "cross"],
        ]}
      />
      <Note>{own.undrawn.join(" ")}</Note>
      {announcement}
    </>
  );
}

function Influence({ own, x, picking }: { own: Diagnostics; x: Axis; picking: Picking }) {
  return (
    <Chart
      title="Influence"
      summary="Cook's distance of each row"
      x={x}
      y={{ label: "Cook's distance", domain: fromZero(picking.y) }}
      picking={picking}
      data={own}
    >
      {(scales) => <Dots scales={scales} x={picking.x} y={picking.y} censored={own.censored} />}
    </Chart>
  );
}

function Coefficients({ content }: { content: Content }) {
  const { coefficients, coefficient_count: total } = content;
  const parameters = Object.entries(content.parameters).map(
    ([name, value]) => `${name} = ${value === null ? "∞" : figures(value)}`,
  );
  return (
    <Section title="Coefficients">
      <Sheet
        name="Coefficients"
        rows={coefficients}
        columns={[
          { label: "Name", tip: "The coefficient, under R's name.", cell: (row) => row.name },
          {
            label: "Estimate",
            tip: "On the scale of the link; on log time for lifetimes.",
            cell: (row) => figures(row.estimate),
          },
          {
            label: "SE",
            tip: "The standard error, if this model had been chosen in advance.",
            cell: (row) => figures(row.se),
          },
          {
            label: content.statistic,
            tip: "The estimate over its standard error.",
            cell: (row) => fixed(row.statistic, 2),
          },
          {
            label: "p",
            tip: "The two-sided p-value for a coefficient of zero.",
            cell: (row) => pValue(row.p_value),
          },
          coefficients.some((row) => row.vif !== null) && {
            label: "VIF",
            tip: "How many times collinearity inflates the coefficient's variance.",
            cell: (row) => fixed(row.vif, 1),
          },
        ]}
      />
      <Note>
        {total > coefficients.length && `The first ${coefficients.length} of ${total} are shown.`}
      </Note>
      <Note>{content.clustered && "Standard errors and p-values allow for the groups."}</Note>
      <Note>{parameters.length > 0 && `By maximum likelihood: ${parameters.join(", ")}.`}</Note>
    </Section>
  );
}

function Variances({ rows }: { rows: Content["variances"] }) {
  return (
    <Section title="Variance components">
      <Sheet
        name="Variance components"
        rows={rows}
        columns={[
          { label: "Grouping", cell: (row) => row.group },
          { label: "Levels", cell: (row) => row.levels && count(row.levels) },
          { label: "Effect", kind: "text", cell: (row) => row.name },
          {
            label: "SD",
            tip: "The standard deviation of the effect among groups, on the scale of the link.",
            cell: (row) => figures(row.sd),
          },
          rows.some((row) => row.correlations.some((value) => value !== null)) && {
            label: "Correlation",
            tip: "With each effect above it in the same grouping.",
            cell: (row) => row.correlations.map((value) => fixed(value, 2)).join(", "),
          },
        ]}
      />
    </Section>
  );
}

export function Model({ content, show, edit, silent }: PanelProps<Content>) {
  const own = content.failure ? null : content.diagnostics;
  return (
    <>
      <div class="nbs-lead">
        <p>
          <strong>{content.name}</strong> <span class="nbs-context">{content.description}</span>
        </p>
        {own?.predictor && own.predictors.length > 1 && (
          <Choice
            label="Residuals against"
            value={own.predictor.label}
            options={own.predictors}
            disabled={silent}
            onChange={(against) => show({ against })}
          />
        )}
      </div>
      <Note>{content.failure ?? content.notes.join(" ")}</Note>
      {!content.failure && (
        <>
          {content.advice.map(({ text, argument }) => (
            <p key={text} class="nbs-note nbs-notice">
              {text}{" "}
              {argument && (
                <button
                  type="button"
                  disabled={silent}
                  onClick={() => edit({ action: "advice", row: content.name, argument })}
                >
                  Add this model
                </button>
              )}
            </p>
          ))}
          {own && <Residuals own={own} key={content.name} />}
          {content.galleries.map((gallery) => (
            <Gallery key={gallery.title + content.name} {...gallery} />
          ))}
          <div class="nbs-columns">
            {content.coefficient_count > 0 && <Coefficients content={content} />}
            {content.variances.length > 0 && <Variances rows={content.variances} />}
            <Section title="Tests">
              <TestSheet {...content.tests} />
            </Section>
          </div>
        </>
      )}
    </>
  );
}
