import { briefly } from "../../chart/labels";
import { Legend } from "../../chart/marks";
import { across } from "../../chart/Strip";
import type { Domain } from "../../chart/scale";
import { figures, fixed, interval, type Num } from "../../format";
import { Note, Sheet } from "../../ui/Sheet";
import type { PanelProps } from "../state";

type Range = [estimate: Num, lower: Num, upper: Num];

interface Effect {
  name: string;
  per_unit: boolean;
  /** The average, and then each leading model's own. */
  ranges: [Range, ...Range[]];
  domain: Domain;
}

interface Content {
  rows: Effect[];
  models: { name: string; weight: number }[];
  response: string;
  verdict: string;
  notes: string[];
}

const STEP = 7;

function Intervals({ effect, names }: { effect: Effect; names: string[] }) {
  const at = across(effect.domain);
  const height = STEP * (effect.ranges.length + 1) + 2;
  const described = effect.ranges.map(
    (range, index) => `${names[index]}: ${figures(range[0], 3)} (${interval(range[1], range[2])})`,
  );
  return (
    <svg class="nbs-strip" style={{ height }} role="img" aria-label={described.join("; ")}>
      <line class="nbs-zero" x1={at(0)} x2={at(0)} y1={0} y2={height} />
      {effect.ranges.map(([estimate, lower, upper], index) => {
        const y = STEP * (index + 1) + (index ? 2 : -1);
        return (
          estimate !== null && (
            <g key={index} class={index ? `nbs-s${index - 1}` : "nbs-pooled"}>
              <title>{described[index]}</title>
              <line
                class="nbs-whisker"
                x1={at(lower ?? estimate)}
                x2={at(upper ?? estimate)}
                y1={y}
                y2={y}
              />
              <circle cx={at(estimate)} cy={y} r={index ? 2.5 : 4} fill="currentColor" />
            </g>
          )
        );
      })}
    </svg>
  );
}

export function Effects({ content }: PanelProps<Content>) {
  const { rows, models, response, verdict, notes } = content;
  const brief = briefly(models.map(({ name }) => name));
  const names = ["Average", ...models.map(({ name }) => brief(name))];
  return (
    <>
      <p class="nbs-verdict">{verdict}</p>
      <Legend
        keys={[
          ["nbs-pooled", "Average", "dot"],
          ...models.map(({ weight }, at): [string, string, "dot"] => [
            `nbs-s${at}`,
            `${names[at + 1]} (${fixed(weight, 2)})`,
            "dot",
          ]),
        ]}
      />
      <Sheet
        name="Effects"
        rows={rows}
        columns={[
          {
            label: "Effect",
            tip: "A number's slope, or a level's difference from the reference level.",
            cell: (row) => (
              <>
                {row.name} {row.per_unit && <span class="nbs-context">per unit</span>}
              </>
            ),
          },
          {
            label: "Average",
            tip: "Over the rows, and then over all the models by weight.",
            cell: (row) => figures(row.ranges[0][0], 3),
          },
          {
            label: "95% interval",
            tip: "It includes the disagreement between models.",
            cell: (row) => interval(row.ranges[0][1], row.ranges[0][2]),
          },
          {
            label: "Beside each model's own",
            tip: "The upright line is zero. Each variable has its own scale.",
            kind: "plot",
            cell: (row) => <Intervals effect={row} names={names} />,
          },
        ]}
      />
      <Note>
        Each is the change in {response}, averaged over the rows. An effect is clear if its interval
        excludes zero; in a model without the variable it is zero.
      </Note>
      <Note>{notes.join(" ")}</Note>
    </>
  );
}
