import subprocess
import sys
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of real corpora and gold files, which is not part of the project."""
    if not DATA.is_dir():
        pytest.skip("needs the corpora in ../shared/data")
    return DATA


@pytest.fixture
def cli(tmp_path):
    """Run `trellium` as a user does, in `tmp_path`, and check how it ends."""

    def run(*arguments, stdin="", fails=False):
        result = subprocess.run(
            [sys.executable, "-m", "trellium", *map(str, arguments)],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=tmp_path,
            timeout=300,
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert (result.returncode != 0) == fails, result.stderr
        return result

    return run
