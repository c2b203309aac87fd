import { Chart } from "../chart/Chart";
import { Dots, type Key, Legend, Line } from "../chart/marks";
import { Bar } from "../chart/Strip";
import { byLevel, type Domain, fromZero, span } from "../chart/scale";
import { fixed, percent } from "../format";
import { Note, Section, Sheet } from "../ui/Sheet";
import { column, decimals } from "./Decomposition";
import type { Candidate, Simulation, ViewProps } from "./state";

type Series = [column: string, look: string, label: string];

function ByCandidate(props: {
  simulation: Simulation;
  title: string;
  label: string;
  domain: Domain;
  series: Series[];
}) {
  const { simulation, title, label, domain, series } = props;
  const x = simulation.candidates.map((_, at) => at);
  return (
    <div>
      <Chart
        title={title}
        summary={title}
        x={byLevel(simulation.tick_label, simulation.ticks)}
        y={{ label, domain }}
        height={250}
        data={simulation}
      >
        {(scales) =>
          series.map(([name, look]) => (
            <g key={name}>
              <Line scales={scales} x={x} y={column(simulation, name)} look={look} />
              <Dots scales={scales} x={x} y={column(simulation, name)} look={look} />
            </g>
          ))
        }
      </Chart>
      <Legend keys={series.map(([, look, text]): Key => [look, text])} />
    </div>
  );
}

export function Estimates({ simulation, chosen }: ViewProps) {
  const { schemes } = simulation;
  const truth = column(simulation, "prediction_error");
  const figure = (label: string, suffix: string, tip: string) => ({
    label,
    tip,
    cell: ([name]: [string, string]) =>
      fixed(chosen.figures[name + suffix] ?? null, decimals(simulation)),
  });
  return (
    <>
      <div class="nbs-charts nbs-roomy nbs-mixed">
        <ByCandidate
          simulation={simulation}
          title="The true error, and what each method says on average"
          label="Mean squared error"
          domain={[0, 1.4 * fromZero(truth)[1]]}
          series={[
            ["prediction_error", "nbs-average", "True"],
            ["training_error", "nbs-s1", "Training"],
            ...schemes.map(
              ([name, label], at): Series => [name, `nbs-s${[3, 0, 2, 4][at]}`, label],
            ),
          ]}
        />
        <ByCandidate
          simulation={simulation}
          title="R² on the training data rewards size"
          label="R²"
          domain={span(column(simulation, "r2"), column(simulation, "new_r2"))}
          series={[
            ["new_r2", "nbs-average", "On new data"],
            ["r2", "nbs-s1", "On the training data"],
          ]}
        />
      </div>
      <Section
        title={`Cross-validation as an estimate of the error of ${chosen.name}, which is ${fixed(chosen.figures.prediction_error ?? null, decimals(simulation))}`}
      >
        <Sheet
          name="Bias and variance of cross-validation"
          rows={schemes}
          columns={[
            { label: "Method", cell: ([, label]) => label },
            figure("Mean", "", "What it says, on average over the data sets."),
            figure(
              "Bias",
              "_bias",
              "Its mean less the true error. Smaller training sets make it too high.",
            ),
            figure(
              "SD",
              "_sd",
              "How much it varies from one data set to the next: the root of its variance.",
            ),
          ]}
        />
      </Section>
    </>
  );
}

export function Criteria({ simulation }: ViewProps) {
  const series: Series[] = [
    ["kl", "nbs-average", "True"],
    ["AICc", "nbs-s0", "AICc"],
    ["AIC", "nbs-s1", "AIC"],
    ["deviance", "nbs-s2", "−2 logLik"],
  ];
  const figure = (label: string, name: string, tip: string) => ({
    label,
    tip,
    cell: ({ figures }: Candidate) => fixed(figures[name] ?? null, 1),
  });
  return (
    <>
      <div class="nbs-charts nbs-roomy nbs-mixed">
        <ByCandidate
          simulation={simulation}
          title="The expected Kullback-Leibler loss, and its estimates"
          label="−2 × log-likelihood"
          domain={span(...series.map(([name]) => column(simulation, name)))}
          series={series}
        />
        <Sheet
          name="Kullback-Leibler loss and criteria"
          rows={simulation.candidates}
          columns={[
            { label: "Model", cell: ({ name }) => name },
            figure("True", "kl", "−2 times the expected log-likelihood of new data under the fit."),
            figure("AICc", "AICc", "Its mean over the data sets."),
            figure("AIC", "AIC", "Its mean over the data sets."),
            figure("−2 logLik", "deviance", "On the data that were fitted, with no penalty."),
          ]}
        />
      </div>
      <Note>
        The true value is twice the Kullback-Leibler divergence plus a constant that all models
        share. Lower the sample size to see AIC fall behind it.
      </Note>
    </>
  );
}

export function Selection({ simulation }: ViewProps) {
  const { selection, candidates } = simulation;
  return (
    <>
      <Section title="How often each method picks each model">
        <Sheet
          name="Selection frequencies"
          rows={candidates}
          columns={[
            {
              label: "Model",
              cell: ({ name }) => (name === simulation.best ? <strong>{name}</strong> : name),
            },
            ...selection.map(({ name, column: key }) => ({
              label: name,
              tip: `The share of data sets in which ${name} picks the model.`,
              kind: "plot" as const,
              cell: ({ figures }: Candidate) => (
                <div class="nbs-share">
                  <span>{percent(figures[key] ?? null)}</span>
                  <Bar share={figures[key] ?? null} />
                </div>
              ),
            })),
            {
              label: "Coverage",
              tip: "How often its 95% interval covers the truth when the model is fixed in advance.",
              cell: ({ figures }) => percent(figures.coverage ?? null),
            },
          ]}
        />
      </Section>
      <Section title="What the picked model is worth">
        <Sheet
          name="Coverage after selection"
          rows={selection}
          columns={[
            { label: "Picked by", cell: ({ name }) => name },
            {
              label: "Error of the curve",
              tip: "The mean squared distance from the picked fit to the truth.",
              cell: ({ mse }) => fixed(mse, decimals(simulation) + 1),
            },
            {
              label: "95% interval covers",
              tip: "How often the picked model's interval for the mean covers the truth, over the design.",
              cell: ({ coverage }) =>
                fixed(coverage === null ? null : 100 * coverage, 1).concat("%"),
            },
          ]}
        />
      </Section>
    </>
  );
}
