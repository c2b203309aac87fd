"""One model: its diagnostics, coefficients and tests."""

import numpy as np

from nbselect.arrays import Floats
from nbselect.display.panels import points
from nbselect.display.panels.tests import test_rows
from nbselect.display.wire import Payload, records, rounded
from nbselect.evaluation import Evaluation
from nbselect.fit import Fit

_MOST_COEFFICIENTS = 250


def model_panel(evaluation: Evaluation, name: object = None, against: object = None) -> Payload:
    """By default, of the best model."""
    pool = evaluation.study.pool
    if name is None:
        name = pool.names(evaluation.order(evaluation.scores())[:1])[0]
    fit = evaluation.fit(name)
    notes = evaluation.ranking.remarks.get(pool.index(name))
    panel: Payload = {"name": fit.name, "description": fit.description, "failure": fit.failure}
    if fit.failure:
        return panel
    coefficients = fit.coefficients.set_axis(fit.labels)
    return panel | {
        "notes": fit.model.notes if notes is None else notes,
        "coefficients": records(coefficients.head(_MOST_COEFFICIENTS), "name"),
        "coefficient_count": len(coefficients),
        "statistic": "t" if np.isfinite(fit.model.coefficients().df) else "z",
        "parameters": fit.parameters.to_dict(),
        "tests": test_rows(evaluation, fit.name),
        "diagnostics": _diagnostics(evaluation, fit, against),
    }


def fitted_axis(fit: Fit, predictor: Floats | None) -> tuple[Floats, str]:
    """On the scale that the model's residuals are on."""
    if predictor is not None:
        return predictor, "Fitted log time"
    return fit.model.fitted().mean, f"Fitted {fit.model.response.text}"


def _diagnostics(evaluation: Evaluation, fit: Fit, against: object) -> Payload:
    sample, own, events = (
        evaluation.study.sample,
        fit.model.diagnostics(),
        fit.model.response.events,
    )
    fitted, fitted_label = fitted_axis(fit, own.predictor)
    if against not in sample.predictors:
        against = next(iter(points.axis_candidates(evaluation)), None)
    positions, scale = (
        points.axis(sample.rows, str(against)) if against is not None else (None, None)
    )
    scores, envelope = points.normal_scores(own.standardized)
    spread = np.sqrt(np.abs(own.standardized))
    shown = points.thinned(
        len(fitted),
        [fitted, own.residuals, own.standardized, own.leverage, own.influence, positions],
    )
    series = {
        "fitted": fitted,
        "residual": own.residuals,
        "standardized": own.standardized,
        "score": scores,
        "spread": spread,
        "leverage": own.leverage,
        "influence": own.influence,
    }
    predictor = None
    if positions is not None and scale is not None:
        curve = None if scale["levels"] else points.smooth(positions, own.residuals)
        predictor = scale | {"values": points.jittered(positions[shown], scale), "smooth": curve}
    return {
        key: None if values is None else rounded(values[shown]) for key, values in series.items()
    } | {
        "rows": points.row_labels(sample.rows, shown),
        "censored": None if events is None else ~events[shown],
        "kind": own.kind,
        "fitted_label": fitted_label if len(fitted_label) < 32 else "Fitted value",
        "residual_smooth": points.smooth(fitted, own.residuals),
        "spread_smooth": points.smooth(fitted, spread),
        "envelope": envelope,
        "predictor": predictor,
        "predictors": sample.predictors,
        "thinning": points.thinning_note(len(shown), len(fitted)),
    }
