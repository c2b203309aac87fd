"""Read a view as the browser gets it, and a figure as a person does."""

from matplotlib.text import Text

from nbselect._utils.progress import finish
from nbselect.display.panels.catalogue import Catalogue


def view(result, tab, **choices):
    catalogue = Catalogue()
    key = catalogue.key(tab, result._evaluation, choices)
    finish(catalogue.build(key, result._evaluation), tab)
    panel = catalogue.get(key)
    assert "error" not in panel, panel["error"]
    return panel


def texts(figure):
    return " ".join(word for text in figure.findobj(Text) for word in text.get_text().split())
