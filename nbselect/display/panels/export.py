"""The table as text to copy."""

from nbselect.display import tables
from nbselect.display.code import python_for
from nbselect.display.wire import Payload
from nbselect.errors import choose
from nbselect.evaluation import Evaluation

_FORMS = ("markdown", "latex", "csv", "html", "python")
_EXPORTED_ROWS = 500


def export_panel(evaluation: Evaluation, form: object, sort: object, descending: object) -> Payload:
    form = choose("The format", form or _FORMS[0], _FORMS)
    text = (
        python_for(evaluation)
        if form == "python"
        else tables.render(evaluation, form, _EXPORTED_ROWS)
    )
    cut = form == "csv" and evaluation.ranking.active.sum() > _EXPORTED_ROWS
    return {
        "form": form,
        "text": text,
        "note": f"The first {_EXPORTED_ROWS} models; to_csv() gives all." if cut else None,
    }
