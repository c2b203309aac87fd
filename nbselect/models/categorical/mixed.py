"""An ordinal regression with random effects or smooths."""

from nbselect._utils.arrays import Floats
from nbselect.data.table import Table
from nbselect.families.integrated import IntegratedClasses
from nbselect.models.categorical.model import OrdinalRegression
from nbselect.models.categorical.probabilities import class_prediction
from nbselect.models.mixed.model import MixedModel
from nbselect.models.results.prediction import Prediction
from nbselect.models.results.refits import Refits
from nbselect.models.results.resamples import Resamples


class MixedOrdinal(OrdinalRegression, MixedModel):
    @property
    def predictive_family(self) -> IntegratedClasses:
        return IntegratedClasses(self.family)

    def refit_to(self, resamples: Resamples) -> Refits:
        return self._without_absent(super().refit_to(resamples), resamples.counts)

    def predict_refits(self, table: Table, coefficients: Floats, nuisance: Floats) -> Prediction:
        at = self._refitted_rows(table, self._by_design(coefficients), nuisance)
        return class_prediction(self.family, self.predictive_family.probabilities(*at))
