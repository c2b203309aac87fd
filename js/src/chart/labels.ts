import { shortened } from "../format";

function sharedStart(texts: string[][]): number {
  const [first = []] = texts;
  const differing = first.findIndex((part, at) => texts.some((text) => text[at] !== part));
  return Math.max(differing, 0);
}

/** At most `room` characters each, and never two alike. */
export function abbreviated(labels: string[], room: number): string[] {
  const letters = labels.map((label) => [...label]);
  const start = sharedStart(letters);
  const end = sharedStart(letters.map((label) => label.slice(start).reverse()));
  const cores = letters.map((label) => label.slice(start, label.length - end).join(""));
  const distinct = [labels, cores.map((core) => `${start ? "…" : ""}${core}${end ? "…" : ""}`)]
    .map((texts) => texts.map((text) => shortened(text, room)))
    .find((texts) => new Set(texts).size === texts.length);
  return (
    distinct ?? labels.map((label, at) => `${at + 1} ${shortened(label, Math.max(room - 2, 2))}`)
  );
}

/** Lines of at most `room` characters, broken between words where there are any. */
export function wrapped(text: string, room: number): string[] {
  const lines = text.match(new RegExp(`\\S.{0,${room - 1}}(?=\\s|$)|\\S{${room}}`, "gu"));
  return lines ?? [text];
}

/** Formulas that all share their left side need not repeat it. */
export function briefly(names: string[]): (name: string) => string {
  const left = names[0]?.match(/^.*? ~ /)?.[0] ?? "";
  const shared = names.every((name) => name.startsWith(left));
  return (name) => (shared ? name.slice(left.length) : name);
}
