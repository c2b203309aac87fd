import { Chart } from "../chart/Chart";
import { Band, Dots, type Key, Legend, Line } from "../chart/marks";
import { byLevel, fromZero, span } from "../chart/scale";
import { fixed, type Num } from "../format";
import { Sheet } from "../ui/Sheet";
import type { Candidate, Simulation, ViewProps } from "./state";

const PARTS = [
  ["noise", "nbs-fill nbs-plain", "Irreducible error"],
  ["variance", "nbs-fill nbs-s0", "Variance"],
  ["bias2", "nbs-fill nbs-s4", "Squared bias"],
] as const;
const HEIGHT = 250;

export function column(simulation: Simulation, name: string): Num[] {
  return simulation.candidates.map(({ figures }) => figures[name] ?? null);
}

/** Enough decimals for three figures of the noise variance. */
export function decimals(simulation: Simulation): number {
  return Math.min(12, Math.max(0, 2 - Math.floor(2 * Math.log10(simulation.settings.sigma))));
}

export function Decomposition({ simulation, chosen }: ViewProps) {
  const { grid, truth, sample, candidates } = simulation;
  const label = simulation.held
    ? `${simulation.x_label}, at ${simulation.held}`
    : simulation.x_label;
  const x = { label, domain: span(grid) };
  const noise = grid.map(() => chosen.figures.noise ?? 0);
  const withVariance = noise.map((value, at) => value + (chosen.variance[at] ?? 0));
  const total = withVariance.map((value, at) => value + (chosen.bias2[at] ?? 0));
  const layers = [grid.map(() => 0), noise, withVariance, total];
  const figure = (label: string, name: string, tip: string) => ({
    label,
    tip,
    cell: ({ figures }: Candidate) => fixed(figures[name] ?? null, decimals(simulation)),
  });
  return (
    <div class="nbs-charts nbs-roomy nbs-mixed">
      <div>
        <Chart
          title={`${chosen.name}, fitted to ${chosen.curves.length} of the data sets`}
          summary="Fitted curves around the truth"
          x={x}
          y={{ label: simulation.y_label, domain: span(sample.y, truth) }}
          height={HEIGHT}
          data={chosen}
        >
          {(scales) => (
            <>
              <Dots scales={scales} {...sample} look="nbs-ghost" />
              {chosen.curves.map((curve, at) => (
                <Line key={at} scales={scales} x={grid} y={curve} look="nbs-draw" />
              ))}
              <Line scales={scales} x={grid} y={truth} look="nbs-average" />
              <Line scales={scales} x={grid} y={chosen.mean} look="nbs-s1" />
            </>
          )}
        </Chart>
        <Legend
          keys={[
            ["nbs-average", "Truth"],
            ["nbs-s1", "Mean fit"],
            ["nbs-s0", "Single fits"],
            [
              "nbs-ghost",
              simulation.held ? "One data set, moved to these values" : "One data set",
              "dot",
            ],
          ]}
        />
      </div>
      <div>
        <Chart
          title="Prediction error, averaged over the design"
          summary="Squared bias, variance and irreducible error, stacked by candidate"
          x={byLevel(simulation.tick_label, simulation.ticks)}
          y={{
            label: "Mean squared error",
            domain: fromZero(column(simulation, "prediction_error")),
          }}
          height={HEIGHT}
          data={chosen}
        >
          {(scales) =>
            candidates.map(({ name, figures }, at) => {
              let top = 0;
              return (
                <g key={name} opacity={name === chosen.name ? 1 : 0.6}>
                  {PARTS.map(([part, look]) => {
                    const [low, high] = [top, top + (figures[part] ?? 0)];
                    top = high;
                    return (
                      <Band
                        key={part}
                        scales={scales}
                        x={[at - 0.36, at + 0.36]}
                        lower={[low, low]}
                        upper={[high, high]}
                        look={look}
                      />
                    );
                  })}
                </g>
              );
            })
          }
        </Chart>
        <Legend keys={PARTS.map(([, look, label]): Key => [look, label, "band"]).reverse()} />
      </div>
      <Chart
        title={`Prediction error of ${chosen.name} along ${simulation.x_label}`}
        summary="Squared bias, variance and irreducible error along the predictor"
        x={x}
        y={{ label: "Squared error", domain: fromZero(total) }}
        height={HEIGHT}
        data={chosen}
      >
        {(scales) =>
          PARTS.map(([part, look], at) => (
            <Band
              key={part}
              scales={scales}
              x={grid}
              lower={layers[at] ?? []}
              upper={layers[at + 1] ?? []}
              look={look}
            />
          ))
        }
      </Chart>
      <Sheet
        name="Bias and variance"
        rows={candidates}
        columns={[
          {
            label: "Model",
            cell: ({ name }) => (name === simulation.best ? <strong>{name}</strong> : name),
          },
          figure("Bias²", "bias2", "The squared distance from the mean fit to the truth."),
          figure("Variance", "variance", "How much the fit varies from one data set to the next."),
          figure("Noise", "noise", "The variance that no model can remove."),
          figure(
            "Error",
            "prediction_error",
            "Their sum: the expected squared error on a new observation.",
          ),
        ]}
      />
    </div>
  );
}
