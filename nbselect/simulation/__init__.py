"""What model selection does when the truth is known: the engine of the bias-variance lab."""

from nbselect.simulation.experiment import bias_variance
from nbselect.simulation.result import Simulation

__all__ = ["Simulation", "bias_variance"]
