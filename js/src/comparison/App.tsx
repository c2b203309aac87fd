import { useEffect, useState } from "preact/hooks";
import { count } from "../format";
import type { WidgetProps } from "../mount";
import { Headline, Silence } from "../ui/fields";
import { Controls, Progress } from "./Controls";
import { Footnotes, footnotes } from "./Footnotes";
import { Panels } from "./Panels";
import { sorted } from "./sorting";
import { agree, type Overview, SETTINGS, type Sorting, type State, type View } from "./state";
import { Table } from "./Table";

const UNSORTED: Sorting = { sort: null, descending: false };
const LOCAL_PAGE = 40;

export function App({ state, kernel, silent }: WidgetProps<State>) {
  const { _overview: overview, _status: status, _view: view } = state;
  const [local, setLocal] = useState({ ...UNSORTED, page: 0 });
  const show = (changes: View) => kernel.set({ _view: { ...view, ...changes } });

  // The kernel works only when asked, a slice at a time, so a newer setting never waits long.
  useEffect(() => {
    if (status.working) kernel.send({ type: "step", turn: status.turn });
  }, [kernel, status.working, status.turn]);

  // Without a kernel, the page that is here can still be sorted.
  const inKernel = overview.paging !== null && !silent;
  const paging = inKernel && overview.paging ? overview.paging : { ...local, size: LOCAL_PAGE };
  const terms = overview.terms?.map((term) => term.name);
  const rows = inKernel
    ? overview.rows
    : sorted(overview.rows, local, terms)
        .slice(local.page * LOCAL_PAGE)
        .slice(0, LOCAL_PAGE);
  const turn = (changes: Partial<typeof local>) =>
    inKernel ? show(changes) : setLocal({ ...local, ...changes });
  const behind =
    !agree(state, overview.settings, SETTINGS) ||
    (inKernel && !agree(view, status.view, ["sort", "descending", "page"]));
  const stale = behind && !silent;
  const notes = footnotes(rows);

  return (
    <>
      <div class="nbs-heading" data-stale={stale}>
        <Headline parts={overview.headline} />
        <p class="nbs-context">{overview.context}</p>
        {overview.notes.map((note) => (
          <p key={note} class="nbs-note">
            {note}
          </p>
        ))}
      </div>
      {silent && <Silence>These are the last results, and the table still sorts.</Silence>}
      <Controls
        settings={silent ? overview.settings : state}
        options={state._options}
        problem={state._problem}
        disabled={silent}
        change={kernel.set}
      >
        {!silent && <Progress status={status} cv={overview.cv} send={kernel.send} />}
      </Controls>
      <Table
        overview={overview}
        rows={rows}
        notes={notes}
        sorting={paging}
        stale={stale}
        selected={view.selected ?? null}
        excluded={silent ? null : state.excluded}
        onSort={(sorting) => turn({ ...sorting, page: 0 })}
        onSelect={(name) => {
          const closing = name === view.selected && view.tab === "model";
          show(
            closing
              ? { selected: null, tab: null }
              : { selected: name, tab: view.tab === "pair" ? "pair" : "model" },
          );
        }}
        onExclude={(excluded) => kernel.set({ excluded })}
      />
      <Pager
        page={paging.page}
        size={paging.size}
        total={inKernel ? overview.total : overview.rows.length}
        onTurn={(page) => turn({ page })}
      />
      <Footnotes notes={notes} />
      <Panels
        state={state}
        stale={stale}
        silent={silent}
        show={show}
        run={(job) => kernel.send({ type: "run", job })}
      />
    </>
  );
}

function Pager(props: {
  page: number;
  size: number;
  total: Overview["total"];
  onTurn(page: number): void;
}) {
  const { page, size, total, onTurn } = props;
  if (total <= size) return null;
  const last = Math.min((page + 1) * size, total);
  return (
    <div class="nbs-pager">
      <span>{`${count(page * size + 1)}–${count(last)} of ${count(total)}`}</span>
      <button type="button" disabled={page === 0} onClick={() => onTurn(0)}>
        First
      </button>
      <button type="button" disabled={page === 0} onClick={() => onTurn(page - 1)}>
        Previous
      </button>
      <button type="button" disabled={last === total} onClick={() => onTurn(page + 1)}>
        Next
      </button>
    </div>
  );
}
