import type { ComponentChildren } from "preact";
import { across, Bar, Strip, StripAxis } from "../chart/Strip";
import { type Domain, span } from "../chart/scale";
import { fixed } from "../format";
import { median } from "../numbers";
import type { Overview, Row } from "./state";

export interface Column {
  key: string;
  label: string;
  tip: string;
  look?: string;
  /** Drawn under the label. */
  guide?: ComponentChildren;
  cell(row: Row): ComponentChildren;
}

const MEANINGS: Record<string, string> = {
  AIC: "Akaike's criterion, 2k − 2 logLik",
  AICc: "Akaike's criterion with a correction for small samples",
  BIC: "The Bayesian criterion, k log n − 2 logLik",
  QAIC: "AIC with the log-likelihood divided by the overdispersion, c-hat",
  QAICc: "AICc with the log-likelihood divided by the overdispersion, c-hat",
};
const TICKS = 3;
const EDF: Column = {
  key: "edf",
  label: "edf",
  tip: "The effective degrees of freedom of the model's smooths: 1 for a straight line. k counts two for each, a slope and a variance. In a search, only the leading models show it.",
  cell: (row) => fixed(row.edf ?? null, 1),
};

/** One wild score must not squeeze the others together, so it runs off the end. */
export function cvDomain(rows: Row[]): Domain {
  const scored = rows.flatMap(({ cv, cv_delta_se, on }) =>
    cv === null || !on ? [] : [{ cv, se: cv_delta_se ?? 0 }],
  );
  const best = Math.min(...scored.map(({ cv }) => cv));
  const typical = median(scored.map(({ cv }) => cv - best)) ?? 0;
  const near = scored.filter(({ cv }) => cv - best <= Math.max(25 * typical, 0.1 * Math.abs(best)));
  return span(near.flatMap(({ cv, se }) => [cv - se, cv + se]));
}

function termColumns({ terms }: Overview): Column[] {
  return (terms ?? []).map(({ name, importance }, at) => ({
    key: `term:${name}`,
    label: name,
    tip: `Models that hold ${name}.${importance === null ? "" : ` The bar is their summed weight, ${fixed(importance, 2)}.`}`,
    look: "nbs-term",
    guide: importance !== null && <span class="nbs-importance" style={{ "--share": importance }} />,
    cell: (row) => (
      <span role="img" aria-label={row.terms?.[at] === "1" ? "in" : "out"} class="nbs-holds" />
    ),
  }));
}

function cvColumns({ cv }: Overview, rows: Row[]): Column[] {
  if (!cv) return [];
  const domain = cvDomain(rows);
  const at = across(domain);
  const look = cv.done < cv.repeats ? "nbs-partial" : "";
  const interval = ({ cv: value, cv_delta, cv_delta_se, on }: Row) => {
    if (value === null || !on) return null;
    if (value > domain[1])
      return (
        <text x="100%" y={13} text-anchor="middle">
          →
        </text>
      );
    return (
      <g class={cv_delta === 0 ? "nbs-s0" : "nbs-plain"}>
        <line
          class="nbs-whisker"
          x1={at(value - (cv_delta_se ?? 0))}
          x2={at(value + (cv_delta_se ?? 0))}
          y1={9}
          y2={9}
        />
        <circle cx={at(value)} cy={9} r={3.5} fill="currentColor" />
      </g>
    );
  };
  return [
    {
      key: "cv",
      label: "CV",
      tip: `The mean ${cv.loss} on held-out rows, averaged over repeats. Lower is better.`,
      look: `nbs-apart ${look}`,
      cell: (row) => (row.infinite ? "∞" : cv.done ? fixed(row.cv, cv.decimals) : "…"),
    },
    {
      key: "cv_delta",
      label: "CV ± SE",
      tip: "CV, with the standard error of its difference from the best. A line that reaches the best model's dot is a difference within noise.",
      look: `nbs-plot ${look}`,
      guide: rows.some((row) => row.cv !== null) && <StripAxis domain={domain} ticks={TICKS} />,
      cell: (row) => {
        const text =
          row.cv_delta === 0
            ? "best"
            : `${fixed(row.cv_delta, cv.decimals)} above the best, standard error ${fixed(row.cv_delta_se, cv.decimals)}`;
        return (
          row.cv !== null && (
            <div role="img" aria-label={text} title={text}>
              <Strip domain={domain} ticks={TICKS}>
                {interval(row)}
              </Strip>
            </div>
          )
        );
      },
    },
  ];
}

export function columns(overview: Overview, rows: Row[]): Column[] {
  const { criterion } = overview.settings;
  // A search spreads its weight thinly, so its bars are drawn against the best model's.
  const full = (overview.terms && overview.top_weight) ?? 1;
  const decimals = full < 0.001 ? 5 : full < 0.02 ? 4 : 3;
  return [
    ...termColumns(overview),
    {
      key: "k",
      label: "k",
      tip: "The number of estimated parameters, scales and shapes included.",
      cell: (row) => fixed(row.k, 0),
    },
    ...(rows.some((row) => row.edf != null) ? [EDF] : []),
    {
      key: "loglik",
      label: "logLik",
      tip: "The maximised log-likelihood. Higher is a closer fit to these data.",
      look: "nbs-spare",
      cell: (row) => fixed(row.loglik, 2),
    },
    {
      key: "value",
      label: criterion,
      tip: `${MEANINGS[criterion]}. Lower is better.`,
      cell: (row) => fixed(row.value, 2),
    },
    {
      key: "delta",
      label: "Δ",
      tip: `${criterion} less the best model's. Under 2 is strong support; over 10, next to none.`,
      cell: (row) => fixed(row.delta, 2),
    },
    {
      key: "weight",
      label: "Weight",
      tip: `The model's share of the support among these candidates. ${overview.terms ? "A full bar is the best model's weight." : "The weights sum to 1."}`,
      guide: overview.terms && <span class="nbs-scale">full bar = {fixed(full, decimals)}</span>,
      look: "nbs-weight",
      cell: (row) => (
        <div>
          <span>{fixed(row.weight, decimals)}</span>
          <Bar share={row.weight === null ? null : row.weight / full} />
        </div>
      ),
    },
    {
      key: "cum_weight",
      label: "Cum.",
      look: "nbs-optional",
      tip: "Cumulative weight: the summed weight of this model and all better ones.",
      cell: (row) => fixed(row.cum_weight, 3),
    },
    ...cvColumns(overview, rows),
  ];
}
