"""How `make docs` builds the site: the README, these pages, and a reference from the docstrings."""

import re

import trellium

project = "Trellium"
release = trellium.__version__
html_title = f"Trellium {release}"
html_theme = "furo"
html_show_copyright = False
extensions = ["myst_parser", "sphinx.ext.autodoc"]

# The source is the whole project, so that the pages' links are the same here as in its files.
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/reference.rst"]
myst_heading_anchors = 3
myst_enable_extensions = ["dollarmath"]
default_role = "code"
autodoc_typehints = "none"
autodoc_member_order = "bysource"

CONTENTS = {
    "Models": "training results uncertainty emissions covariates regimes visits durations graphs "
    "models families formats scale hmmlearn scikit-learn",
    "Text": "tagging corpus-formats tagger-model ciphers",
    "Coursework": "assignments tagger-assignments",
    "Reference": "api reference benchmarks architecture ../CHANGELOG",
}
ARGUMENT = re.compile(r"([a-z_]\w*(?:, [a-z_]\w*)*): (.*)")


def with_contents(app, page, source):
    """A page that is in none of these lists fails the build, as a broken link does."""
    if page == root_doc:
        for caption, names in CONTENTS.items():
            entries = "\n".join(f"docs/{name}" for name in names.split())
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```\n"
    if page == "docs/reference":
        for name in sorted(set(trellium.__all__) - {"__version__"}, key=str.lower):
            is_class = isinstance(getattr(trellium, name), type)
            directive = "autoclass" if is_class else "autofunction"
            source[0] += f"\n.. {directive}:: trellium.{name}\n" + "   :members:\n" * is_class
            source[0] += "   :inherited-members:\n" * (name == "HMM")


def with_fields(app, kind, name, member, options, lines):
    """A docstring describes each argument in a line that begins `name: `, after a blank one."""
    in_list = False
    for number, line in enumerate(lines):
        match = ARGUMENT.fullmatch(line)
        in_list = bool(line) and (in_list or bool(match and number and not lines[number - 1]))
        if in_list:
            field = match and f":param {match[1].replace(' ', '')}: {match[2]}"
            lines[number] = field or f"    {line.strip()}"


def is_foreign(app, kind, name, member, skip, options):
    """Such as the methods that scikit-learn adds to an estimator."""
    return skip or name.endswith("_request") or None


def setup(app):
    app.connect("autodoc-skip-member", is_foreign)
    app.connect("source-read", with_contents)
    app.connect("autodoc-process-docstring", with_fields)
