"""The table as text to copy."""

from nbselect._utils.errors import choose
from nbselect.comparison.evaluation import Evaluation
from nbselect.display.export import tables
from nbselect.display.export.code import python_for
from nbselect.display.export.methods import methods
from nbselect.display.ordering import Sorting, sorted_models
from nbselect.display.wire import Payload

_FORMS = ("markdown", "latex", "csv", "html", "methods", "python")
_EXPORTED_ROWS = 500


def export_panel(evaluation: Evaluation, form: object, sort: object, descending: object) -> Payload:
    form = choose("The format", form or _FORMS[0], _FORMS)
    sorting = Sorting.from_browser({"sort": sort, "descending": descending})
    if form == "methods":
        return {"form": form, "text": methods(evaluation), "note": None}
    if form == "python":
        program = python_for(evaluation, sorting)
        return {"form": form, "text": program.text, "note": program.warning}
    order = sorted_models(evaluation, sorting)
    cut = form == "csv" and len(order) > _EXPORTED_ROWS
    return {
        "form": form,
        "text": tables.render(evaluation, form, order[:_EXPORTED_ROWS]),
        "note": f"The first {_EXPORTED_ROWS} models; to_csv() gives all." if cut else None,
    }
