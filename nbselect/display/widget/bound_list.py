"""A list-valued setting that can be changed in place."""

from collections.abc import Callable, Iterable
from typing import Any


def _by_assignment(name: str) -> Callable[..., Any]:
    def method(self: "BoundList", *arguments: Any, **options: Any) -> Any:
        draft = list(getattr(self._owner, self._attribute))
        returned = getattr(draft, name)(*arguments, **options)
        setattr(self._owner, self._attribute, draft)
        list.__init__(self, list(getattr(self._owner, self._attribute)))
        return self if returned is draft else returned

    return method


class BoundList(list[str]):
    """Each change is made by assigning to the owner's attribute, which checks and applies it."""

    def __init__(self, items: Iterable[str], owner: object, attribute: str) -> None:
        super().__init__(items)
        self._owner = owner
        self._attribute = attribute

    append = _by_assignment("append")
    extend = _by_assignment("extend")
    insert = _by_assignment("insert")
    remove = _by_assignment("remove")
    pop = _by_assignment("pop")
    clear = _by_assignment("clear")
    sort = _by_assignment("sort")
    reverse = _by_assignment("reverse")
    __setitem__ = _by_assignment("__setitem__")
    __delitem__ = _by_assignment("__delitem__")
    __iadd__ = _by_assignment("__iadd__")
    __imul__ = _by_assignment("__imul__")

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies are plain lists."""
        return list, (list(self),)
