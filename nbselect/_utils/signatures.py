"""Let a constructor take the arguments of a function, which alone spells them out."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

P = ParamSpec("P")


def taking_arguments_of(
    source: Callable[P, Any], **keywords: Any
) -> Callable[[Callable[..., None]], Callable[Concatenate[Any, P], None]]:
    """The method gets every argument by name, and help and type checkers see the signature.

    `keywords` are further arguments, with their defaults.
    """
    kind = inspect.Parameter.KEYWORD_ONLY
    more = (inspect.Parameter(name, kind, default=value) for name, value in keywords.items())
    signature = inspect.Signature([*inspect.signature(source).parameters.values(), *more])

    def decorate(method: Callable[..., None]) -> Callable[Concatenate[Any, P], None]:
        @wraps(method)
        def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> None:
            arguments = signature.bind(*args, **kwargs)
            arguments.apply_defaults()
            method(self, **arguments.arguments)

        own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
        call.__signature__ = inspect.Signature([own, *signature.parameters.values()])  # type: ignore[attr-defined]
        return call

    return decorate
