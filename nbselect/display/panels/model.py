"""One model: its diagnostics, coefficients and tests."""

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect._utils.phrases import named_rows
from nbselect.comparison.evaluation import Evaluation
from nbselect.comparison.fit import Fit
from nbselect.comparison.study import Study
from nbselect.display.editor.draft import advised
from nbselect.display.panels import multilevel, points
from nbselect.display.panels.classes import NO_RESIDUALS, class_probabilities, has_residuals
from nbselect.display.panels.columns import Columns
from nbselect.display.panels.distributions.views import VIEWS, suitable
from nbselect.display.panels.tests import tests_of_model
from nbselect.display.wire import Payload, records, rounded
from nbselect.formula.rows import Rows
from nbselect.inference.averaging.variables import variables_of
from nbselect.inference.diagnostics.quantiles import normal_scores

_MOST_COEFFICIENTS = 250


def selected_fit(evaluation: Evaluation, name: object) -> Fit:
    """By default, the best model."""
    if name is None:
        name = evaluation.candidate_set.names(evaluation.order(evaluation.scores())[:1])[0]
    return evaluation.fit(name)


def model_panel(evaluation: Evaluation, name: object = None, against: object = None) -> Payload:
    fit = selected_fit(evaluation, name)
    notes = evaluation.ranking.remarks.get(evaluation.candidate_set.index(fit.name))
    panel: Payload = {"name": fit.name, "description": fit.description, "failure": fit.failure}
    if fit.failure:
        return panel
    coefficients = fit.coefficients.set_axis(fit.labels)
    estimates = fit.model.coefficients()
    plotted = has_residuals(fit)
    effects = multilevel.smooths(fit.model), multilevel.group_effects(fit.model)
    return panel | {
        "notes": [
            *(fit.model.notes if notes is None else notes),
            *([] if plotted else [NO_RESIDUALS]),
        ],
        "advice": _advice(evaluation.study, fit.name),
        "coefficients": records(coefficients.head(_MOST_COEFFICIENTS), "name"),
        "coefficient_count": len(coefficients),
        "statistic": "t" if np.isfinite(estimates.df) or estimates.satterthwaite else "z",
        "clustered": estimates.clustered,
        "parameters": {
            name: value
            for name, value in fit.parameters.items()
            if not str(name).startswith(("sd(", "cor("))  # These have a table of their own.
        },
        "tests": tests_of_model(evaluation, fit.name),
        "diagnostics": _diagnostics(evaluation, fit, against) if plotted else None,
        "galleries": [*_distribution(evaluation, fit), *filter(None, effects)],
        "variances": multilevel.variance_components(fit.model),
    }


def _advice(study: Study, name: str) -> list[Payload]:
    """With `argument`, which the page sends back to follow it, if it can be followed there."""
    return [
        {
            "text": study.in_words(advice, name, "this model"),
            "argument": advice.argument if advised(study, name, advice) else None,
        }
        for advice in study.advice(name)
    ]


def _distribution(evaluation: Evaluation, fit: Fit) -> list[Payload]:
    """With predictors, the Q-Q plot says more of a density than a histogram can."""
    kinds = suitable(evaluation, [fit])[:1]
    if kinds == ["density"] and (
        fit.model.groupings or variables_of(fit.model, evaluation.predictors)
    ):
        return []
    galleries = [VIEWS[kind].build(evaluation, [fit]) for kind in kinds]
    for plot in (plot for gallery in galleries for plot in gallery["plots"]):
        plot["title"] = "" if plot["title"] == fit.name else plot["title"]
    return galleries


def fitted_axis(fit: Fit, predictor: Floats | None) -> tuple[Floats, str]:
    """On the scale that the model's residuals are on."""
    if predictor is not None:
        return predictor, "Fitted log time" if fit.model.traits.lifetime else "Linear predictor"
    if not fit.model.traits.mean and (classes := class_probabilities(fit)):
        commonest = int(classes.values.sum(axis=1).argmax())
        return classes.values[commonest], fitted_label(f"P({classes.names[commonest]})")
    return fit.model.fitted().mean, fitted_label(fit.model.response.text)


def fitted_label(response: str) -> str:
    return f"Fitted {response}" if len(response) < 25 else "Fitted value"


def undrawn_note(rows: Rows, standardized: Floats, whose: str = "") -> str | None:
    lacking = ~np.isfinite(standardized)
    if not lacking.any():
        return None
    return (
        f"No standardized residual{whose} is drawn for {named_rows(rows.labels[lacking])}: "
        "it is undefined, as for a row that is fitted exactly."
    )


def _diagnostics(evaluation: Evaluation, fit: Fit, asked: object) -> Payload:
    columns = Columns(evaluation, [fit.model])
    own = fit.model.diagnostics()
    events = fit.model.response.events
    fitted, label = fitted_axis(fit, own.predictor)
    against = str(asked) if asked in evaluation.predictors else columns.default_axis()
    positions, scale = (None, None) if against is None else columns.axis(against)
    spread = np.sqrt(np.abs(own.standardized))
    shown = points.thinned(
        len(fitted),
        [fitted, own.residuals, own.standardized, own.leverage, own.influence, positions],
    )
    series = {
        "fitted": fitted,
        "residual": own.residuals,
        "standardized": own.standardized,
        "score": normal_scores(own.standardized),
        "spread": spread,
        "leverage": own.leverage,
        "influence": own.influence,
    }
    predictor = None
    if positions is not None and scale is not None:
        curve = None if scale["levels"] else points.smooth(positions, own.residuals)
        predictor = scale | {"values": points.jittered(positions[shown], scale), "smooth": curve}
    undrawn = [
        undrawn_note(evaluation.rows, own.standardized),
        "This kind of model has no leverage or influence." if own.leverage is None else None,
        points.thinning_note(len(shown), len(fitted)),
    ]
    return {
        key: None if values is None else rounded(values[shown]) for key, values in series.items()
    } | {
        "rows": columns.described(shown, against),
        "censored": None if events is None else ~events[shown],
        "kind": own.kind,
        "fitted_label": label,
        "residual_smooth": points.smooth(fitted, own.residuals),
        "spread_smooth": points.smooth(fitted, spread),
        "envelope": points.envelope(own.standardized),
        "predictor": predictor,
        "predictors": evaluation.predictors,
        "undrawn": [note for note in undrawn if note],
    }
