"""A study under one choice of settings: its ranking, its cross-validation and its table."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nbselect._utils.arrays import Floats, Ints
from nbselect._utils.errors import NbselectError, whole_number
from nbselect._utils.limits import MAX_RESAMPLES
from nbselect._utils.progress import Task, share_of
from nbselect.comparison.edits import Edit
from nbselect.comparison.fit import Fit
from nbselect.comparison.outcomes import Written
from nbselect.comparison.settings import Settings, checked_settings
from nbselect.comparison.source import Source
from nbselect.comparison.study import Study
from nbselect.comparison.subset import Subset
from nbselect.inference.averaging.ensemble import Ensemble
from nbselect.inference.candidates.listed_set import ListedSet
from nbselect.inference.criteria import Criterion, differences
from nbselect.inference.overdispersion import Overdispersion
from nbselect.inference.ranking import Ranking
from nbselect.models.candidates.candidate import Candidate
from nbselect.models.model import Multilevel
from nbselect.resampling import losses
from nbselect.resampling.bootstrap import Bootstrap
from nbselect.resampling.cross_validation import CrossValidation
from nbselect.resampling.held_out import Predictions
from nbselect.resampling.losses import Loss, check_folds_suit, choose_loss
from nbselect.resampling.resamples import Resampler, bootstrap
from nbselect.resampling.selection_error import selection_error

_REPEATS_WHEN_OFF = 5


@dataclass(frozen=True)
class Score:
    """One model's cross-validation so far."""

    cv: float
    cv_delta: float
    cv_delta_se: float
    slot: int
    """Its place in the cross-validation's arrays."""


