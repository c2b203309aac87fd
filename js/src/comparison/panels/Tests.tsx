import { useWidth } from "../../chart/Chart";
import { briefly, wrapped } from "../../chart/labels";
import { Legend } from "../../chart/marks";
import { fixed, type Num, pValue } from "../../format";
import { Note, Section, Sheet } from "../../ui/Sheet";
import type { PanelProps } from "../state";

interface Test {
  reduced: string;
  full: string;
  df: number;
  statistic: Num;
  p_value: Num;
  boundary: boolean;
  /** Why it has no p-value. */
  note?: string;
  lead: { form: keyof typeof FORMS; statistic: Num; p: Num };
}

export interface TestList {
  rows: Test[];
  notes: string[];
}

interface Content {
  models: { name: string; k: number }[];
  edges: Test[];
  tests: TestList;
}

const FORMS = { clustered: "Clustered F", F: "F", scaled: "χ² / c-hat", ratio: "χ²" };
const LINE = 14;
const CHARACTER = 6.6;

export function TestSheet({ rows: tests, notes }: TestList) {
  if (!tests.length) return <Note>{notes.join(" ")}</Note>;
  // The plain test assumes independent rows, so it is not shown beside a clustered one.
  const clustered = tests.some((test) => test.lead.form === "clustered");
  const withRatio = !clustered && tests.some((test) => test.lead.form !== "ratio");
  const brief = briefly(tests.flatMap((test) => [test.reduced, test.full]));
  const reasons = [...new Set(tests.flatMap((test) => test.note || []))];
  const mixture = (test: Test) =>
    test.boundary && test.lead.form !== "clustered" && test.lead.p !== null;
  const mark = (test: Test) =>
    test.note ? `[${reasons.indexOf(test.note) + 1}] ` : mixture(test) ? "† " : "";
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
            cell: (test) => brief(test.reduced),
          },
          {
            label: "Full",
            tip: "The larger model.",
            kind: "text",
            cell: (test) => brief(test.full),
          },
          { label: "df", tip: "How many parameters the full model adds.", cell: (test) => test.df },
          {
            label: forms.size > 1 ? "Statistic" : [...forms][0],
            tip: clustered
              ? "F is from a Wald test that allows for the declared groups."
              : "F for least squares. Otherwise twice the gain in log-likelihood, over c-hat if the data are overdispersed.",
            cell: ({ lead }) =>
              `${forms.size > 1 ? `${FORMS[lead.form]} ` : ""}${fixed(lead.statistic, 2)}`,
          },
          {
            label: "p",
            tip: "The chance of a gain this large if the reduced model were enough.",
            cell: (test) => `${mark(test)}${pValue(test.lead.p)}`,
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
        {tests.some(mixture) &&
          "† The reduced model lies on a boundary, so the p-value is from a mixture of two chi-squares."}
      </Note>
      {reasons.map((reason, at) => (
        <Note key={reason}>{`[${at + 1}] ${reason}`}</Note>
      ))}
      <Note>{notes.join(" ")}</Note>
    </>
  );
}

/** An arc's width follows its span, so no two arcs share an apex and none crosses a model. */
function Nesting({ models, edges }: Content) {
  const [ref, width] = useWidth<HTMLElement>();
  const room = Math.max(Math.floor((width * 0.55 - 40) / CHARACTER), 8);
  const brief = briefly(models.map(({ name }) => name));
  const names = models.map(({ name }) => wrapped(brief(name), room));
  const left = CHARACTER * Math.max(...names.flat().map((line) => line.length)) + 72;
  const rowHeight = LINE * (1 + Math.max(...names.map((lines) => lines.length)));
  const rows = new Map(models.map(({ name }, at) => [name, at]));
  const y = (row: number) => rowHeight * (row + 0.5);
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
        height={rowHeight * models.length + 10}
      >
        {arcs.map(({ test: { reduced, full, lead }, from, to }) => (
          <path
            key={`${from} ${to}`}
            class={`nbs-line ${lead.p === null ? "nbs-untested" : lead.p < 0.05 ? "nbs-s0" : "nbs-faint"}`}
            d={`M${left} ${y(from)}A${unit * (to - from)} ${(y(to) - y(from)) / 2} 0 0 1 ${left} ${y(to)}`}
          >
            <title>{`${reduced} in ${full}: ${lead.p === null ? "no valid test" : `p ${pValue(lead.p)}`}`}</title>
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
            {names[at]?.map((line, row, lines) => (
              <text
                key={row}
                class="nbs-axis"
                y={LINE * (row - (lines.length - 1) / 2)}
                dy="0.32em"
              >
                {line}
              </text>
            ))}
            <text x={left - 14} dy="0.32em" text-anchor="end">{`k = ${k}`}</text>
            <circle cx={left} r={3.5} fill="currentColor" />
          </g>
        ))}
      </svg>
    </figure>
  );
}

export function Tests({ content }: PanelProps<Content>) {
  if (!content.edges.length) return <TestSheet {...content.tests} />;
  return (
    <>
      <Section title="Each arc joins a model to a larger one that contains it">
        <Legend
          keys={[
            ["nbs-s0", "p < 0.05"],
            ["nbs-faint", "p ≥ 0.05"],
            content.edges.some(({ lead }) => lead.p === null) && ["nbs-untested", "No valid test"],
          ]}
        />
        <Nesting {...content} />
      </Section>
      <TestSheet {...content.tests} />
    </>
  );
}
