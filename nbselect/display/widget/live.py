"""What both widgets share: the bundle, checked settings, a line to the browser, a saved form."""

import secrets
import traceback
from collections.abc import Callable, Iterator, Mapping
from importlib.resources import files
from threading import RLock
from typing import Any, ClassVar

import anywidget
import ipywidgets
import traitlets
from IPython.core.formatters import DisplayFormatter
from IPython.core.getipython import get_ipython

from nbselect._utils.errors import NbselectError
from nbselect.display.export.sheet import Sheet
from nbselect.display.widget.saved import as_keywords, saved_form


class SettingError(NbselectError, traitlets.TraitError):
    """Also a TraitError, which makes traitlets undo a group of changes."""


def static(name: str) -> "traitlets.Unicode[str, str | bytes]":
    """As text: a file-backed bundle would keep every widget alive."""
    return traitlets.Unicode(
        files("nbselect.display").joinpath("static", name).read_text("utf-8")
    ).tag(sync=True)


def attended() -> bool:
    """Whether a page will ask for unfinished work. nbconvert and the like allow no input."""
    request = getattr(_shell(), "parent_header", None)
    return bool(request and request.get("content", {}).get("allow_stdin", True))


class LiveWidget(anywidget.AnyWidget):
    _css = static("widget.css")
    _problem = traitlets.Any().tag(sync=True)
    """Why the last change from the browser was refused."""
    _answered = traitlets.Any().tag(sync=True)
    """The ticket of the last message from the browser that has been dealt with."""
    _saved = traitlets.Any().tag(sync=True)
    """Once displayed, the key and MIME bundle of the output that the notebook keeps."""
    _changes = traitlets.Any().tag(sync=True)
    """Written by the page after a change of settings, which tells marimo to rerun its readers."""

    _writable: ClassVar[tuple[str, ...]]

    def __init__(self, **settings: Any) -> None:
        # Messages from the browser can be handled beside the user's own cells.
        self._lock = RLock()
        self._refusals = 0
        self._edition: object = None
        self._spell: Callable[[Mapping[str, Any]], str] = as_keywords
        """Writes settings as the cell that made the widget would give them."""
        super().__init__(**settings)
        self._first_settings = {
            name: list(value) if isinstance(value, list) else value
            for name, value in self._settings().items()
        }
        self.on_msg(self._on_message)
        if shell := _shell():
            shell.display_formatter.ipython_display_formatter.for_type(ipywidgets.Box, _display_box)

    def _settings(self) -> dict[str, Any]:
        """The public traits that the page may write, named as the constructor's arguments."""
        return {name: getattr(self, name) for name in self._writable if not name.startswith("_")}

    def _sheet(self) -> Sheet:
        """The results as they stand."""
        raise NotImplementedError

    def _way_back(self, changed: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """The arguments, and then the calls, that would bring a new widget to this state."""
        return changed, []

    def _prepare(self) -> None:
        """Work to do just before being displayed."""

    def _on_request(self, content: dict[str, Any]) -> None:
        """Any message from the browser but a change of settings."""

    def set_state(self, sync_data: dict[str, Any]) -> None:
        """Apply changes from the browser, which is told of a refusal.

        Parameters
        ----------
        sync_data : dict
            By trait. Any but the settings and the view are ignored.
        """
        changes = {name: value for name, value in sync_data.items() if name in self._writable}
        with self._lock:
            try:
                super().set_state(changes)
            except traitlets.TraitError as error:
                named = (name for name in self._writable if str(error).startswith(f"{name} "))
                self._refuse(next(named, next(iter(changes))), str(error))
            self.send_state(list(changes))

    def _refuse(self, setting: str | None, message: str, **details: Any) -> None:
        # The count makes the same refusal twice running a change that the browser sees.
        self._refusals += 1
        self._problem = {"setting": setting, "message": message, "count": self._refusals, **details}

    def _on_message(self, _: object, content: Any, __: object) -> None:
        """Changes come as messages: ipywidgets would hold back and merge writes to traits."""
        if not isinstance(content, dict):
            return
        with self._lock:
            try:
                if not self._saved and _in_kernel():
                    # It is on a page though never displayed, as when put into a box later.
                    self._save(update=True)
                if isinstance(changes := content.get("changes"), dict):
                    self.set_state(changes)
                else:
                    self._on_request(content)
            finally:
                self._answered = content.get("ticket")

    def _ipython_display_(self) -> None:
        _require_free_outputs()
        _display(self, [self])

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]] | None:
        """For front ends that ask for one bundle."""
        with self._lock:
            self._prepare()
            sheet = self._sheet()
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return data | {"text/html": sheet.html(), "text/plain": sheet.text()}, metadata

    def _keep(self, edition: object) -> None:
        """Bring the notebook's copies up to date, unless they already show this edition."""
        if self._saved and edition != self._edition and _in_kernel():
            self._edition = edition
            self._save(update=True)

    def _save(self, *, update: bool) -> None:
        key = self._saved["key"] if self._saved else secrets.token_hex(8)
        changed = {
            name: value
            for name, value in self._settings().items()
            if value != self._first_settings[name]
        }
        changed, calls = self._way_back(changed)
        data = saved_form(key, self._sheet(), self._spell(changed), calls)
        _shell().display_pub.publish(
            data, {"nbselect": {"key": key}}, transient={"display_id": key}, update=update
        )
        # Only a page needs the table, and Quarto would try to parse it in the stored state.
        self._saved = {"key": key, "data": data if attended() else None}

    def close(self) -> None:
        """Remove the widget from the page, and free its memory."""
        # The layout is a widget of its own, which would otherwise stay registered.
        if self.comm is not None:
            self.layout.close()
        super().close()


def _shell() -> Any:
    return get_ipython()


def _in_kernel() -> bool:
    return hasattr(_shell(), "kernel")


def _require_free_outputs() -> None:
    """Decline to display, by IPython's sign for it, if the caller needs one bundle.

    IPython's formatter calls `_ipython_display_` for everyone, and then returns nothing. That
    would leave `Output.append_display_data` and `display(..., display_id=)` empty-handed.
    """
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code is DisplayFormatter.format.__code__ and (caller := frame.f_back):
            displays = caller.f_globals["__name__"].startswith("IPython.core.display")
            if not displays or caller.f_locals.get("display_id"):
                raise NotImplementedError
            return


def _display(outer: Any, widgets: list[LiveWidget]) -> None:
    """The view of `outer`, and after it the saved form of each of the widgets that it shows."""
    for widget in widgets:
        with widget._lock:
            widget._prepare()
    if outer.comm is not None:
        view = ipywidgets.Widget._repr_mimebundle_(outer)
        # Where no widget can run, this output is to show nothing.
        _shell().display_pub.publish(view | {"text/html": "", "text/plain": ""})
    for widget in widgets:
        with widget._lock:
            widget._save(update=False)


def _display_box(box: Any) -> None:
    """A box never displays its children, so theirs are the only boxes that are handled here."""
    if hasattr(box, "_ipython_display_"):
        box._ipython_display_()
    elif widgets := list(dict.fromkeys(_within(box))):
        _require_free_outputs()
        _display(box, widgets)
    else:
        raise NotImplementedError  # IPython's sign to display it as usual.


def _within(widget: Any) -> Iterator[LiveWidget]:
    if isinstance(widget, LiveWidget):
        yield widget
    elif isinstance(widget, ipywidgets.Box):
        for child in widget.children:
            yield from _within(child)