class Evaluation:
    """Making one checks the settings and is quick; `work` does the cross-validation.

    Whatever `previous` has computed and these settings leave alone is taken over.
    """

    def __init__(
        self,
        study: Study,
        settings: Settings,
        previous: "Evaluation | None" = None,
        subset: Subset | None = None,
    ) -> None:
        self.subset: Subset | None = subset or (previous.subset if previous else None)
        self.study = study = study.declaring(settings.groups)
        previous = previous if previous and previous.study is study else None
        self.settings = study.settled(settings)
        self.candidate_set = study.candidate_set
        self.scale = study.candidate_set.scale
        self.response = self.scale.response
        """On the common scale."""
        self.rows = study.sample.rows
        self.n = study.n
        self.predictors = study.sample.predictors
        held = study.held_out(self.settings)
        self.groups = held.codes if held else None
        """Those that the folds keep whole."""
        self.supplied = study.supplied
        self.ranking: Ranking = self._ranking(previous)
        fitted = self.candidate_set.representatives.items()
        usable = {name: model for name, model in fitted if not model.failure}
        self.folds = study.folds(settings) if settings.R and usable else None
        self.loss = choose_loss(settings.loss, usable, self.scale)
        if self.folds:
            check_folds_suit(self.loss.loss, self.response.values, self.folds)
        self._inherited: CrossValidation | None = None
        if previous:
            self._inherited = vars(previous).get("validation") or previous._inherited

    @classmethod
    def of(cls, **arguments: Any) -> "Evaluation":
        """From all the arguments of `compare`."""
        settings = checked_settings(**{f.name: arguments.pop(f.name) for f in fields(Settings)})
        return cls(Study(settings=settings, **arguments), settings)

    def _ranking(self, previous: "Evaluation | None") -> Ranking:
        criterion = self.settings.criterion
        excluded = self.settings.excluded
        if (
            previous
            and previous.subset is self.subset
            and (previous.settings.criterion, previous.settings.excluded) == (criterion, excluded)
        ):
            return previous.ranking
        members = self.subset.members(self.candidate_set) if self.subset else None
        active = np.ones(len(self.candidate_set), dtype=bool) if members is None else members.copy()
        active[[self.candidate_set.index(name) for name in excluded]] = False
        if not active.any():
            raise NbselectError("At least one candidate must stay in the comparison.")
        return Ranking(self.candidate_set, self.study.criterion(criterion), self.n, active, members)

    def narrowed(self, delta: object, weight: object) -> "Evaluation":
        subset = Subset.of(self.ranking, delta, weight, self.subset)
        return Evaluation(self.study, self.settings, self, subset)

    def among(self, names: Sequence[object]) -> "Evaluation":
        """Of the named models alone, whether or not they are switched on."""
        indices = np.unique([self.candidate_set.index(name) for name in names])
        subset = Subset(self.candidate_set, indices, ("named",), len(self.candidate_set))
        return Evaluation(self.study, replace(self.settings, excluded=()), self, subset)

    def changed(self, **changes: Any) -> "Evaluation":
        if unknown := changes.keys() - vars(self.settings).keys():
            raise NbselectError(
                f"Only {', '.join(vars(self.settings))} can change, not {', '.join(unknown)}."
            )
        settings = checked_settings(**vars(self.settings) | changes)
        if self.study.supplied and (
            self.study.settled(settings) != settings or settings.seed != self.settings.seed
        ):
            raise NbselectError(
                "The folds were supplied, so K, R and seed are fixed. Only R=0 can be set."
            )
        return self if settings == self.settings else Evaluation(self.study, settings, self)

    def edited(self, edit: Edit) -> "Evaluation":
        """With a model added, replaced, renamed or removed."""
        if self.subset:
            raise NbselectError(
                "A subset's models were chosen by a rule. Change the whole comparison, and take "
                "the subset again."
            )
        settings = replace(self.settings, excluded=edit.followed(self.settings.excluded))
        edited = Evaluation(self.study.edited(edit, settings), settings)
        old, new = self.validation, edited.validation
        if old and new and self.response.text == edited.response.text:
            slots = {key: slot for slot, key in enumerate(self._fit_keys(old))}
            keys = enumerate(edited._fit_keys(new))
            same = {slot: slots[key] for slot, key in keys if key in slots}
            new.inherit(old, same)
        return edited

    def _fit_keys(self, validation: CrossValidation) -> list[tuple[int, bool]]:
        """Equal for models that predict alike on equal folds: one fit, on one scale."""
        assert isinstance(self.candidate_set, ListedSet)
        fits = self.candidate_set.unclustered
        return [(id(fits[name]), name in self.scale.conversions) for name in validation.names]

    @cached_property
    def validation(self) -> CrossValidation | None:
        if self.folds is None:
            return None
        ranking = self.ranking
        old = self._inherited
        indices = [index for index, model in ranking.detailed.items() if not model.failure]
        names = [ranking.names[index] for index in indices]
        self._inherited = None
        if old and old.names == names and old.folds.key == self.folds.key:
            if (old.folds.repeats, old.choice) == (self.folds.repeats, self.loss):
                return old
            return old.continued(self.folds, self.loss)
        return self.cross_validation_of(np.array(indices)) if indices else None

    def cross_validation_of(self, indices: Ints) -> CrossValidation:
        """Of any fitted models of the set, on these folds. It has yet to be run."""
        study = self.study
        candidate_set = self.candidate_set
        assert self.folds is not None
        names = list(candidate_set.names(indices))
        entries = list(
            zip(
                candidate_set.models(indices),
                map(self.scale.conversion, names),
                strict=True,
            )
        )
        predictions = Predictions(entries, self.folds, study.n, study.n_jobs)
        return CrossValidation(names, predictions, self.folds, self.loss, self.response.values)

    def work(self) -> Task[None]:
        if self.validation:
            yield from self.validation.run()

    @property
    def finished(self) -> bool:
        return self.validation is None or self.validation.finished

    @property
    def overdispersion(self) -> Overdispersion | None:
        return self.study.overdispersion

    @property
    def dispersion_is_modelled(self) -> bool:
        """Whether the best model has a dispersion of its own, so that c-hat is no alarm."""
        if (best := self.ranking.best) is None:
            return False
        models = self.candidate_set.representing(np.array([best])).values()
        return not any(model.traits.unit_dispersion for model in models)

    @property
    def se_factor(self) -> float:
        """Cluster-robust errors already allow for overdispersion."""
        return 1.0 if self.candidate_set.clustered else float(np.sqrt(self.ranking.criterion.c_hat))

    def scores(self) -> dict[int, Score]:
        """By index in the set. Differences are from the best model that is switched on."""
        if not (self.validation and self.validation.scores.repeats):
            return {}
        scores = self.validation.scores
        index_of = {name: i for i, name in self.ranking.names.items()}
        indices = [index_of[name] for name in self.validation.names]
        competing = np.where(
            self.ranking.active[indices] & np.isfinite(scores.mean), scores.mean, np.nan
        )
        deltas = np.where(np.isinf(scores.mean), np.inf, differences(competing))
        best = int(np.nan_to_num(competing, nan=np.inf).argmin())
        return {
            index: Score(
                float(scores.mean[slot]),
                float(deltas[slot]),
                scores.standard_error(slot, best, self.groups)
                if np.isfinite(deltas[slot])
                else np.nan,
                slot,
            )
            for slot, index in enumerate(indices)
        }

    def training_error(self, name: str, loss: Loss) -> float:
        """The loss on the very rows that the model was fitted to."""
        fit = self.fit(name)
        if loss == "log":
            return fit.model.training_log_loss() - fit.log_jacobian / self.n
        if loss == "brier" and len(fit.model.response.classes) > 2:
            return fit.model.training_brier()
        every_row = np.ones((1, self.n), dtype=bool)
        return float(
            losses.score(loss, self.response.values, fit.means[None], None, every_row)[0][0]
        )

    def order(self, scores: dict[int, Score]) -> Ints:
        """Models with a weight; then the others by cross-validation; then failures."""
        ranking = self.ranking
        rest = np.flatnonzero(ranking.active & np.isnan(ranking.competing))
        cv = _spread({index: score.cv for index, score in scores.items()}, rest, np.nan)
        failed = _spread({i: bool(m.failure) for i, m in ranking.detailed.items()}, rest, False)
        return np.concatenate([ranking.ranked, rest[np.lexsort((cv, failed))]])

    def columns(self, indices: Ints, scores: dict[int, Score]) -> dict[str, Floats]:
        """The table's columns for some models."""
        candidate_set = self.candidate_set
        ranking = self.ranking
        k = candidate_set.k[indices]
        loglik = candidate_set.loglik[indices]
        columns = {
            "k": k if np.isnan(candidate_set.k).any() else k.astype(np.int64),
            "loglik": loglik,
        }
        for criterion in (*map(Criterion, ("AIC", "AICc", "BIC")), ranking.criterion):
            columns[criterion.name] = criterion(loglik, k, self.study.n)
        for name in ("delta", "weight", "cum_weight"):
            columns[name] = getattr(ranking, name)[indices]
        for name in ("cv", "cv_delta", "cv_delta_se"):
            columns[name] = _spread(
                {i: getattr(score, name) for i, score in scores.items()}, indices, np.nan
            )
        notes = _spread(
            {i: " ".join(self.remarks(i, scores)) for i in ranking.detailed}, indices, ""
        )
        # Only the leading models of a search have remarks of their own.
        notes[(notes == "") & np.isnan(loglik)] = "Failed: it has no finite likelihood."
        notes[(notes == "") & np.isnan(ranking.values[indices])] = ranking.undefined_note
        return columns | {"note": notes}

    def effective_df(self, indices: Ints) -> Floats:
        """Of all of each model's smooths. NaN if it has none, or is far down a search."""
        known = {
            index: sum(model.edf.values())
            for index, model in self.ranking.detailed.items()
            if model.is_mixed and isinstance(model, Multilevel) and not model.failure and model.edf
        }
        return _spread(known, indices, np.nan)

    def remarks(self, index: int, scores: dict[int, Score]) -> list[str]:
        on_cv = self.validation and index in scores and self.validation.note_on(scores[index].slot)
        return [*self.ranking.remarks.get(index, ()), *([on_cv] if on_cv else [])]

    def table(self, most_rows: int | None = None) -> pd.DataFrame:
        scores = self.scores()
        order = self.order(scores)[:most_rows]
        names = pd.Index(self.candidate_set.names(order), name="model")
        return pd.DataFrame(self.columns(order, scores), names, copy=False)

    def notes(self) -> list[str]:
        study = self.study
        ranking = self.ranking
        overdispersion = study.overdispersion and study.overdispersion.note(
            ranking.criterion, self.candidate_set.clustered, self.dispersion_is_modelled
        )
        of_cv = self.validation.notes(self.rows) if self.validation else []
        scope = self.subset.note if self.subset else ranking.search_note
        notes = [overdispersion, *self.facts(of_cv=False), scope, *self._advice(), *of_cv]
        return [note for note in notes if note]

    def facts(self, *, of_cv: bool) -> list[str]:
        """The notes that say what was done to all the models."""
        notes = [
            self.ranking.mixture,
            *self.study.sample.notes,
            *self.scale.notes,
            *self.candidate_set.notes,
            self.study.cluster_note,
            *(self.validation.notes(self.rows) if self.validation and of_cv else []),
        ]
        return [note for note in notes if note]

    def _advice(self) -> list[str]:
        """On the best model, unless some candidate already follows it."""
        if (best := self.ranking.best) is None:
            return []
        name = self.candidate_set.names(np.array([best]))[0]
        rivals = self.candidate_set.representatives.values()
        return [
            self.study.in_words(advice, name, "the best model")
            for advice in self.study.advice(name)
            if not any(map(advice.is_taken_by, rivals))
        ]

    @property
    def tests(self) -> pd.DataFrame:
        return self.ranking.tests(self.study.c_hat)

    def tests_among(self, indices: Ints) -> pd.DataFrame:
        """For any models of the set, whether or not they are switched on or leading."""
        return self.candidate_set.tests(indices, self.study.c_hat)

    def simplest_within_one_se(self) -> str | None:
        close = {
            i: s for i, s in self.scores().items() if s.cv_delta == 0 or s.cv_delta <= s.cv_delta_se
        }
        sizes = np.nan_to_num(self.candidate_set.k, nan=np.inf)
        return (
            self.ranking.names[min(close, key=lambda i: (sizes[i], close[i].cv))] if close else None
        )

    def candidate(self, name: str) -> Candidate:
        return self.study.candidate(name)

    def fit(self, name: object) -> Fit:
        candidate_set = self.candidate_set
        at = np.array([candidate_set.index(name)])
        name = str(candidate_set.names(at)[0])
        model = candidate_set.models(at)[0]
        return Fit(name, model, self.source, self.se_factor)

    @cached_property
    def _written(self) -> dict[str, Written]:
        study = self.study
        names = (
            study.environments
            if self.candidate_set.is_search
            else study.candidate_set.representatives
        )
        return {
            name: Written.of(study.candidate(name), study.environments.get(name, {}))
            for name in names
        }

    @property
    def source(self) -> Source:
        study = self.study
        # The loss is the fallback, if cross-validation has come to need that.
        validation = vars(self).get("validation")
        loss = validation.scores.loss if validation else self.loss.loss
        frequency, is_search = study.columns["frequency"], self.candidate_set.is_search
        return Source(study.sample, self.scale, self._written, loss, frequency, is_search)

    def ensemble(self) -> Ensemble:
        return Ensemble.of(self.ranking, self.se_factor)

    def bootstrap(self, B: object) -> Task[Bootstrap]:
        study = self.study
        size = whole_number("B", B, least=1, most=MAX_RESAMPLES)
        units = tuple(each.codes for each in study.resampled) or (np.arange(study.n),)
        resampler = Resampler(units, self.settings.seed)
        return bootstrap(self.ranking, resampler, size, study.n_jobs)

    def selection_error(self) -> Task[pd.DataFrame]:
        study = self.study
        ranking = self.ranking
        validated = self
        ranking.require_weights("selection_error()")
        if not self.settings.R:
            validated = Evaluation(study, replace(self.settings, R=_REPEATS_WHEN_OFF), self)
        yield from share_of(validated.work(), 0, 0.1)
        validation = validated.validation
        assert validation is not None
        task = selection_error(
            ranking, validation.folds, validation.scores.loss, self.groups, study.n_jobs
        )
        errors = yield from share_of(task, 0.1, 0.9)
        own = validated.scores().get(self.candidate_set.chosen(ranking.competing) or 0)
        return errors.assign(optimism=errors["cv"] - (own.cv if own else np.nan))


def _spread(known: dict[int, Any], indices: Ints, otherwise: Any) -> Floats:
    """A few known values among many models, without a Python loop over the many."""
    dtype = object if isinstance(otherwise, str) else type(otherwise)
    if len(indices) <= 2 * len(known):
        return np.array([known.get(index, otherwise) for index in indices.tolist()], dtype)
    values = np.full(len(indices), otherwise, dtype)
    at = np.flatnonzero(np.isin(indices, np.array(list(known), dtype=np.intp), kind="table"))
    values[at] = [known[index] for index in indices[at].tolist()]
    return values
