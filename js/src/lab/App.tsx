import { useState } from "preact/hooks";
import type { WidgetProps } from "../mount";
import { Choice, Field, Headline, Refusal, Silence } from "../ui/fields";
import { Progress } from "../ui/Progress";
import { Tabs } from "../ui/Tabs";
import { Decomposition } from "./Decomposition";
import { Criteria, Estimates, Selection } from "./Estimates";
import { SETTINGS, type State } from "./state";

const SLIDERS = [
  ["n", "Sample size (n)"],
  ["sigma", "Noise (σ)"],
  ["spread", "Design spread"],
] as const;
const VIEWS = {
  decomposition: ["Bias and variance", Decomposition],
  estimates: ["Estimating the error", Estimates],
  criteria: ["Kullback-Leibler and AIC", Criteria],
  selection: ["Selection", Selection],
} as const;

export function App({ state, kernel, silent, waiting }: WidgetProps<State>) {
  const simulation = state._simulation;
  const [tab, setTab] = useState<keyof typeof VIEWS>("decomposition");
  // Until a model is picked, the view follows the best one.
  const [picked, setPicked] = useState("");
  const chosen = simulation.candidates.find(({ name }) => name === (picked || simulation.best));
  const settings = silent ? simulation.settings : state;
  const stale = SETTINGS.some((name) => settings[name] !== simulation.settings[name]);
  const View = VIEWS[tab][1];
  return (
    <>
      <div class="nbs-heading" data-stale={stale}>
        <Headline parts={simulation.headline} />
        <p class="nbs-context">{simulation.context}</p>
      </div>
      {silent && <Silence>This is the last simulation, and its views still work.</Silence>}
      <div class="nbs-toolbar">
        <div class="nbs-controls">
          {SLIDERS.map(([name, label]) => {
            const range = state._ranges[name];
            if (!range) return null;
            const [min, max, step] = range;
            return (
              <Field key={name} label={label}>
                {(id) => (
                  <>
                    <input
                      id={id}
                      type="range"
                      min={min}
                      max={max}
                      step={step}
                      value={settings[name]}
                      disabled={silent}
                      onInput={(event) =>
                        kernel.slide({ [name]: event.currentTarget.valueAsNumber })
                      }
                    />
                    <span class="nbs-reading">{Number(settings[name].toPrecision(4))}</span>
                  </>
                )}
              </Field>
            );
          })}
          <Choice
            label="Model"
            value={picked}
            options={[["", "The best"], ...simulation.candidates.map(({ name }) => name)]}
            onChange={setPicked}
          />
          <button
            type="button"
            disabled={silent}
            onClick={() => kernel.set({ seed: state.seed + 1 })}
          >
            Redraw
          </button>
          <Progress status={state._status} silent={silent} waiting={waiting} send={kernel.send} />
        </div>
        <Refusal problem={state._problem} />
      </div>
      {/* Below the sliders, which a new note would otherwise move from under the pointer. */}
      <div data-stale={stale}>
        {simulation.notes.map((note) => (
          <p key={note} class="nbs-note">
            {note}
          </p>
        ))}
      </div>
      <Tabs
        tabs={Object.entries(VIEWS).map(([key, [label]]) => [key, label])}
        open={tab}
        onOpen={(key) => setTab(key as typeof tab)}
      >
        <div data-stale={stale} aria-busy={stale}>
          {chosen && <View simulation={simulation} chosen={chosen} />}
        </div>
      </Tabs>
    </>
  );
}
