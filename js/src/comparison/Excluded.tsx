import { shortened } from "../format";

const LONGEST = 60;

/** The unticked models, which in a long table may be on any page. */
export function Excluded(props: {
  names: string[];
  disabled: boolean;
  onChange(names: string[]): void;
}) {
  const { names, disabled, onChange } = props;
  if (!names.length) return null;
  return (
    <div class="nbs-excluded">
      <span>Left out; click to restore:</span>
      {names.map((name) => (
        <button
          key={name}
          type="button"
          aria-label={`Restore ${name}`}
          title={name}
          disabled={disabled}
          onClick={() => onChange(names.filter((other) => other !== name))}
        >
          {shortened(name, LONGEST)}
        </button>
      ))}
      {names.length > 1 && (
        <button type="button" disabled={disabled} onClick={() => onChange([])}>
          Restore all
        </button>
      )}
    </div>
  );
}
