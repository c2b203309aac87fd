"""Training sets as the full data less their held-out rows, solved from the full fit.

A log-likelihood is a sum over rows, so a training set's score and information are the full
data's less those of the rows that it leaves out. No weight matrix is formed.
"""

import numpy as np

from nbselect._utils.arrays import Bools, Floats, Ints
from nbselect.solvers.chord import refine
from nbselect.solvers.climbing import options_for
from nbselect.solvers.likelihood import Likelihood
from nbselect.solvers.newton import Evaluation
from nbselect.solvers.solution import Solution, Stop


def downdate(
    whole: Likelihood, mle: Floats, at_mle: Evaluation, held: Likelihood, valid: Bools
) -> Solution:
    """The fit of each training set that this shortcut can settle.

    `held` has each member's held-out rows; `valid` is false on its padding.
    """

    def training_score(parameters: Floats, members: Ints) -> Floats:
        left_out = held if len(members) == len(valid) else held.take(members)
        return np.asarray(whole.score(parameters) - left_out.score(parameters, valid[members]))

    options = options_for(whole)
    lost = held.evaluate(np.tile(mle, (len(valid), 1)), valid)
    # Slopes of the shapes make the rate of convergence harder to foresee.
    caution = 10 if whole.shapes_vary else 1
    solution = refine(
        training_score,
        mle,
        at_mle.score - lost.score,
        at_mle.information - lost.information,
        size=whole.n * float(np.mean(options.unit(at_mle.value))) / caution,
    )
    if options.lower is not None:
        inside = (solution.parameters > options.lower) & (solution.parameters < options.upper)
        solution.stop[~inside.all(axis=1)] = Stop.ABANDONED
    return solution
