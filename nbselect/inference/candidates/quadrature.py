"""One table uses one approximation to the likelihoods of its mixed models."""

from collections.abc import Mapping
from itertools import pairwise

from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import quoted
from nbselect.models.model import Approximated, Model

# An error in a log-likelihood of more than this moves AIC by more than one.
_TOLERATED = 0.5
_SCREEN = 7
_NODES = (25, 50, 100)
_SETTLED = 1e-3


def approximated(models: Mapping[str, Model]) -> dict[str, Approximated]:
    return {n: m for n, m in models.items() if isinstance(m, Approximated) and m.is_approximate}


def chosen_nodes(models: Mapping[str, Model], quadrature: int | str) -> tuple[int, list[str]]:
    """The number of nodes, where one is Laplace's approximation, and a note that names it."""
    mixed = approximated(models)
    if not mixed:
        return 1, []
    others = [name for name, model in mixed.items() if not model.has_one_scalar_effect]
    if isinstance(quadrature, int):
        if quadrature > 1 and others:
            raise NbselectError(
                f"quadrature={quadrature} needs one scalar random effect and no smooth in every "
                f"non-Gaussian mixed model, which {quoted(others)} has not. Use quadrature=1."
            )
        return quadrature, [_note(quadrature)]
    fitted = [model for name, model in mixed.items() if not models[name].failure]
    errors = [] if others else [abs(model.gain_with(_SCREEN)) for model in fitted]
    # So few nodes only screen: they are themselves off where Laplace is.
    suspects = [
        model for model, error in zip(fitted, errors, strict=False) if error > _TOLERATED / 2
    ]
    settled = [_settled(model) for model in suspects]
    error = max((abs(gain) for _, gain in settled), default=0)
    if error <= _TOLERATED:
        return 1, [_note(1)]
    nodes = max(nodes for nodes, _ in settled)
    return nodes, [f"{_note(nodes)} Laplace's approximation errs by about {error:.1f}."]


def _settled(model: Approximated) -> tuple[int, float]:
    """The fewest nodes that more would not improve on, and their gain."""
    gain = model.gain_with(_NODES[0])
    for nodes, more in pairwise(_NODES):
        fewer, gain = gain, model.gain_with(more)
        if abs(gain - fewer) < _SETTLED:
            return nodes, gain
    return _NODES[-1], gain


def _note(nodes: int) -> str:
    method = "Laplace's approximation" if nodes == 1 else f"adaptive quadrature with {nodes} nodes"
    return f"Non-Gaussian marginal likelihoods are by {method}."
