import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { Choice, Field, NumberBox, type Problem, Refusal } from "../ui/fields";
import type { Overview, Settings, State, Status } from "./state";

const LOSSES: Record<string, string> = {
  auto: "Automatic",
  mse: "Squared error",
  mae: "Absolute error",
  log: "Log loss",
};

interface Props {
  settings: Settings;
  options: State["_options"];
  problem: Problem | null;
  disabled: boolean;
  change(changes: Partial<Settings>): void;
  children: ComponentChildren;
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
  const oneOut = settings.K === "loo";
  const lastK = useRef(5);
  if (typeof settings.K === "number" && settings.K <= options.most_folds)
    lastK.current = settings.K;
  const fixed = disabled || options.supplied;
  const off = settings.R === 0;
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
        <Field label="Folds (K)">
          {(id) => (
            <>
              <NumberBox
                id={id}
                value={oneOut ? options.most_folds : Number(settings.K)}
                min={2}
                max={options.most_folds}
                disabled={fixed}
                invalid={problem?.setting === "K"}
                onCommit={(K) => change({ K })}
              />
              <label class="nbs-check">
                <input
                  type="checkbox"
                  checked={oneOut}
                  disabled={fixed}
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
              value={Number(settings.R)}
              min={0}
              disabled={fixed || (oneOut && !off)}
              invalid={problem?.setting === "R"}
              onCommit={(R) => change({ R })}
            />
          )}
        </Field>
        <Choice
          label="Loss"
          value={settings.loss}
          options={options.losses.map((loss) => [loss, LOSSES[loss] ?? loss])}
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

export function Progress(props: {
  status: Status;
  cv: Overview["cv"];
  send(message: object): void;
}) {
  const { status, cv, send } = props;
  const repeats =
    cv && cv.done < cv.repeats && cv.repeats > 1 ? `${cv.done} of ${cv.repeats} repeats` : null;
  if (status.working) {
    return (
      <div class="nbs-progress">
        <span>
          {status.working === "Cross-validating" && repeats ? repeats : `${status.working}…`}
          <progress aria-label={status.working} value={status.progress} />
        </span>
        {status.stoppable && (
          <button type="button" onClick={() => send({ type: "stop" })}>
            Stop
          </button>
        )}
      </div>
    );
  }
  return status.stopped ? (
    <div class="nbs-progress">
      <span role="status">{repeats ? `Stopped at ${repeats}` : "Stopped"}</span>
      <button type="button" onClick={() => send({ type: "run" })}>
        Resume
      </button>
    </div>
  ) : null;
}
