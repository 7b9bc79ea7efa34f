"""The tutorials, the demo and every example in the manual run as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import trellium

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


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
    run("python", "-c", "\n".join(blocks(page, "python")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_is_in_the_api_page():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert all(getattr(trellium, name) for name in trellium.__all__)
    assert [name for name in trellium.__all__ if f"`{name}" not in text] == []
