from pathlib import Path

import pytest

from trellium import Tagger, read_corpus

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
