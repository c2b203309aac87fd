import { count } from "../format";

interface Props {
  page: number;
  size: number;
  total: number;
  disabled: boolean;
  onTurn(page: number): void;
}

export function lastPage(total: number, size: number): number {
  return Math.ceil(total / size) - 1;
}

export function Pager({ page, size, total, disabled, onTurn }: Props) {
  const last = lastPage(total, size);
  if (last === 0) return null;
  const turns = { First: 0, Previous: page - 1, Next: page + 1, Last: last };
  return (
    <div class="nbs-pager">
      <span>{`${count(page * size + 1)}–${count(Math.min((page + 1) * size, total))} of ${count(total)}`}</span>
      {Object.entries(turns).map(([label, to]) => (
        <button
          key={label}
          type="button"
          disabled={disabled || to === page || to < 0 || to > last}
          onClick={() => onTurn(to)}
        >
          {label}
        </button>
      ))}
    </div>
  );
}
