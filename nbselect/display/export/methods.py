"""The paragraph for a methods section, from what a comparison really did."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from nbselect._utils.errors import NbselectError, quiet
from nbselect._utils.phrases import counted, listing
from nbselect._utils.version import __version__
from nbselect.comparison.evaluation import Evaluation
from nbselect.display import wording
from nbselect.display.export.prose import without_code
from nbselect.resampling.bootstrap import Bootstrap
from nbselect.search.search import Search

_REFERENCES = {
    "Akaike 1974": "Akaike, H. (1974). A new look at the statistical model identification. "
    "IEEE Transactions on Automatic Control 19, 716-723.",
    "Buckland et al. 1997": "Buckland, S. T., Burnham, K. P. and Augustin, N. H. (1997). Model "
    "selection: an integral part of inference. Biometrics 53, 603-618.",
    "Burnham and Anderson 2002": "Burnham, K. P. and Anderson, D. R. (2002). Model Selection and "
    "Multimodel Inference, 2nd edition. Springer.",
    "Hurvich and Tsai 1989": "Hurvich, C. M. and Tsai, C.-L. (1989). Regression and time series "
    "model selection in small samples. Biometrika 76, 297-307.",
    "Schwarz 1978": "Schwarz, G. (1978). Estimating the dimension of a model. The Annals of "
    "Statistics 6, 461-464.",
    "Stone 1974": "Stone, M. (1974). Cross-validatory choice and assessment of statistical "
    "predictions. Journal of the Royal Statistical Society B 36, 111-147.",
    "Turek and Fletcher 2012": "Turek, D. and Fletcher, D. (2012). Model-averaged Wald confidence "
    "intervals. Computational Statistics & Data Analysis 56, 2809-2815.",
}
_CRITERIA = {
    "AIC": "Akaike's information criterion (AIC; Akaike 1974)",
    "AICc": "Akaike's information criterion corrected for small samples (AICc; Akaike 1974; "
    "Hurvich and Tsai 1989)",
    "BIC": "the Bayesian information criterion (BIC; Schwarz 1978)",
    "QAIC": "the quasi-likelihood form of Akaike's information criterion (QAIC; Burnham and "
    "Anderson 2002)",
    "QAICc": "the quasi-likelihood form of Akaike's information criterion, corrected for small "
    "samples (QAICc; Burnham and Anderson 2002)",
}
_COMMON_NOUNS = (
    *("Linear", "Nonlinear", "Negative", "Binomial", "Gamma", "Beta", "Inverse", "Log"),
    *("Exponential", "Generalized", "Multinomial", "Ordinal"),
)
_ALL = 1000


@quiet
def methods(evaluation: Evaluation, averaging: bool = False, bootstrap: object = None) -> str:
    sentences = [
        *_data(evaluation),
        *_models(evaluation),
        *_ranking(evaluation),
        *_cross_validation(evaluation),
        *(_averaging(evaluation) if averaging else ()),
        *(() if bootstrap is None else _bootstrap(evaluation, bootstrap)),
        f"The analysis was done with nbselect {__version__}, in Python.",
    ]
    paragraph = " ".join(filter(None, sentences))
    cited = [entry for key, entry in _REFERENCES.items() if key in paragraph]
    return "\n\n".join([paragraph, *(["References", *cited] if cited else [])]) + "\n"


def _data(evaluation: Evaluation) -> Iterator[str]:
    count = len(evaluation.candidate_set)
    fitted = "all fitted to the same" if count > 1 else "fitted to"
    yield (
        f"We {'compared' if count > 1 else 'used'} {counted(count, 'model')} of "
        f"{evaluation.response.text}, {fitted} {counted(evaluation.n, 'observation')}."
    )
    yield wording.exploration(evaluation.study)
    for note in map(without_code, evaluation.study.sample.notes):
        yield note.replace("Dropped for all candidates:", "From all models we left out")


def _models(evaluation: Evaluation) -> Iterator[str]:
    candidate_set, search = evaluation.candidate_set, evaluation.study.candidates
    models = list(candidate_set.representatives.values())
    kinds = Counter(model.description for model in models)
    if isinstance(search, Search):
        yield f"The global model was {search.model.formula} ({_lowered(models[0].description)})."
        yield search.procedure
        yield _rules(search)
    elif len(kinds) == 1:
        opening = "All were of one kind:" if len(models) > 1 else "Its kind was"
        yield f"{opening} {_lowered(*kinds)}."
    else:
        counts = (f"{_lowered(kind)} ({count})" for kind, count in kinds.items())
        yield f"They were of these kinds: {'; '.join(counts)}."
    designs = [design for model in models for design in model.designs.values()]
    if any(model.traits.likelihood for model in models):
        every = all(model.traits.likelihood for model in models)
        marginal = " (not REML)" if any(design.is_mixed for design in designs) else ""
        subject = "Parameters" if every else "The parameters of those with a likelihood"
        yield f"{subject} were estimated by maximum likelihood{marginal}."
    if not isinstance(search, Search) and (
        groupings := dict.fromkeys(name for model in models for name in model.groupings)
    ):
        yield f"Random effects were for {listing(groupings, most=_ALL)}."
    if any(design.smooths for design in designs):
        yield "Each smooth was a line plus a penalised part, and counted as two parameters."
    yield from map(without_code, [*candidate_set.notes, *evaluation.scale.notes])
    if failed := sum(bool(model.failure) for model in models) * (not candidate_set.is_search):
        yield f"Of the models, {failed:,} could not be fitted."
    if excluded := evaluation.settings.excluded:
        yield f"We excluded {listing(excluded, most=_ALL)} from the ranking."


def _lowered(description: str) -> str:
    """For the middle of a sentence, where Poisson and Weibull keep their capitals."""
    lowers = description.startswith(_COMMON_NOUNS)
    return description[0].lower() + description[1:] if lowers else description


def _rules(search: Search) -> str:
    rules = search.rules
    clauses = [
        *([f"every model held {listing(rules.keep, most=_ALL)}"] if rules.keep else []),
        *(
            [f"none had more than {counted(rules.max_terms, 'term')}"]
            if rules.max_terms is not None
            else []
        ),
        *(f"none held more than one of {listing(group, most=_ALL)}" for group in rules.exclude),
        *(
            f"{term} was allowed only with {listing(needed, most=_ALL)}"
            for term, needed in rules.requires.items()
            if needed
        ),
    ]
    return f"Among these, {'; '.join(clauses)}." if clauses else ""


def _ranking(evaluation: Evaluation) -> Iterator[str]:
    ranking, found = evaluation.ranking, evaluation.overdispersion
    criterion = ranking.criterion
    if ranking.best is None:
        if ranking.mixture:
            yield "Their likelihoods were not comparable, so no information criterion was used."
    else:
        weights = (
            "approximate posterior probabilities" if criterion.name == "BIC" else "Akaike weights"
        )
        yield (
            f"Models were ranked by {_CRITERIA[criterion.name]}, counting every estimated "
            f"parameter, and given {weights} (Burnham and Anderson 2002)."
        )
        if unranked := np.count_nonzero(np.isnan(ranking.values)):
            yield f"Of the models, {unranked:,} had no {criterion.name}, and so no weight."
    ignored = found and found.notable and not evaluation.dispersion_is_modelled
    if found and (criterion.is_quasi or ignored) and ranking.best is not None:
        how = "set at" if found.source is None else "estimated from Pearson's chi-square as"
        used = "" if criterion.is_quasi else ", and the criterion did not allow for it"
        yield f"The overdispersion (c-hat) was {how} {found.c_hat:.2f}{used}."
    if evaluation.subset:
        yield f"We kept {evaluation.subset.description}, and rescaled their weights to sum to 1."
    if evaluation.study.cluster_note and (groups := evaluation.study.declared):
        yield (
            f"Standard errors and tests were cluster-robust, by a jackknife over the "
            f"{counted(groups.levels, 'group')} of {groups.name}, in models with no random "
            "effect for them; the criteria took observations as independent."
        )


def _cross_validation(evaluation: Evaluation) -> Iterator[str]:
    if not (validation := evaluation.validation):
        return
    folds, ranking, study = validation.folds, evaluation.ranking, evaluation.study
    scored = sum(ranking.active[index] for index in ranking.detailed)
    which = f" of the {scored} leading models" if scored < ranking.active.sum() else ""
    details = [wording.scheme(folds)]
    if not (evaluation.supplied or folds.description.startswith("leave-one")):
        details += [f"stratified by {study.options['strata']}"] * (study.strata is not None)
        details.append(f"seed {evaluation.settings.seed}")
    yield (
        f"The predictive error{which} was estimated by cross-validation (Stone 1974), on the same "
        f"folds for every model ({', '.join(details)}), and scored by "
        f"{wording.loss_label(evaluation)}."
    )
    yield (wording.question(evaluation) or "").replace("The CV scores are", "These scores are")
    if not evaluation.finished:
        yield f"It was stopped after {counted(validation.scores.repeats, 'repeat')}."
    if skipped := np.count_nonzero(validation.scores.times_skipped):
        yield (
            "An observation went unscored whenever its training set lacked a level that it "
            f"needed, which happened to {skipped:,} of them."
        )
    if evaluation.candidate_set.is_search or evaluation.subset:
        yield "The selection was not repeated within folds, so these scores are optimistic."


def _averaging(evaluation: Evaluation) -> Iterator[str]:
    evaluation.ranking.require_weights("Averaging")
    over = "the models kept" if evaluation.subset else "all the models"
    scaled = " scaled by the square root of c-hat" if evaluation.se_factor != 1 else ""
    yield (
        f"Estimates were averaged over {over} by their weights, with unconditional standard "
        f"errors{scaled} (Burnham and Anderson 2002) and model-averaged tail-area intervals "
        "(Turek and Fletcher 2012)."
    )


def _bootstrap(evaluation: Evaluation, bootstrap: object) -> Iterator[str]:
    if not isinstance(bootstrap, Bootstrap):
        raise NbselectError(f"bootstrap must be what .bootstrap() gave, not {bootstrap!r:.80}.")
    groups = listing(grouping.name for grouping in evaluation.study.resampled)
    units = f"the groups of {groups}" if groups else "the observations"
    among = " among the models kept" if evaluation.subset else ""
    failed = f"; {bootstrap.failed:,} of them chose no model" if bootstrap.failed else ""
    yield (
        f"To gauge the uncertainty of the choice, the selection{among} was repeated on "
        f"{bootstrap.B:,} bootstrap resamples of {units} (Buckland et al. 1997){failed}."
    )
