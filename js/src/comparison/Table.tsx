import { briefly } from "../chart/labels";
import { count } from "../format";
import { Scroller } from "../ui/Sheet";
import { moveFocus } from "../ui/Tabs";
import { useTip } from "../ui/Tips";
import { type Column, columns } from "./columns";
import { letters } from "./Footnotes";
import { nextSorting } from "./sorting";
import type { Overview, Row, Sorting } from "./state";

interface Props {
  overview: Overview;
  rows: Row[];
  notes: string[];
  sorting: Sorting;
  stale: boolean;
  selected: string | null;
  /** Null when models cannot be switched. */
  excluded: string[] | null;
  onSort(sorting: Sorting): void;
  onSelect(name: string): void;
  onExclude(excluded: string[]): void;
}

const MODEL = {
  key: "name",
  label: "Model",
  tip: "Select a model for its diagnostics, or untick it to leave it out of the weights.",
  look: "nbs-text",
};

export function Table(props: Props) {
  const { overview, rows, notes, selected, excluded } = props;
  const tip = useTip();
  const byRank = overview.by_rank;
  // A search's names are cut to fit, and would all begin with its response.
  const brief = briefly(overview.terms ? rows.map(({ name }) => name) : []);
  const numbers = columns(overview, rows);
  const sorting =
    props.sorting.sort === null ? { sort: "value", descending: false } : props.sorting;
  const ranked = props.sorting.sort !== null || overview.top_weight !== null;

  const header = ({ key, label, tip: text, look = "", guide }: Omit<Column, "cell">) => (
    <th
      key={key}
      scope="col"
      onClick={() => props.onSort(nextSorting(ranked ? sorting : props.sorting, key))}
      class={look}
      aria-sort={
        ranked && key === sorting.sort
          ? sorting.descending
            ? "descending"
            : "ascending"
          : undefined
      }
    >
      <button type="button" {...tip(text)}>
        {label}
      </button>
      {guide}
    </th>
  );

  const line = (row: Row) => {
    const mark = row.on ? notes.indexOf(row.note) + 1 : 0;
    const on = excluded ? !excluded.includes(row.name) : row.on;
    const toggle = () =>
      excluded &&
      props.onExclude(on ? [...excluded, row.name] : excluded.filter((name) => name !== row.name));
    return (
      <tr
        key={row.name}
        data-off={!row.on}
        data-selected={row.name === selected}
        onClick={(event) => event.target instanceof HTMLInputElement || props.onSelect(row.name)}
      >
        <th scope="row" class="nbs-text">
          <div class="nbs-name">
            <input
              type="checkbox"
              aria-label={`Include ${row.name}`}
              checked={on}
              disabled={!excluded}
              onChange={toggle}
            />
            <button
              type="button"
              aria-pressed={row.name === selected}
              data-mark={mark ? letters(mark) : undefined}
              title={overview.terms ? row.name : undefined}
              {...tip(mark ? row.note : undefined)}
            >
              {byRank && <span aria-hidden="true">{row.rank ? count(row.rank) : "–"}</span>}
              <span class={byRank ? "nbs-hidden" : undefined}>
                <span class="nbs-hidden">{row.name.slice(0, -brief(row.name).length)}</span>
                {brief(row.name)}
              </span>
            </button>
          </div>
        </th>
        {numbers.map((column) => (
          <td key={column.key} class={column.look}>
            {column.cell(row)}
          </td>
        ))}
      </tr>
    );
  };

  return (
    <Scroller>
      <table
        class={`nbs-table ${overview.terms ? "nbs-search" : ""}`}
        style={{ "--terms": overview.terms?.length ?? 0 }}
        aria-label="Model comparison"
        aria-busy={props.stale}
        data-stale={props.stale}
      >
        <thead>
          <tr>{[MODEL, ...numbers].map(header)}</tr>
        </thead>
        <tbody onKeyDown={(event) => moveFocus(event, "button", "ArrowUp", "ArrowDown")}>
          {rows.map(line)}
        </tbody>
      </table>
    </Scroller>
  );
}
