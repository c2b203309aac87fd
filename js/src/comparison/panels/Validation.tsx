import { Gallery, type Plots } from "../../chart/Gallery";
import { briefly } from "../../chart/labels";
import { Legend } from "../../chart/marks";
import { across, Strip, StripAxis } from "../../chart/Strip";
import { span } from "../../chart/scale";
import { fixed, type Num } from "../../format";
import { median } from "../../numbers";
import { Note, Section, Sheet } from "../../ui/Sheet";
import type { PanelProps } from "../state";

type Spread = { name: string; training: Num } & Record<
  "min" | "q1" | "mean" | "q3" | "max",
  number
>;

interface Content {
  models: Spread[];
  notes: string[];
  repeats: number;
  loss: string;
  decimals: number | null;
  galleries: Plots[];
}

const TICKS = 4;

export function Validation({ content }: PanelProps<Content>) {
  return (
    <>
      <Repeats {...content} />
      {content.galleries.map((gallery) => (
        <Gallery key={gallery.title} {...gallery} />
      ))}
    </>
  );
}

function Repeats({ models, notes, repeats, loss, decimals }: Content) {
  if (!models.length) return <Note>{notes.join(" ")}</Note>;
  const lows = models.flatMap((model) => [model.training ?? model.min, model.min]);
  const least = Math.min(...lows);
  // One wild repeat runs off the end rather than squeezing the rest together.
  const reach = least + 6 * ((median(models.map(({ q3 }) => q3)) ?? least) - least);
  const domain = span(
    [...lows, ...models.map((model) => model.max)].map((value) => Math.min(value, reach)),
  );
  const at = across(domain);
  const figure = (label: string, key: Exclude<keyof Spread, "name">, tip: string) => ({
    label,
    tip,
    cell: (model: Spread) => fixed(model[key], decimals),
  });
  const brief = briefly(models.map(({ name }) => name));
  const several = repeats > 1;
  return (
    <Section
      title={`Mean ${loss} ${several ? `over ${repeats} repeats` : "on held-out rows"}, beside the training error`}
    >
      <Legend
        keys={[
          ["nbs-s1", "Training error", "ring"],
          ["nbs-s0", "Mean", "dot"],
          several && ["nbs-s0", "Quartiles", "band"],
          several && ["nbs-s0", "Range"],
        ]}
      />
      <Sheet
        name="Cross-validation over repeats"
        rows={models}
        columns={[
          {
            label: "Model",
            tip: "In order of mean held-out loss.",
            cell: (model) => brief(model.name),
          },
          {
            label: (
              <>
                <span class="nbs-hidden">Plot</span>
                <StripAxis domain={domain} ticks={TICKS} />
              </>
            ),
            kind: "plot",
            cell: (model) => (
              <Strip domain={domain} ticks={TICKS}>
                <g class="nbs-s0">
                  <line class="nbs-whisker" x1={at(model.min)} x2={at(model.max)} y1={9} y2={9} />
                  <line class="nbs-box" x1={at(model.q1)} x2={at(model.q3)} y1={9} y2={9} />
                  {model.mean <= domain[1] && (
                    <circle cx={at(model.mean)} cy={9} r={3.5} fill="currentColor" />
                  )}
                </g>
                {model.max > domain[1] && (
                  <text x="100%" y={13}>
                    →
                  </text>
                )}
                {model.training !== null && (
                  <svg
                    role="presentation"
                    x={at(model.training)}
                    y={9}
                    overflow="visible"
                    class="nbs-s1"
                  >
                    <path class="nbs-cross" d="M0-5l5 5-5 5-5-5z" />
                  </svg>
                )}
              </Strip>
            ),
          },
          figure("Training", "training", "The loss on the rows that the model was fitted to."),
          several && figure("Min", "min", "The lowest of the repeats."),
          several && figure("Q1", "q1", "The lower quartile of the repeats."),
          figure("Mean", "mean", "The mean of the repeats: the table's CV."),
          several && figure("Q3", "q3", "The upper quartile of the repeats."),
          several && figure("Max", "max", "The highest of the repeats."),
        ]}
      />
      <Note>
        The gap from the training error to the mean is the model's optimism.
        {several &&
          " The spread comes from reshuffling these rows, and says nothing of other data."}
      </Note>
      <Note>{notes.join(" ")}</Note>
    </Section>
  );
}
