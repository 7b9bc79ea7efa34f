"""The tutorials, the demo and the manual's examples run, and give the values that they state."""

import ast
import os
import re
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

import trellium

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


STATED = r"""
def _stated(value, text):
    import ast, re, numpy
    found, stated = (numpy.array(each, dtype=object) for each in (value, ast.literal_eval(text)))
    assert found.shape == stated.shape, f"{value!r} is not {text}"
    written = iter(re.findall(r"\d\.(\d+)", re.sub(r"(['\"]).*?\1", "", text)))
    for ours, theirs in zip(found.flat, stated.flat):
        if isinstance(theirs, float):
            assert abs(ours - theirs) <= 0.5 * 10 ** -len(next(written)), f"{value!r} is not {text}"
        else:
            assert ours == theirs, f"{value!r} is not {text}"
"""


def with_check(line):
    """`expression  # value` or `expression  # value: words` states a value."""
    code, _, comment = line.partition("  # ")
    value = comment.partition(": ")[0]
    try:
        ast.parse(code, mode="eval")
        ast.literal_eval(value)
    except (SyntaxError, ValueError):
        return line
    return f"_stated(({code}), {value!r})"


@pytest.fixture
def run(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(ROOT / "hmm.py", tmp_path)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(*command):
        result = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


@pytest.mark.parametrize("script", sorted(path.name for path in ROOT.glob("examples/*.py")))
def test_tutorial(script, run):
    assert run("python", f"examples/{script}")


def test_demo(run):
    assert re.search(r"arrow\W+NOUN", run("sh", "examples/demo.sh"))


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "sh") or blocks(p, "python")], ids=lambda page: page.name
)
def test_examples_on_a_page(page, run):
    run("bash", "-eo", "pipefail", "-c", "\n".join(blocks(page, "sh")))
    lines = "\n".join(blocks(page, "python")).split("\n")
    run("python", "-c", "\n".join([STATED, *map(with_check, lines)]))


@pytest.mark.parametrize(
    ("line", "holds"),
    [
        ("[0.126, 3]  # [0.13, 3]: rounded", True),
        ("[0.126, 3]  # [0.12, 3]", False),
        ("[0.126]  # [0.13, 3]", False),
        ("('a', 'b')  # ['a', 'c']", False),
        ("1 > 2  # True: not so", False),
    ],
)
def test_a_stated_value_is_checked(line, holds):
    with nullcontext() if holds else pytest.raises(AssertionError):
        exec(f"{STATED}\n{with_check(line)}", {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_every_public_name_is_in_the_api_page():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert all(getattr(trellium, name) for name in trellium.__all__)
    assert [name for name in trellium.__all__ if f"`{name}" not in text] == []
