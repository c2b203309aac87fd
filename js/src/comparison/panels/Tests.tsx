import { useWidth } from "../../chart/Chart";
import { Legend } from "../../chart/marks";
import { count, fixed, type Num, pValue, shortened } from "../../format";
import { Note, Section, Sheet } from "../../ui/Sheet";
import type { PanelProps } from "../state";

export interface Test {
  reduced: string;
  full: string;
  df: number;
  statistic: Num;
  p_value: Num;
  boundary: boolean;
  lead: { form: "F" | "scaled" | "ratio"; statistic: Num; p: Num };
}

interface Content {
  models: { name: string; k: number }[];
  edges: Test[];
  tests: Test[];
  count: number;
}

const FORMS = { F: "F", scaled: "χ² / c-hat", ratio: "χ²" };
const ROW = 28;
const CHARACTER = 6.6;

export function TestSheet({ tests }: { tests: Test[] }) {
  const withRatio = tests.some((test) => test.lead.form !== "ratio");
  const forms = new Set(tests.map((test) => FORMS[test.lead.form]));
  return (
    <>
      <Sheet
        name="Nested tests"
        rows={tests}
        columns={[
          {
            label: "Reduced",
            tip: "The smaller model, a special case of the full one.",
            cell: (test) => test.reduced,
          },
          { label: "Full", tip: "The larger model.", kind: "text", cell: (test) => test.full },
          { label: "df", tip: "How many parameters the full model adds.", cell: (test) => test.df },
          {
            label: forms.size > 1 ? "Statistic" : [...forms][0],
            tip: "F for least squares. Otherwise twice the gain in log-likelihood, over c-hat if the data are overdispersed.",
            cell: ({ lead }) =>
              `${forms.size > 1 ? `${FORMS[lead.form]} ` : ""}${fixed(lead.statistic, 2)}`,
          },
          {
            label: "p",
            tip: "The chance of a gain this large if the reduced model were enough.",
            cell: (test) => `${test.boundary ? "† " : ""}${pValue(test.lead.p)}`,
          },
          withRatio && {
            label: "χ²",
            tip: "The plain likelihood-ratio statistic.",
            cell: (test) => fixed(test.statistic, 2),
          },
          withRatio && {
            label: "p (χ²)",
            tip: "The plain likelihood-ratio test's p-value.",
            cell: (test) => pValue(test.p_value),
          },
        ]}
      />
      <Note>
        {tests.some((test) => test.boundary) &&
          "† The reduced model lies on a boundary, so the p-value is from a mixture of two chi-squares."}
      </Note>
    </>
  );
}

/** An arc's width follows its span, so no two arcs share an apex and none crosses a model. */
function Nesting({ models, edges }: Content) {
  const [ref, width] = useWidth<HTMLElement>();
  const room = Math.max(Math.floor((width * 0.55) / CHARACTER), 8);
  const names = CHARACTER * Math.min(room, Math.max(...models.map(({ name }) => name.length)));
  const left = names + 72;
  const rows = new Map(models.map(({ name }, at) => [name, at]));
  const y = (row: number) => ROW * (row + 0.5);
  const arcs = edges.map((test) => ({
    test,
    from: rows.get(test.reduced) ?? 0,
    to: rows.get(test.full) ?? 0,
  }));
  const unit = Math.min(
    64,
    (width - left - 30) / Math.max(...arcs.map(({ from, to }) => to - from)),
  );
  return (
    <figure class="nbs-chart" ref={ref}>
      <svg
        role="img"
        aria-label="Which models are nested in which. The table lists the pairs."
        width="100%"
        height={ROW * models.length + 10}
      >
        {arcs.map(({ test: { reduced, full, lead }, from, to }) => (
          <path
            key={`${from} ${to}`}
            class={`nbs-line ${(lead.p ?? 1) < 0.05 ? "nbs-s0" : "nbs-faint"}`}
            d={`M${left} ${y(from)}A${unit * (to - from)} ${(y(to) - y(from)) / 2} 0 0 1 ${left} ${y(to)}`}
          >
            <title>{`${reduced} in ${full}: p ${pValue(lead.p)}`}</title>
          </path>
        ))}
        {unit > 48 &&
          arcs.map(({ test, from, to }) => (
            <text
              key={`${from} ${to}`}
              class="nbs-halo"
              x={left + unit * (to - from)}
              y={y((from + to) / 2)}
              dy="0.32em"
              text-anchor="middle"
            >
              {pValue(test.lead.p)}
            </text>
          ))}
        {models.map(({ name, k }, at) => (
          <g key={name} transform={`translate(0,${y(at)})`}>
            <text class="nbs-axis" dy="0.32em">
              {shortened(name, room)}
              <title>{name}</title>
            </text>
            <text x={left - 14} dy="0.32em" text-anchor="end">{`k = ${k}`}</text>
            <circle cx={left} r={3.5} fill="currentColor" />
          </g>
        ))}
      </svg>
    </figure>
  );
}

export function Tests({ content }: PanelProps<Content>) {
  if (!content.count) return <Note>No candidate is nested in another, so there are no tests.</Note>;
  return (
    <>
      <Section title="Each arc joins a model to a larger one that contains it">
        <Legend
          keys={[
            ["nbs-s0", "p < 0.05"],
            ["nbs-faint", "p ≥ 0.05"],
          ]}
        />
        <Nesting {...content} />
      </Section>
      <TestSheet tests={content.tests} />
      <Note>
        {content.count > content.tests.length &&
          `${content.tests.length} of ${count(content.count)} tests are shown; .result.tests has them all.`}
      </Note>
    </>
  );
}
