import type { Row } from "./state";

const SHOWN = 3;

/** The distinct notes of these rows; a row's mark is its note's place in the list. */
export function footnotes(rows: Row[]): string[] {
  return [...new Set(rows.flatMap((row) => (row.on && row.note ? row.note : [])))];
}

/** As a list counts them: a to z, then aa. Digits would blend into ranks and names. */
export function letters(place: number): string {
  return place
    ? letters(Math.floor((place - 1) / 26)) + String.fromCharCode(97 + ((place - 1) % 26))
    : "";
}

export function Footnotes({ notes }: { notes: string[] }) {
  const list = (first: number, last?: number) => (
    <ol class="nbs-footnotes" start={first + 1}>
      {notes.slice(first, last).map((note) => (
        <li key={note}>{note}</li>
      ))}
    </ol>
  );
  if (notes.length <= SHOWN + 1) return notes.length ? list(0) : null;
  return (
    <>
      {list(0, SHOWN)}
      <details class="nbs-more">
        <summary>{notes.length - SHOWN} more notes</summary>
        {list(SHOWN)}
      </details>
    </>
  );
}
