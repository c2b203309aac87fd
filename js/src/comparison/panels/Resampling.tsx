// The two slow checks of the whole selection, which run when asked for.
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { count, figures, type Num } from "../../format";
import { Note, Section, Sheet } from "../../ui/Sheet";
import type { PanelProps } from "../state";
import { type Listed, type Named, type ShareList, Shares } from "./shares";

type Outcome<Result> = Result | { error: string } | null;

/** Text if it is infinite. */
type Limit = Num | string;
const limit = (value: Limit) => (typeof value === "string" ? value : figures(value));

interface Bootstrap {
  models: ShareList;
  variables: ShareList;
  terms: ShareList | null;
  intervals: Listed<Named<"estimate"> & Record<"lower" | "upper", Limit>>;
}

interface SelectionError {
  procedures: Named<"cv" | "se">[];
  naive: Num;
  loss: string;
}

export interface Jobs {
  resamples: number;
  bootstrap: Outcome<Bootstrap>;
  selection_error: Outcome<SelectionError>;
}

const PROCEDURES: Record<string, string> = { best: "Picking the best", average: "Averaging" };

function Job<Result extends object>(props: {
  title: string;
  purpose: string;
  button: string;
  disabled: boolean;
  outcome: Outcome<Result>;
  onRun(): void;
  children(result: Result): ComponentChildren;
}) {
  const { outcome } = props;
  const place = useRef<HTMLFieldSetElement | null>(null);
  // The button is about to be disabled and then replaced, which would drop the focus.
  const run = () => {
    place.current?.focus({ preventScroll: true });
    props.onRun();
  };
  return (
    <Section title={props.title}>
      <fieldset class="nbs-job" ref={place} tabIndex={-1} aria-label={props.title}>
        {outcome ? (
          "error" in outcome ? (
            <Note>{outcome.error}</Note>
          ) : (
            props.children(outcome)
          )
        ) : (
          <>
            <Note>{props.purpose}</Note>
            <button type="button" disabled={props.disabled} onClick={run}>
              {props.button}
            </button>
          </>
        )}
      </fieldset>
    </Section>
  );
}

function Chosen({ noun, list }: { noun: string; list: ShareList | null }) {
  if (!list?.rows.length) return null;
  return (
    <Section title={`How often each ${noun.toLowerCase()} is chosen`}>
      <Shares
        name={`Bootstrap wins by ${noun.toLowerCase()}`}
        of={noun}
        label="Wins"
        tip="The share of resamples whose winner uses it."
        list={list}
      />
    </Section>
  );
}

function Intervals({ rows, notes }: Bootstrap["intervals"]) {
  return (
    <Section title="Intervals that include the selection">
      {rows.length > 0 && (
        <Sheet
          name="Intervals after selection"
          rows={rows}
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
              cell: (row) => limit(row.lower),
            },
            {
              label: "97.5%",
              tip: "The upper percentile of the winners' estimates.",
              cell: (row) => limit(row.upper),
            },
          ]}
        />
      )}
      <Note>{notes.join(" ")}</Note>
    </Section>
  );
}

function Errors({ procedures, naive, loss }: SelectionError) {
  return (
    <Sheet
      name="Selection error"
      rows={[...procedures, { name: "The winner's own CV", cv: naive, se: null }]}
      columns={[
        { label: "Procedure", cell: (row) => PROCEDURES[row.name] ?? row.name },
        {
          label: "CV",
          tip: `The mean ${loss}, with the selection redone in each training set.`,
          cell: (row) => figures(row.cv),
        },
        { label: "SE", tip: "Its standard error over rows.", cell: (row) => figures(row.se, 3) },
      ]}
    />
  );
}

export function Resampling({ content, run, silent, working }: PanelProps<Jobs>) {
  const { bootstrap } = content;
  return (
    <div class="nbs-columns">
      <Job
        title="How often the choice holds"
        purpose="Resample the rows and repeat the whole selection."
        button={`Bootstrap ${count(content.resamples)} times`}
        disabled={silent || working}
        outcome={bootstrap}
        onRun={() => run("bootstrap")}
      >
        {({ models }: Bootstrap) => (
          <Shares
            name="Bootstrap wins by model"
            of="Model"
            label="Wins"
            tip="The share of resamples in which it is chosen."
            list={models}
          />
        )}
      </Job>
      {bootstrap && !("error" in bootstrap) && (
        <>
          <Chosen noun="Variable" list={bootstrap.variables} />
          <Chosen noun="Term" list={bootstrap.terms} />
          <Intervals {...bootstrap.intervals} />
        </>
      )}
      <Job
        title="The error of the whole procedure"
        purpose="The winner's own CV is optimistic, since the same rows chose it."
        button="Cross-validate the selection"
        disabled={silent || working}
        outcome={content.selection_error}
        onRun={() => run("selection_error")}
      >
        {(errors: SelectionError) => <Errors {...errors} />}
      </Job>
    </div>
  );
}
