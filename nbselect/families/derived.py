"""What is common to the families that change one thing about another family."""

from abc import abstractmethod
from inspect import get_annotations
from typing import Any

from nbselect._utils.arrays import Floats
from nbselect.families.family import Family
from nbselect.formula.response import Response


class Derived(Family):
    """It says of itself whatever its `base` does, unless it sets that attribute."""

    # The shortcuts of least squares and of GLMs hold for the base alone.
    has_dispersion = False
    is_glm = False

    def __init__(self, base: Family) -> None:
        self.base = base

    @property
    def is_linear(self) -> bool:
        return False

    @property
    def description(self) -> str:
        return self.base.description

    def rough_predictor(self, y: Response) -> Floats:
        return self.base.rough_predictor(y)


class Reparametrised(Derived):
    """The base's distribution, with its nuisance parameters on other scales."""

    @abstractmethod
    def of_base(self, nuisance: Floats) -> Floats:
        """The same values, on the base's scales."""

    def logpdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self.base.logpdf(y, eta, self.of_base(nuisance))

    def logcdf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self.base.logcdf(y, eta, self.of_base(nuisance))

    def logsf(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self.base.logsf(y, eta, self.of_base(nuisance))

    def mean(self, eta: Floats, nuisance: Floats) -> Floats:
        return self.base.mean(eta, self.of_base(nuisance))

    def mean_of(self, y: Response, eta: Floats, nuisance: Floats) -> Floats:
        return self.base.mean_of(y, eta, self.of_base(nuisance))

    def sd(self, y: Response, nuisance: Floats) -> Floats | None:
        return self.base.sd(y, self.of_base(nuisance))

    def quantile(self, y: Response, eta: Floats, nuisance: Floats, p: Floats | float) -> Floats:
        return self.base.quantile(y, eta, self.of_base(nuisance), p)

    def pearson(self, y: Response, eta: Floats, nuisance: Floats) -> tuple[Floats, Floats] | None:
        return self.base.pearson(y, eta, self.of_base(nuisance))


class _OfBase:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, family: Derived | None, owner: type) -> Any:
        return self if family is None else getattr(family.base, self._name)


for _trait in get_annotations(Family).keys() - vars(Derived).keys():
    setattr(Derived, _trait, _OfBase(_trait))
