site_name: nbselect
site_description: Model selection for Python notebooks.
strict: true
use_directory_urls: false  # So that the built pages also open from the disk.
exclude_docs: theme/hooks.py
hooks: [docs/theme/hooks.py]
extra_css: [theme/style.css]
watch: [README.md, CHANGELOG.md, example_notebooks, nbselect]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

# The hooks add the notebooks and the API reference.
nav:
  - Home: index.md
  - Learn:
      - tutorial.md
      - choosing.md
      - coming-from-r.md
      - teaching.md
  - Models:
      - models.md
      - mixed.md
      - families.md
      - curves.md
      - lifetimes.md
  - Results:
      - conventions.md
      - selection.md
      - results.md
      - reporting.md
      - widget.md
      - methods.md
  - Project:
      - performance.md
      - architecture.md
      - CHANGELOG.md

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.tabs, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: material/weather-night, name: Dark theme}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: material/weather-sunny, name: Light theme}

markdown_extensions:
  - tables
  - toc: {permalink: true}
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.superfences:
      custom_fences:
        - name: math
          class: arithmatex
          format: !!python/object/apply:pymdownx.arithmatex.arithmatex_fenced_format
            kwds: {mode: generic, tag: div}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            # tests/project checks parameters against the signatures that decorators give.
            docstring_options: {warn_unknown_params: false}
            docstring_section_style: list
            filters: ["!^_", "!^set_state$"]
            inherited_members: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
