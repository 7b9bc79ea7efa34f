import pytest
from click.testing import CliRunner

from trellium.cli.main import trellium


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run `trellium` in this process, in `tmp_path`, and return its output or its complaint."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        result = CliRunner().invoke(trellium, list(map(str, arguments)))
        assert (result.exit_code != 0) == fails, (result.output, result.exception)
        return f"{result.stderr}{result.exception}" if fails else result.stdout

    return run
