import type { WidgetProps } from "../mount";
import { Headline, Silence } from "../ui/fields";
import { Progress } from "../ui/Progress";
import { useSteady } from "../ui/steady";
import { Controls } from "./Controls";
import { Excluded } from "./Excluded";
import { Editing } from "./editor/Editing";
import { Footnotes, footnotes } from "./Footnotes";
import { lastPage, Pager } from "./Pager";
import { Panels } from "./Panels";
import { sorted } from "./sorting";
import { agree, SETTINGS, type State, type View } from "./state";
import { Table } from "./Table";

const LOCAL_PAGE = 40;

export function App({ state, kernel, silent, waiting }: WidgetProps<State>) {
  const { _overview: overview, _status: status, _view: view } = state;
  const show = (changes: View) => kernel.set({ _view: { ...view, ...changes } });

  const { paging, total, cv } = overview;
  const sorting = { sort: view.sort ?? null, descending: view.descending ?? false };
  const size = paging?.size ?? LOCAL_PAGE;
  const page = paging && silent ? paging.page : Math.min(view.page ?? 0, lastPage(total, size));
  // Without a kernel, the page that is here can still be sorted.
  const inKernel = paging !== null && !silent;
  const here = inKernel ? overview.rows : sorted(overview, sorting);
  const rows = paging ? here : here.slice(page * size, (page + 1) * size);
  const settings = silent ? overview.settings : state;
  const stale =
    kernel.editing ||
    !agree(settings, overview.settings, SETTINGS) ||
    (inKernel && !agree(view, status.view, ["sort", "descending", "page"]));
  const notes = footnotes(rows);
  const otherWork = status.working && status.working !== "Cross-validating";
  const counting = cv && cv.done < cv.repeats && cv.repeats > 1 && !otherWork;
  const steady = useSteady(
    JSON.stringify([overview.headline, overview.notes, state._problem, status.working, waiting]),
  );
  const exclude = (excluded: string[]) => kernel.set({ excluded });
  const edit = (request: object) => kernel.editing || kernel.send({ type: "edit", ...request });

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
        settings={settings}
        acceptedK={overview.settings.K}
        options={state._options}
        problem={state._problem?.setting === "model" ? null : state._problem}
        disabled={silent}
        change={kernel.set}
      >
        <Progress
          status={status}
          done={counting ? `${cv.done} of ${cv.repeats} repeats` : null}
          silent={silent}
          waiting={waiting}
          send={kernel.send}
        />
      </Controls>
      <div ref={steady}>
        <Table
          overview={overview}
          rows={rows}
          notes={notes}
          sorting={sorting}
          stale={stale}
          selected={view.selected ?? null}
          excluded={silent ? null : state.excluded}
          onSort={(next) => show({ ...next, page: 0 })}
          onSelect={(name) => {
            const tab = view.tab === "pair" || view.tab === "summary" ? view.tab : "model";
            const closing = name === view.selected && view.tab === tab && tab !== "pair";
            show(closing ? { selected: null, tab: null } : { selected: name, tab });
          }}
          onExclude={exclude}
        />
      </div>
      <Pager
        page={page}
        size={size}
        total={total}
        disabled={silent && paging !== null}
        onTurn={(to) => show({ page: to })}
      />
      <Excluded names={settings.excluded} disabled={silent} onChange={exclude} />
      <Footnotes notes={notes} />
      {state._options.editable && !silent && <Editing state={state} show={show} edit={edit} />}
      <Panels
        state={state}
        stale={stale}
        silent={silent}
        show={show}
        edit={edit}
        run={(job) => kernel.send({ type: "run", job })}
      />
    </>
  );
}
