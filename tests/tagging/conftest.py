from pathlib import Path

import pytest
from click.testing import CliRunner
from treebank import treebank

from trellium import Tagger, read_corpus
from trellium.cli.main import trellium
from trellium.kernels import compiler
from trellium.kernels.compiler import Kernel

EXAMPLES = Path(__file__).parents[2] / "examples"
KINDS = {
    "default": {},
    "bigram-spelling": {"ngram": 2},
    "lowercase": {"lowercase": True},
    "unsmoothed": {"smoothing": "none"},
    "laplace": {"smoothing": "laplace"},
    "floor": {"smoothing": "none", "unknown": "floor", "lowercase": True},
    "interpolated": {"unknown": "uniform"},
}


@pytest.fixture(scope="session")
def train_file():
    return EXAMPLES / "esperanto-train.txt"


@pytest.fixture(scope="session")
def gold_file():
    return EXAMPLES / "esperanto-test.txt"


@pytest.fixture(scope="session")
def train(train_file):
    return list(read_corpus(train_file))


@pytest.fixture(scope="session")
def gold(gold_file):
    return list(read_corpus(gold_file))


@pytest.fixture(scope="session")
def text(gold):
    return [[word for word, _ in sentence] for sentence in gold]


@pytest.fixture(scope="session")
def esperanto(train):
    return Tagger.train(train)


@pytest.fixture(scope="session", params=KINDS)
def any_tagger(request, train):
    return Tagger.train(train, **KINDS[request.param])


@pytest.fixture(scope="session")
def english():
    return Tagger.english()


@pytest.fixture(scope="session")
def made_up(tmp_path_factory):
    path = tmp_path_factory.mktemp("treebank") / "train.conllu"
    path.write_text(treebank(0, 300)[0])
    return Tagger.train_files(path, column="all")


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command that must succeed, in this process and in `tmp_path`."""
    monkeypatch.chdir(tmp_path)

    def cli(*arguments, stdin=""):
        # While Numba compiles, it sets `sys.stdout` back to what it was, past the runner's capture.
        monkeypatch.setattr(compiler, "_in_background", lambda _: False)
        if Kernel._background:
            Kernel._background.join()
        arguments = list(map(str, arguments))
        result = CliRunner().invoke(trellium, arguments, stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return cli


@pytest.fixture
def run(cli, tmp_path):
    """Write these files, with _ for the dot in their names, and give a command's output."""

    def run(arguments, **files):
        for name, content in files.items():
            (tmp_path / name.replace("_", ".")).write_text(content, "utf-8")
        return cli(*arguments.split()).stdout

    return run
