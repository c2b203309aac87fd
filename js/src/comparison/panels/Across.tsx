import type { ComponentChildren } from "preact";
import { Bar } from "../../chart/Strip";
import { count, figures, fixed, type Num, pValue } from "../../format";
import { Note, Section, Sheet } from "../../ui/Sheet";
import type { PanelProps } from "../state";

type Named<Key extends string> = { name: string } & Record<Key, Num>;
type Job<Result> = (Result & { error?: string }) | null;

interface Content {
  importance: Named<"share">[];
  confidence: { count: number; names: string[] };
  simplest: string | null;
  path:
    | ({ move: string; term: string } & Record<"df" | "statistic" | "p_value" | "value", Num>)[]
    | null;
  path_criterion: string | null;
  coefficients:
    | (Named<"estimate" | "se" | "conditional" | "conditional_se"> & { note: string })[]
    | null;
  obstacle: string | null;
  resamples: number;
  bootstrap: Job<{
    resamples: number;
    models: Named<"share">[];
    terms: Named<"share">[];
    intervals: Named<"estimate" | "lower" | "upper">[] | null;
  }>;
  selection_error: Job<{ procedures: Named<"cv" | "se">[]; naive: Num; loss: string }>;
}

const PROCEDURES: Record<string, string> = { best: "Picking the best", average: "Averaging" };

function Shares({
  name,
  of,
  label,
  tip,
  rows,
}: Record<"name" | "of" | "label" | "tip", string> & { rows: Named<"share">[] }) {
  return (
    <Sheet
      name={name}
      rows={rows}
      columns={[
        { label: of, cell: (row) => row.name },
        { label, tip, cell: (row) => fixed(row.share, 3) },
        {
          label: <span class="nbs-hidden">Bar</span>,
          kind: "plot",
          cell: (row) => <Bar share={row.share} />,
        },
      ]}
    />
  );
}

function Averages({ content: { coefficients, obstacle } }: { content: Content }) {
  if (!coefficients) return <Note>{obstacle}</Note>;
  const notes = [...new Set(coefficients.flatMap((row) => row.note || []))];
  return (
    <>
      <Sheet
        name="Averaged coefficients"
        rows={coefficients}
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
      <Note>{notes.join(" ")}</Note>
    </>
  );
}

export function Across({ content, run, silent, working }: PanelProps<Content>) {
  const { confidence, simplest, path, bootstrap, selection_error: error } = content;
  const job = (
    name: string,
    result: Job<object>,
    button: string,
    purpose: string,
    shown: () => ComponentChildren,
  ) => {
    if (result) return result.error ? <Note>{result.error}</Note> : shown();
    return (
      <>
        <Note>{purpose}</Note>
        <button type="button" disabled={silent || working} onClick={() => run(name)}>
          {button}
        </button>
      </>
    );
  };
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
        {path && (
          <Section title="Stepwise path">
            <Sheet
              name="Stepwise path"
              rows={path}
              columns={[
                { label: "Step", cell: (step) => `${step.move} ${step.term}` },
                {
                  label: "df",
                  tip: "The parameters added or dropped.",
                  cell: (step) => fixed(step.df, 0),
                },
                {
                  label: "Statistic",
                  tip: "F for least squares, otherwise the likelihood ratio.",
                  cell: (step) => fixed(step.statistic, 2),
                },
                {
                  label: "p",
                  tip: "Too small to take at face value: the step was picked for it.",
                  cell: (step) => pValue(step.p_value),
                },
                {
                  label: content.path_criterion,
                  tip: "After the step.",
                  cell: (step) => fixed(step.value, 2),
                },
              ]}
            />
          </Section>
        )}
        {content.importance.length > 0 && (
          <Section title="Importance">
            <Shares
              name="Importance"
              of="Term"
              label="Weight"
              tip="The summed weight of the models that hold the term."
              rows={content.importance}
            />
          </Section>
        )}
        <Section title="Averaged coefficients">
          <Averages content={content} />
        </Section>
      </div>
      <div class="nbs-columns">
        <Section title="How often the choice holds">
          {job(
            "bootstrap",
            bootstrap,
            `Bootstrap ${count(content.resamples)} times`,
            "Resample the rows and repeat the whole selection.",
            () =>
              bootstrap && (
                <>
                  <Shares
                    name="Bootstrap wins by model"
                    of="Model"
                    label="Wins"
                    tip="The share of resamples in which it is chosen."
                    rows={bootstrap.models}
                  />
                  <Note>{`From ${count(bootstrap.resamples)} resamples.`}</Note>
                </>
              ),
          )}
        </Section>
        {bootstrap?.terms?.some(({ share }) => share !== 1) && (
          <Section title="How often each term is chosen">
            <Shares
              name="Bootstrap wins by term"
              of="Term"
              label="Wins"
              tip="The share of resamples whose winner holds it."
              rows={bootstrap.terms}
            />
          </Section>
        )}
        {bootstrap?.intervals && (
          <Section title="Intervals that include the selection">
            <Sheet
              name="Intervals after selection"
              rows={bootstrap.intervals}
              columns={[
                { label: "Coefficient", cell: (row) => row.name },
                {
                  label: "Mean",
                  tip: "Over the winners, with zero where it is left out.",
                  cell: (row) => figures(row.estimate),
                },
                {
                  label: "2.5%",
                  tip: "The lower percentile of the winners' estimates.",
                  cell: (row) => figures(row.lower),
                },
                {
                  label: "97.5%",
                  tip: "The upper percentile of the winners' estimates.",
                  cell: (row) => figures(row.upper),
                },
              ]}
            />
          </Section>
        )}
        <Section title="The error of the whole procedure">
          {job(
            "selection_error",
            error,
            "Cross-validate the selection",
            "The winner's own CV is optimistic, since the same rows chose it.",
            () =>
              error && (
                <Sheet
                  name="Selection error"
                  rows={[
                    ...error.procedures,
                    { name: "The winner's own CV", cv: error.naive, se: null },
                  ]}
                  columns={[
                    { label: "Procedure", cell: (row) => PROCEDURES[row.name] ?? row.name },
                    {
                      label: "CV",
                      tip: `The mean ${error.loss}, with the selection redone in each training set.`,
                      cell: (row) => figures(row.cv),
                    },
                    {
                      label: "SE",
                      tip: "Its standard error over rows.",
                      cell: (row) => figures(row.se, 3),
                    },
                  ]}
                />
              ),
          )}
        </Section>
      </div>
    </>
  );
}
