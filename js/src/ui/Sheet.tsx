import type { ComponentChildren } from "preact";
import { useTip } from "./Tips";

export interface SheetColumn<Row> {
  label: ComponentChildren;
  tip?: string;
  /** "text" reads from the left; "plot" takes the spare width. Numbers are the default. */
  kind?: "text" | "plot";
  cell(row: Row): ComponentChildren;
}

export function Scroller({ children }: { children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must be reachable by keyboard
    <div class="nbs-scroll" tabIndex={0}>
      {children}
    </div>
  );
}

/** A plain table whose first column names the row. */
export function Sheet<Row>(props: {
  name: string;
  rows: Row[];
  columns: (SheetColumn<Row> | false)[];
}) {
  const tip = useTip();
  const columns = props.columns.filter((column) => !!column);
  const look = (column: SheetColumn<Row>, at: number) =>
    `nbs-${column.kind ?? (at ? "number" : "text")}`;
  return (
    <Scroller>
      <table class="nbs-sheet" aria-label={props.name}>
        <thead>
          <tr>
            {columns.map((column, at) => (
              <th
                key={at}
                scope="col"
                class={look(column, at)}
                tabIndex={column.tip ? 0 : undefined}
                {...tip(column.tip)}
              >
                {column.label}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {props.rows.map((row, index) => (
            <tr key={index}>
              {columns.map((column, at) =>
                at ? (
                  <td key={at} class={look(column, at)}>
                    {column.kind === "text" ? (
                      <span class="nbs-label">{column.cell(row)}</span>
                    ) : (
                      column.cell(row)
                    )}
                  </td>
                ) : (
                  <th key={at} scope="row" class="nbs-text">
                    <span class="nbs-label">{column.cell(row)}</span>
                  </th>
                ),
              )}
            </tr>
          ))}
        </tbody>
      </table>
    </Scroller>
  );
}

export function Section({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <div class="nbs-section">
      <p class="nbs-title">{title}</p>
      {children}
    </div>
  );
}

export function Note({ children }: { children: ComponentChildren }) {
  return children ? <p class="nbs-note">{children}</p> : null;
}
