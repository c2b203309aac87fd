"""The headline of a comparison. It claims only what the numbers show."""

import math
from collections.abc import Sequence

import numpy as np

from nbselect.comparison.evaluation import Evaluation, Score
from nbselect.display import wording
from nbselect.display.layout import layout_of

# Text and model names take turns, starting with text, so that names can be set in bold.
Sentence = list[str]

# Two solvers give the same model to about this precision: absolute for criteria, relative for CV.
_TIE = 1e-6
_MOST_NAMED = 3


class Verdict:
    """Its phrases are templates, in which each `{}` stands for a list of models."""

    def __init__(self, evaluation: Evaluation, scores: dict[int, Score]) -> None:
        self._evaluation = evaluation
        self._ranking = ranking = evaluation.ranking
        self._criterion = ranking.criterion.name
        self._grouped = evaluation.study.declared is not None
        self._scores = {
            index: score
            for index, score in scores.items()
            if evaluation.finished and ranking.active[index] and not math.isnan(score.cv)
        }
        finite = {index: s.cv for index, s in self._scores.items() if math.isfinite(s.cv)}
        self._by_cv = sorted(finite, key=finite.__getitem__)
        self._cv_leaders = [
            index
            for index in self._by_cv
            if math.isclose(finite[index], finite[self._by_cv[0]], rel_tol=_TIE)
        ]
        self._leaders = ranking.ranked[: np.count_nonzero(ranking.delta < _TIE)].tolist()

    def sentences(self) -> Sentence:
        overdispersion = self._evaluation.overdispersion
        weighed = len(self._ranking.ranked)
        grouped = self._grouped
        parts = []
        if (
            overdispersion
            and overdispersion.notable
            and not self._evaluation.dispersion_is_modelled
        ):
            parts.append([f"The data are overdispersed (c-hat {overdispersion.c_hat:.1f})."])
        if self._by_cv and (not weighed or (len(self._scores) > 1 and (grouped or weighed == 1))):
            parts += [self._prediction(), self._second_opinion(), self._unscored()]
        elif weighed:
            parts += [self._support(), self._check(), self._unscored()]
            if grouped and weighed > 1 and self._assumes_independence():
                parts.append([f"{self._criterion} assumes independent rows."])
        else:
            parts.append([self._nothing()])
        if question := wording.question(self._evaluation):
            parts.append([question])
        joined, *rest = filter(None, parts)
        for part in rest:
            joined = [*joined[:-1], f"{joined[-1]} {part[0]}", *part[1:]]
        return joined

    def _nothing(self) -> str:
        if not self._evaluation.finished:
            return "These models have no weights, so their ranking waits for the last CV scores."
        lacking = "finite CV score" if self._evaluation.validation else "cross-validation"
        return f"Nothing ranks these models: they have no weights and no {lacking}."

    def _support(self) -> Sentence:
        """What the criterion says."""
        best, *others = self._ranking.ranked[:2].tolist()
        if not others:
            return self._say(f"{{}} is the only model ranked by {self._criterion}.", [best])
        first, second = self._ranking.weight[[best, *others]]
        share = (
            "over 0.99" if first > 0.995 else f"{first:.2f}" if first >= 0.01 else f"{first:.1g}"
        )
        weight = f"{self._criterion} weight {share}"
        if len(self._leaders) > 1:
            return self._say(f"{{}} tie for the most support ({weight} each).", self._leaders)
        if first >= 0.9:
            return self._say(f"{{}} has nearly all the support ({weight}).", [best])
        if self._is_close():
            template = f"No model stands out: {{}} ({weight}) is close to {{}}."
        else:
            template = (
                f"{{}} has the most support ({weight}), {first / second:.1f} times that of {{}}."
            )
        return self._say(template, [best], others)

    def _check(self) -> Sentence:
        """What cross-validation says of the criterion's choice."""
        chosen = [index for index in self._leaders if index in self._scores]
        if not (chosen and self._by_cv) or len(self._scores) < 2:
            return []
        subject = self._validation().capitalize()
        winners = self._cv_leaders
        if len(winners) > 1 and set(winners) & set(chosen):
            if set(winners) == set(self._leaders):
                return [f"{subject} ties them too."]
            return self._say(f"{subject} ties {{}}.", winners)
        if self._leaders == winners:
            in_order = self._is_close() and self._ranking.ranked[1] in self._scores
            return [f"{subject} {'puts them in the same order' if in_order else 'agrees'}."]
        if not any(map(self._is_beaten, chosen)):
            return [f"{subject} finds none clearly better."]
        return self._say(f"{subject} prefers {{}}{' equally' * (len(winners) > 1)}.", winners)

    def _prediction(self) -> Sentence:
        """What cross-validation says, where it leads."""
        winners = self._cv_leaders
        validation = self._validation()
        if len(winners) > 1:
            return self._say(f"{{}} tie for the best score in {validation}.", winners)
        if len(self._scores) == 1:
            return self._say(f"{{}} is the only model with a score in {validation}.", winners)
        close = [
            i for i in self._by_cv[1:] if self._scores[i].cv_delta <= self._scores[i].cv_delta_se
        ]
        if not close:
            return self._say(f"{{}} predicts best in {validation}.", winners)
        template = f"{{}} predicts best in {validation}, but {{}} is within a standard error."
        return self._say(template, winners, close[:1])

    def _second_opinion(self) -> Sentence:
        """What the criterion says of cross-validation's choice."""
        if len(self._ranking.ranked) < 2:
            return []
        subject = self._criterion
        if self._assumes_independence():
            subject += ", which assumes independent rows,"
        if set(self._leaders) == set(self._cv_leaders):
            return [f"{subject} agrees."]
        verb = "ties" if len(self._leaders) > 1 else "prefers"
        return self._say(f"{subject} {verb} {{}}.", self._leaders)

    def _unscored(self) -> Sentence:
        """The rivals on which cross-validation is silent."""
        ranking = self._ranking
        missing = [
            index
            for index, model in ranking.detailed.items()
            if ranking.active[index] and not model.failure and index not in self._scores
        ]
        if not (missing and self._by_cv):
            return []
        return self._say("There is no CV score for {}.", missing)

    def _validation(self) -> str:
        evaluation = self._evaluation
        words = "cross-validation"
        if self._grouped:
            words += " by group"
        if evaluation.validation and len(self._ranking.detailed) < len(evaluation.candidate_set):
            words += " of the leading models"
        return words

    def _is_close(self) -> bool:
        weights = self._ranking.weight[self._ranking.ranked[:2]]
        return bool(weights[0] < 2 * weights[-1])

    def _is_beaten(self, index: int) -> bool:
        """Whether some model scores better by more than the standard error of the difference."""
        own = self._scores[index]
        validation = self._evaluation.validation
        assert validation is not None
        groups = self._evaluation.groups
        return math.isinf(own.cv) or any(
            not own.cv - rival.cv <= validation.scores.standard_error(own.slot, rival.slot, groups)
            for rival in map(self._scores.__getitem__, self._by_cv)
            if rival.cv < own.cv and not math.isclose(rival.cv, own.cv, rel_tol=_TIE)
        )

    def _assumes_independence(self) -> bool:
        return any(
            not model.groupings for model in self._evaluation.candidate_set.representatives.values()
        )

    def _say(self, template: str, *lists: Sequence[int]) -> Sentence:
        first, *texts = template.split("{}")
        sentence = [first]
        for models, text in zip(lists, texts, strict=True):
            named = models if len(models) <= _MOST_NAMED else models[: _MOST_NAMED - 1]
            for at, index in enumerate(named):
                if at:
                    sentence[-1] += " and " if at == len(models) - 1 else ", "
                sentence += [self._name(index, opens=sentence == [""]), ""]
            if len(named) < len(models):
                sentence[-1] += f" and {len(models) - len(named):,} more"
            sentence[-1] += text
        return sentence

    def _name(self, index: int, *, opens: bool) -> str:
        ranking = self._ranking
        candidate_set = ranking.candidate_set
        if not layout_of(candidate_set).ranks_in_headline or np.isnan(ranking.competing[index]):
            return str(candidate_set.names(np.array([index]))[0])
        rank = int(np.flatnonzero(ranking.ranked == index)[0]) + 1
        return f"{'The' if opens else 'the'} {'top model' if rank == 1 else f'model ranked {rank}'}"
