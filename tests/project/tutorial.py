"""Rerun the tutorial. As a script, store its output and figures."""

import contextlib
import io
import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"
_STEP = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n.*?^```\n)?", re.MULTILINE | re.DOTALL)


def rerun():
    """The page with what its code prints today, and the names that the code defines."""
    names = {}

    def step(found):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(found[1], names)
        output = "".join(f"{line.rstrip()}\n" for line in printed.getvalue().splitlines())
        return f"```python\n{found[1]}```\n" + (output and f"\n```text\n{output}```\n")

    return _STEP.sub(step, PAGE.read_text(encoding="utf-8")), names


if __name__ == "__main__":
    page, names = rerun()
    PAGE.write_text(page, encoding="utf-8")
    for name in ("fits", "residuals"):
        names[name].savefig(PAGE.parent / "images" / f"tutorial-{name}.png", dpi=110)
