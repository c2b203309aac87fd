import nbformat
import pytest

from tests.browser.refresh import NOTEBOOKS, executed


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_reads_without_a_kernel(path, tmp_path):
    stored, fresh = nbformat.read(path, 4), executed(path, tmp_path)
    assert path.stat().st_size < 500_000
    assert "## Exercises" in stored.cells[-1].source
    for notebook in (stored, fresh):
        kinds = {kind for output in outputs(notebook) for kind in output.get("data", {})}
        assert kinds == {"text/plain", "text/html", "image/png"}
    warnings = [o.text for o in outputs(fresh) if o.get("name") == "stderr" and "Warning" in o.text]
    assert warnings == []
