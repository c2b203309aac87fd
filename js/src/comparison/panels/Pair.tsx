import { Chart } from "../../chart/Chart";
import { briefly } from "../../chart/labels";
import { type Curve, Dots, Legend, Level, Line } from "../../chart/marks";
import { type Rows, usePickedRow } from "../../chart/rows";
import { span } from "../../chart/scale";
import { figures, type Num, percent, shortened } from "../../format";
import { Choice } from "../../ui/fields";
import { Note, Section, Sheet } from "../../ui/Sheet";
import type { PanelProps } from "../state";
import { predictorAxis } from "./Model";
import { type TestList, TestSheet } from "./Tests";

interface Side {
  name: string;
  fitted: Num[];
  fitted_label: string;
  standardized: Num[];
  smooth: Curve | null;
}

interface Driver {
  /** Its place among the rows that are drawn. */
  at: number;
  difference: Num;
}

interface Content {
  choices: string[];
  names: [string, string];
  /** Those of the two that have residuals. */
  models: Side[];
  criterion: string;
  /** The log of the first model's weight over the second's. */
  log_ratio: Num;
  tests: TestList;
  cv: { difference: number; se: Num; loss: string } | null;
  drivers: { values: Num[]; largest: Driver[]; share: Num } | null;
  response: string;
  observed: Num[];
  /** Whose places `observed` gives. */
  classes: string[] | null;
  rows: Rows;
  censored: boolean[] | null;
  notes: string[];
  undrawn: string[];
}

function Verdict({ content: { names, log_ratio: ratio, cv, criterion } }: { content: Content }) {
  const favoured = (second: boolean) => <strong>{names[second ? 1 : 0]}</strong>;
  const times = (log: number) => {
    if (log > Math.log(1e6)) return "over a million";
    return log < Math.log(1.005) ? "under 1.01" : figures(Math.exp(log), log < 0.1 ? 3 : 2);
  };
  return (
    <p class="nbs-verdict">
      {ratio === 0 && `The two have the same ${criterion}. `}
      {!!ratio && (
        <>
          Evidence ratio: {favoured(ratio < 0)} has {times(Math.abs(ratio))} times the {criterion}{" "}
          weight.{" "}
        </>
      )}
      {cv?.difference === 0 && `In cross-validation, they have the same ${cv.loss}.`}
      {!!cv?.difference && (
        <>
          In cross-validation, the {cv.loss} of {favoured(cv.difference > 0)} is lower by{" "}
          {figures(Math.abs(cv.difference), 3)}
          {cv.se !== null && ` (SE ${figures(cv.se, 3)})`}.
        </>
      )}
    </p>
  );
}

export function Pair({ content, show, silent }: PanelProps<Content>) {
  const { models, choices, censored, drivers, observed } = content;
  const [one, other] = content.names;
  const brief = briefly(choices);
  const options = choices.map((name): [string, string] => [name, brief(name)]);
  const { picking, announcement } = usePickedRow(content.rows);
  const x = ({ fitted_label: label }: Side) => ({
    label,
    domain: span(...models.map((side) => (side.fitted_label === label ? side.fitted : null))),
  });
  const y = {
    label: "Standardized residual",
    domain: span(...models.map((side) => side.standardized)),
  };
  return (
    <>
      <div class="nbs-controls nbs-names">
        <Choice
          label="First model"
          value={one}
          options={options}
          disabled={silent}
          onChange={(name) => show({ selected: name, other: name === other ? one : other })}
        />
        <Choice
          label="Second model"
          value={other}
          options={options.filter(([name]) => name !== one)}
          disabled={silent}
          onChange={(name) => show({ selected: one, other: name })}
        />
      </div>
      <Verdict content={content} />
      <Note>{content.notes.join(" ")}</Note>
      <div class="nbs-charts nbs-roomy">
        {models.map((side, at) => (
          <Chart
            key={at}
            title={side.name}
            summary={`Residuals of ${side.name}`}
            x={x(side)}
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
      </div>
      {drivers && (
        <div class="nbs-charts nbs-roomy nbs-mixed">
          <Chart
            title="Held-out loss by row: above 0, the second does better"
            summary="Each row's share of the difference in cross-validation"
            x={predictorAxis(
              { label: shortened(content.response, 36), levels: content.classes },
              observed,
            )}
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
                {
                  label: "Row",
                  tip: "Its label in the data.",
                  cell: ({ at }) => content.rows.labels[at],
                },
                {
                  label: "Difference",
                  tip: "The first model's held-out loss less the second's.",
                  cell: ({ difference }) => figures(difference, 3),
                },
                {
                  label: "Favours",
                  tip: "The model that predicts it better.",
                  kind: "text",
                  cell: ({ difference }) =>
                    difference ? (difference > 0 ? "second" : "first") : "neither",
                },
                ...content.rows.columns.map(({ name, values }) => ({
                  label: name,
                  cell: ({ at }: Driver) => values[at],
                })),
              ]}
            />
            <Note>{`These make up ${percent(drivers.share)} of all rows' absolute differences.`}</Note>
          </Section>
        </div>
      )}
      <Legend
        keys={[
          models.some((side) => side.smooth) && ["nbs-smooth", "Smooth"],
          censored && ["nbs-plain", "Censored", "cross"],
        ]}
      />
      <Note>{content.undrawn.join(" ")}</Note>
      <Section title="Test">
        <TestSheet {...content.tests} />
      </Section>
      {announcement}
    </>
  );
}
