// Edits to a formula's text. The kernel alone decides what the text means.

const QUOTED = /`[^`]*`|"[^"]*"|'[^']*'/g;

/** The text with all that is in quotes or brackets blanked out, at the same length. */
function outside(text: string): string {
  let depth = 0;
  return text
    .replace(QUOTED, (quoted) => "_".repeat(quoted.length))
    .replace(/./gs, (sign) => {
      if ("([".includes(sign)) depth++;
      return (")]".includes(sign) ? depth-- : depth) > 0 ? "_" : sign;
    });
}

/** The response, and what is summed on the right. */
export function split(formula: string): [string, string[]] {
  const plain = outside(formula);
  const tilde = plain.indexOf("~");
  if (tilde < 0) return [formula.trim(), []];
  let at = tilde + 1;
  const terms = plain
    .slice(at)
    .split("+")
    .map(({ length }) => {
      at += length + 1;
      return formula.slice(at - length - 1, at - 1).trim();
    });
  return [formula.slice(0, tilde).trim(), terms.filter((term) => term && term !== "1")];
}

export function joined(response: string, terms: string[]): string {
  return `${response} ~ ${terms.join(" + ") || 1}`;
}

/** Of each pair of main effects. */
export function interactions(terms: string[]): string[] {
  const main = terms.filter(
    (term) => !(/^(\d|(s|offset)?\()/.test(term) || /[-:*/^]/.test(outside(term))),
  );
  return main.flatMap((one, at) => main.slice(at + 1).map((other) => `${one}:${other}`));
}

/** The name that ends at the caret, and the columns that it may be the start of. */
export function completions(before: string, columns: string[]): [string, string[]] {
  const open = before.replace(QUOTED, " ");
  const word = (/`.*/.exec(open) ?? /[\p{L}\p{N}_.]*$/u.exec(open))?.[0] ?? "";
  const fold = (name: string) => name.replaceAll("`", "").toLowerCase();
  const found = columns.filter((name) => word && fold(name).startsWith(fold(word)));
  return [word, found.sort((one, other) => Number(other === word) - Number(one === word))];
}
