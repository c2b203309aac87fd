"""What both widgets share: the bundle, checked settings, and a line to the browser."""

from importlib.resources import files
from threading import RLock
from typing import Any, ClassVar

import anywidget
import traitlets

from nbselect.display.tables import Sheet
from nbselect.errors import NbselectError


class SettingError(NbselectError, traitlets.TraitError):
    """Also a TraitError, which makes traitlets undo a group of changes."""


def static(name: str) -> "traitlets.Unicode[str, str | bytes]":
    """As text: a file-backed bundle would keep every widget alive."""
    return traitlets.Unicode(
        files("nbselect.display").joinpath("static", name).read_text("utf-8")
    ).tag(sync=True)


class LiveWidget(anywidget.AnyWidget):
    _css = static("widget.css")
    _problem = traitlets.Any().tag(sync=True)
    """Why the last change from the browser was refused."""

    _writable: ClassVar[tuple[str, ...]]

    def __init__(self, **settings: Any) -> None:
        # Messages from the browser can be handled beside the user's own cells.
        self._lock = RLock()
        self._refusals = 0
        super().__init__(**settings)
        self.on_msg(self._on_message)

    def set_state(self, sync_data: dict[str, Any]) -> None:
        changes = {name: value for name, value in sync_data.items() if name in self._writable}
        with self._lock:
            try:
                super().set_state(changes)
            except traitlets.TraitError as error:
                named = (name for name in changes if str(error).startswith(name))
                self._refuse(next(named, next(iter(changes))), str(error))
                self.send_state(list(changes))

    def _refuse(self, setting: str | None, message: str) -> None:
        # The count makes the same refusal twice running a change that the browser sees.
        self._refusals += 1
        self._problem = {"setting": setting, "message": message, "count": self._refusals}

    def _on_message(self, _: object, content: Any, __: object) -> None:
        if isinstance(content, dict) and content.get("type") == "ping":
            self.send({"type": "pong"})
        elif isinstance(content, dict):
            with self._lock:
                self._on_request(content)

    def _on_request(self, content: dict[str, Any]) -> None:
        """Any message from the browser but a ping."""

    def _sheet(self) -> Sheet:
        raise NotImplementedError

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]] | None:
        """With tables for wherever no widget can run."""
        sheet, bundle = self._sheet(), super()._repr_mimebundle_(**kwargs)
        data, metadata = bundle or ({}, {})
        return data | {"text/html": sheet.html(), "text/plain": sheet.text()}, metadata

    def close(self) -> None:
        # The layout is a widget of its own, which would otherwise stay registered.
        if self.comm is not None:
            self.layout.close()
        super().close()
