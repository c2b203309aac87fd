import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { Choice, Field, NumberBox, type Problem, Refusal } from "../ui/fields";
import type { Settings, State } from "./state";

const USUAL_K = 5;

interface Props {
  settings: Settings;
  /** Unlike that of `settings`, never one that the kernel may yet refuse. */
  acceptedK: Settings["K"];
  options: State["_options"];
  problem: Problem | null;
  disabled: boolean;
  change(changes: Partial<Settings>): void;
  children: ComponentChildren;
}

function HoldOut(
  props: Pick<Props, "settings" | "disabled" | "change"> & {
    choices: Props["options"]["hold_out"];
  },
) {
  const { settings, choices } = props;
  const key = (groups: Settings["groups"]) => JSON.stringify(groups);
  // Without random effects the automatic choice is rows, and is not listed apart.
  const listed = choices.some(({ value }) => value === settings.groups);
  return (
    <Choice
      label="Hold out"
      value={key(listed ? settings.groups : false)}
      options={choices.map(({ value, label }) => [key(value), label])}
      disabled={props.disabled}
      onChange={(chosen) => {
        const choice = choices.find(({ value }) => key(value) === chosen);
        if (!choice) return;
        const fewer = Number(settings.K) > choice.most_folds ? { K: choice.most_folds } : {};
        props.change({ groups: choice.value, ...fewer });
      }}
    />
  );
}

export function Controls(props: Props) {
  const { settings, options, disabled, children } = props;
  // Entering the value that is already set changes nothing in the kernel, so it cannot clear a refusal.
  const [dismissed, dismiss] = useState<number | undefined>(undefined);
  const problem = props.problem?.count === dismissed ? null : props.problem;
  const change = (changes: Partial<Settings>) => {
    dismiss(props.problem?.count);
    props.change(changes);
  };
  const off = settings.R === 0;
  const most = options.most_folds;
  const oneOut = !options.supplied && (settings.K === "loo" || settings.K === most);
  const lastK = useRef(Math.min(USUAL_K, most - 1));
  if (typeof props.acceptedK === "number" && props.acceptedK < most)
    lastK.current = props.acceptedK;
  // K can exceed the rows only if cross-validation began switched off.
  const usableK = off && Number(settings.K) > most ? { K: most } : {};
  const fixed = disabled || options.supplied;
  return (
    <div class="nbs-toolbar">
      <div class="nbs-controls">
        <Choice
          label="Criterion"
          value={settings.criterion}
          options={options.criteria}
          disabled={disabled}
          onChange={(criterion) => change({ criterion })}
        />
        {options.hold_out.length > 0 && (
          <HoldOut
            settings={settings}
            choices={options.hold_out}
            disabled={disabled}
            change={change}
          />
        )}
        <Field label="Folds (K)">
          {(id) => (
            <>
              <NumberBox
                id={id}
                value={settings.K === "loo" ? most : settings.K}
                min={2}
                max={most}
                disabled={fixed}
                invalid={problem?.setting === "K"}
                onCommit={(K) => change({ K })}
              />
              <label class="nbs-check">
                <input
                  type="checkbox"
                  checked={oneOut}
                  disabled={fixed || most <= 2}
                  onChange={() => change({ K: oneOut ? lastK.current : "loo" })}
                />
                Leave one out
              </label>
            </>
          )}
        </Field>
        <Field label="Repeats (R)">
          {(id) => (
            <NumberBox
              id={id}
              value={settings.R}
              min={0}
              disabled={fixed || (oneOut && !off)}
              invalid={problem?.setting === "R"}
              onCommit={(R) => change({ R, ...usableK })}
            />
          )}
        </Field>
        <Choice
          label="Loss"
          value={settings.loss}
          options={options.losses}
          disabled={disabled || off}
          onChange={(loss) => change({ loss })}
        />
        <button
          type="button"
          disabled={fixed || oneOut || off}
          onClick={() => change({ seed: settings.seed + 1 })}
        >
          Reshuffle
        </button>
        {children}
      </div>
      <Refusal problem={problem} />
    </div>
  );
}
