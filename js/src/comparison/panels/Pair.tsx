import { Chart } from "../../chart/Chart";
import { type Curve, Dots, Level, Line } from "../../chart/marks";
import { span } from "../../chart/scale";
import { figures, type Num, percent, shortened, trimmed } from "../../format";
import { Choice } from "../../ui/fields";
import { Note, Section, Sheet } from "../../ui/Sheet";
import type { PanelProps } from "../state";
import { usePickedRow } from "./rows";
import { type Test, TestSheet } from "./Tests";

interface Side {
  name: string;
  fitted: Num[];
  standardized: Num[];
  smooth: Curve | null;
}

interface Content {
  choices: string[];
  models: [Side, Side];
  fitted_label: string;
  criterion: string;
  /** The log of the first model's weight over the second's. */
  log_ratio: Num;
  tests: Test[];
  cv: { difference: number; se: Num; loss: string } | null;
  drivers: { values: Num[]; largest: number[]; share: Num } | null;
  response: string;
  observed: Num[];
  rows: string[];
  censored: boolean[] | null;
  thinning: string | null;
}

function Verdict({ content: { models, log_ratio: ratio, cv, criterion } }: { content: Content }) {
  const favoured = (second: boolean) => <strong>{models[second ? 1 : 0].name}</strong>;
  const times =
    ratio === null
      ? ""
      : Math.abs(ratio) > Math.log(1e6)
        ? "over a million"
        : figures(Math.exp(Math.abs(ratio)), 2);
  return (
    <p class="nbs-verdict">
      {ratio === null ? (
        "These two have no evidence ratio."
      ) : (
        <>
          Evidence ratio: {favoured(ratio < 0)} has {times} times the {criterion} weight.
        </>
      )}
      {cv && (
        <>
          {" "}
          In cross-validation, the {cv.loss} of {favoured(cv.difference > 0)} is lower by{" "}
          {figures(Math.abs(cv.difference), 3)} (SE {figures(cv.se, 3)}).
        </>
      )}
    </p>
  );
}

export function Pair({ content, show, silent }: PanelProps<Content>) {
  const { models, choices, censored, drivers, observed } = content;
  const [one, other] = models;
  const { picking, announcement } = usePickedRow(content.rows);
  const x = { label: content.fitted_label, domain: span(one.fitted, other.fitted) };
  const y = { label: "Standardized residual", domain: span(one.standardized, other.standardized) };
  return (
    <>
      <div class="nbs-controls">
        <Choice
          label="First model"
          value={one.name}
          options={choices}
          disabled={silent}
          onChange={(name) =>
            show({ selected: name, other: name === other.name ? one.name : other.name })
          }
        />
        <Choice
          label="Second model"
          value={other.name}
          options={choices.filter((name) => name !== one.name)}
          disabled={silent}
          onChange={(name) => show({ selected: one.name, other: name })}
        />
      </div>
      <Verdict content={content} />
      <div class="nbs-charts nbs-roomy">
        {models.map((side, at) => (
          <Chart
            key={at}
            title={side.name}
            summary={`Residuals of ${side.name}`}
            x={x}
            y={y}
            picking={picking(side.fitted, side.standardized)}
            data={side}
          >
            {(scales) => (
              <>
                <Level scales={scales} at={0} />
                <Dots scales={scales} x={side.fitted} y={side.standardized} censored={censored} />
                {side.smooth && <Line scales={scales} {...side.smooth} look="nbs-smooth" />}
              </>
            )}
          </Chart>
        ))}
        {drivers && (
          <>
            <Chart
              title="Held-out loss by row: above 0, the second does better"
              summary="Each row's share of the difference in cross-validation"
              x={{ label: shortened(content.response, 36), domain: span(observed) }}
              y={{ label: "First less second", domain: span(drivers.values, [0]) }}
              picking={picking(observed, drivers.values)}
              data={drivers}
            >
              {(scales) => (
                <>
                  <Level scales={scales} at={0} />
                  <Dots scales={scales} x={observed} y={drivers.values} censored={censored} />
                </>
              )}
            </Chart>
            <Section title="Rows that drive the difference">
              <Sheet
                name="Rows that drive the difference"
                rows={drivers.largest}
                columns={[
                  { label: "Row", tip: "Its label in the data.", cell: (at) => content.rows[at] },
                  {
                    label: "Observed",
                    tip: "Its response.",
                    cell: (at) => trimmed(observed[at] ?? null),
                  },
                  {
                    label: "Difference",
                    tip: "The first model's held-out loss less the second's.",
                    cell: (at) => figures(drivers.values[at] ?? null, 3),
                  },
                  {
                    label: "Favours",
                    tip: "The model that predicts it better.",
                    kind: "text",
                    cell: (at) => ((drivers.values[at] ?? 0) > 0 ? "second" : "first"),
                  },
                ]}
              />
              <Note>{`These make up ${percent(drivers.share)} of all rows' absolute differences.`}</Note>
            </Section>
          </>
        )}
      </div>
      <Note>{content.thinning}</Note>
      {content.tests.length ? (
        <TestSheet tests={content.tests} />
      ) : (
        <Note>Neither model is nested in the other, so there is no test.</Note>
      )}
      {announcement}
    </>
  );
}
