import { count, figures, fixed, interval, type Num, pValue } from "../../format";
import { Note, Section, Sheet } from "../../ui/Sheet";
import type { PanelProps } from "../state";
import { type Jobs, Resampling } from "./Resampling";
import { type Listed, type Named, type ShareList, Shares } from "./shares";

interface Path {
  steps: ({ move: string; term: string } & Record<"df" | "statistic" | "p_value" | "value", Num>)[];
  criterion: string;
  clustered: boolean;
}

interface Importance {
  variables: ShareList;
  /** Null if the terms are just the variables. */
  terms: ShareList | null;
  models: number;
}

interface Content extends Jobs {
  importance: Importance | null;
  confidence: { count: number; names: string[] };
  simplest: string | null;
  path: Path | null;
  coefficients: Listed<
    Named<"estimate" | "se" | "lower" | "upper" | "conditional" | "conditional_se">
  >;
}

function Steps({ steps, criterion, clustered }: Path) {
  return (
    <Section title="Stepwise path">
      <Sheet
        name="Stepwise path"
        rows={steps}
        columns={[
          { label: "Step", cell: (step) => `${step.move} ${step.term}` },
          {
            label: "df",
            tip: "The parameters added or dropped.",
            cell: (step) => fixed(step.df, 0),
          },
          {
            label: clustered ? "Clustered F" : "Statistic",
            tip: clustered
              ? "F, from a Wald test that allows for the declared groups."
              : "F for least squares, otherwise the likelihood ratio.",
            cell: (step) => fixed(step.statistic, 2),
          },
          {
            label: "p",
            tip: "Too small to take at face value: the step was picked for it.",
            cell: (step) => pValue(step.p_value),
          },
          {
            label: criterion,
            tip: "After the step.",
            cell: (step) => fixed(step.value, 2),
          },
        ]}
      />
      <Note>
        There is no importance: the models on a path do not give each term an equal chance.
      </Note>
    </Section>
  );
}

function Weights({ variables, terms, models }: Importance) {
  return (
    <>
      {variables.rows.length > 0 && (
        <Section title="Importance by variable">
          <Shares
            name="Importance by variable"
            of="Variable"
            label="Weight"
            tip="The summed weight of the models that use the column, in any term."
            list={variables}
            among={models}
          />
        </Section>
      )}
      {terms && (
        <Section title="Importance by term">
          <Shares
            name="Importance by term"
            of="Term"
            label="Weight"
            tip="The summed weight of the models that hold this very term."
            list={terms}
          />
        </Section>
      )}
    </>
  );
}

function Averages({ rows, notes }: Content["coefficients"]) {
  return (
    <Section title="Averaged coefficients">
      {rows.length > 0 && (
        <Sheet
          name="Averaged coefficients"
          rows={rows}
          columns={[
            { label: "Name", cell: (row) => row.name },
            {
              label: "Full",
              tip: "The average over all models, with zero where a model leaves it out.",
              cell: (row) => figures(row.estimate),
            },
            {
              label: "SE",
              tip: "It includes the disagreement between models.",
              cell: (row) => figures(row.se),
            },
            {
              label: "95% interval",
              tip: "From the models' tail areas. It can end at zero, where a model leaves it out.",
              cell: (row) => interval(row.lower, row.upper),
            },
            {
              label: "Conditional",
              tip: "The average over the models that hold it.",
              cell: (row) => figures(row.conditional),
            },
            {
              label: "SE",
              tip: "It includes the disagreement between those models.",
              cell: (row) => figures(row.conditional_se),
            },
          ]}
        />
      )}
      <Note>{notes.join(" ")}</Note>
    </Section>
  );
}

export function Across(props: PanelProps<Content>) {
  const { confidence, simplest, path, importance, coefficients } = props.content;
  const others = confidence.count - confidence.names.length;
  return (
    <>
      <p class="nbs-verdict">
        The 95% confidence set holds{" "}
        {confidence.count === 1 ? "one model" : `${count(confidence.count)} models`}
        {others ? "" : `: ${confidence.names.join("; ")}`}.
        {simplest && (
          <>
            {" "}
            The simplest model within one standard error of the best CV is{" "}
            <strong>{simplest}</strong>.
          </>
        )}
      </p>
      <div class="nbs-columns">
        {path && <Steps {...path} />}
        {importance && <Weights {...importance} />}
        <Averages {...coefficients} />
      </div>
      <Resampling {...props} />
    </>
  );
}
