"""A curve's best fit to all rows, and its linearisation there."""

import numpy as np

from nbselect._utils.arrays import Floats
from nbselect.formula.response import Response
from nbselect.linalg.basis import Basis
from nbselect.solvers.curves.landscape import Landscape
from nbselect.solvers.curves.least_squares import Problem


class CurveFit:
    """The search begins at the first of the `guesses`. `start` gives the parameters their scale.

    `descended` guesses come from a search, and so lie in their valleys already.
    """

    def __init__(
        self,
        problem: Problem,
        response: Response,
        start: Floats,
        guesses: Floats,
        *,
        descended: bool = False,
    ) -> None:
        self.problem = problem
        self.curve = problem.curve
        self.start = start
        self.weights = np.broadcast_to(response.weight, self.curve.n)
        columns = list(self.curve.numeric_columns.values())
        self.landscape = Landscape(problem, self.weights, start, columns)
        if descended:
            local = problem.gauss_newton(guesses[:1], self.weights[None])
        else:
            local = problem.search_widely(guesses[0], self.weights)
        solution = self.landscape.best_from(local, guesses[1:])
        self.theta: Floats = solution.parameters[0]
        self.converged = bool(solution.converged[0])
        values, jacobian = self.curve.linearised(solution.parameters)
        self.means = values[0]
        self.jacobian = jacobian[0].T
        """Shaped (rows, parameters)."""
        self.basis = Basis.of(self.jacobian, response.weights)
        self.variance = np.mean(self.weights * (problem.y - self.means) ** 2)
        self.at_bound = (self.theta <= problem.lower) | (self.theta >= problem.upper)
