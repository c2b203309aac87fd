"""What the notebook file keeps of a widget: a static table in an output of its own.

A table in the widget's own output would hardly ever be seen, since front ends pick the widget
even when they cannot restore it. While the widget is drawn, it hides this one (js/src/saved.tsx).
"""

import html
import json
from collections.abc import Mapping, Sequence
from typing import Any

from nbselect.display.export.sheet import Sheet

# A widget that JupyterLab cannot restore leaves bare text, its error, in the output above.
_HIDE_ERROR = (
    ".jp-OutputArea-child:has(+ .jp-OutputArea-child .nbs-saved)"
    ":not(:has(.jp-OutputArea-output *)){display:none}"
)
# For pages that do not style tables; any rule of the page's own wins.
_LAYOUT = ".nbs-saved{overflow-x:auto}:where(.nbs-saved th,.nbs-saved td){padding:.2em .5em}"


def saved_form(key: str, sheet: Sheet, arguments: str, calls: Sequence[str]) -> dict[str, str]:
    """A MIME bundle. `arguments` gives the settings that differ from the cell's own.

    `calls` redo what was done to the widget afterwards.
    """
    advice = "This is the saved result. For its controls, run the cell again"
    code = f" with <code>{html.escape(arguments)}</code>" if arguments else ""
    then = "\n".join(f"mc.{call}" for call in calls)
    lead = then and " Then, with the widget as mc:"
    plain = f"{advice}{arguments and ' with '}{arguments}.{lead}\n{then}"
    block = then and f"\n<pre><small>{html.escape(then)}</small></pre>"
    return {
        "text/html": (
            f'<div class="nbs-saved nbs-saved-{key} tex2jax_ignore mathjax_ignore">\n'
            f"<style>{_HIDE_ERROR}{_LAYOUT}</style>\n{sheet.html()}\n"
            f"<p><small>{advice}{code}.{lead}</small></p>{block}\n</div>"
        ),
        "text/plain": f"{sheet.text()}\n{plain}".rstrip(),
    }


def as_keywords(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={_literal(value)}" for name, value in settings.items())


def _literal(value: Any) -> str:
    if callable(value):
        return str(getattr(value, "__name__", "..."))
    if value is None or value is False:
        return repr(value)
    return json.dumps(value, ensure_ascii=False)
