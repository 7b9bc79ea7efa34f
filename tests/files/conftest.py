import pytest


@pytest.fixture
def command(cli, tmp_path, monkeypatch):
    """Run `trellium` in `tmp_path`, and return its output or its complaint."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        result = cli(*arguments, fails=fails)
        return result.stderr if fails else result.stdout

    return run
