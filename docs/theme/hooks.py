"""MkDocs hooks. The pages are written for GitHub; these make a site of them, with no script."""

import html
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.structure.files import File
from nbconvert import MarkdownExporter

import nbselect

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted((ROOT / "example_notebooks").glob("*.ipynb"))
API = {
    "Comparing": ["compare", "Settings", "NbselectError"],
    "Candidates": ["lm", "glm", "nls", "aft", "estimator", "Candidate"],
    "Searches": ["all_subsets", "stepwise", "Search"],
    "Comparison": ["Comparison"],
    "Fit": ["Fit"],
    "Bootstrap": ["Bootstrap"],
    "ModelComparison": ["ModelComparison"],
    "Simulation": ["bias_variance", "Simulation", "BiasVariance"],
}
# Users only pass these on to `compare`.
OPAQUE = {"Candidate", "Search"}
EQUATION = re.compile(r'<(span|div) class="arithmatex">\s*\\[(\[](.*?)\\[)\]]\s*</\1>', re.DOTALL)


def on_config(config):
    if missing := set(nbselect.__all__).difference(*API.values()):
        raise ValueError(f"The API reference has no place for {sorted(missing)}.")
    config.nav += [
        {"Notebooks": [f"example_notebooks/{path.stem}.md" for path in NOTEBOOKS]},
        {"API": [{title: f"api/{title.lower()}.md"} for title in API]},
    ]


def on_files(files, config):
    for name, content in generated():
        files.append(File.generated(config, name, content=content))


def generated():
    for name, source in {"index.md": "README.md", "CHANGELOG.md": "CHANGELOG.md"}.items():
        yield name, (ROOT / source).read_text(encoding="utf-8").replace("](docs/", "](")
    for title, names in API.items():
        yield f"api/{title.lower()}.md", "\n".join([f"# {title}\n", *map(reference, names)])
    for path in NOTEBOOKS:
        text, resources = MarkdownExporter().from_filename(str(path), {"unique_key": path.stem})
        text = text.replace("](../docs/", "](../")
        yield f"example_notebooks/{path.stem}.md", text
        for name, picture in resources["outputs"].items():
            yield f"example_notebooks/{name}", picture


def reference(name):
    options = "    options: {members: false}\n"
    return f"::: nbselect.{name}\n{options if name in OPAQUE else ''}"


def on_page_markdown(markdown, **_):
    markdown = re.sub(r"\]\(\.\./(example_notebooks/\w+)\.ipynb\)", r"](\1.md)", markdown)
    # In a table, GitHub needs a bar in code escaped, and Python-Markdown would show the backslash.
    return re.sub(r"`[^`\n]+`", lambda code: code[0].replace(r"\|", "|"), markdown)


def on_page_content(page_html, **_):
    def mathml(found):
        return convert(html.unescape(found[2]), display="block" if found[1] == "div" else "inline")

    return EQUATION.sub(mathml, page_html)
