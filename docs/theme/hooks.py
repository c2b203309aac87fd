"""MkDocs hooks. The pages are written for GitHub; these make an offline site of them."""

import html
import re
from pathlib import Path

import nbformat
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
        yield f"api/{title.lower()}.md", reference(title, names)
    for path in NOTEBOOKS:
        text, resources = MarkdownExporter().from_notebook_node(
            framed(nbformat.read(path, 4)), {"unique_key": path.stem}
        )
        yield f"example_notebooks/{path.stem}.md", text
        for name, picture in resources["outputs"].items():
            yield f"example_notebooks/{name}", picture


def reference(title, names):
    if names == [title]:
        return f"::: nbselect.{title}\n    options: {{heading_level: 1}}\n"
    blocks = (
        f"::: nbselect.{name}" + ("\n    options: {members: false}" if name in OPAQUE else "")
        for name in names
    )
    return "\n\n".join([f"# {title}", *blocks])


def framed(notebook):
    """Set HTML outputs apart from the prose around them."""
    for cell in notebook.cells:
        for data in (output.get("data", {}) for output in cell.get("outputs", [])):
            if "text/html" in data:
                data["text/html"] = f'<div class="output">{data["text/html"]}</div>'
    return notebook


def on_page_markdown(markdown, **_):
    markdown = re.sub(r"\]\(\.\./(example_notebooks/\w+)\.ipynb\)", r"](\1.md)", markdown)
    # In a table, GitHub needs a bar in code escaped, and Python-Markdown would show the backslash.
    return re.sub(r"`[^`\n]+`", lambda code: code[0].replace(r"\|", "|"), markdown)


def on_page_content(page_html, **_):
    def mathml(found):
        return convert(html.unescape(found[2]), display="block" if found[1] == "div" else "inline")

    return EQUATION.sub(mathml, page_html)


def on_post_page(output, page, **_):
    if remote := re.search(r'(?:\bsrc|rel="stylesheet" href)="(?:https?:)?//[^"]*', output):
        raise ValueError(f"{page.file.src_uri} needs the network: {remote[0]}")
