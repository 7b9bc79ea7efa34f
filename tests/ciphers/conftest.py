import pytest

PROSE = """\
The harbour was quiet when Martha came down to open the shop. She hadn't slept well, and the cold
wind from the north made her wish that she had stayed at home. For thirty years her family had sold
rope, paint and lamps to the fishermen, but now there were only six boats left, and most of her
customers were visitors who wanted a picture of the old lighthouse. "We can't go on like this," her
brother had told her on Sunday; he thought they should sell the building before the roof gave way.
She knew that he was probably right. Even so, when she turned the key and smelled the tar and the
dust, she could not believe that anyone else would ever stand behind that counter. A boy was waiting
outside with a broken oar under his arm, and he asked her whether it could be mended by the evening.
She looked at it for a long time, found her father's tools, and said that she would try."""


@pytest.fixture(scope="session")
def prose():
    """A paragraph that no letter model has seen."""
    return PROSE


@pytest.fixture(scope="session")
def words():
    return "".join(c for c in PROSE.lower() if c.isalpha() or c.isspace()).split()


@pytest.fixture(scope="session")
def letters(words):
    return "".join(words)


@pytest.fixture(scope="session")
def share_right():
    def share(found, expected):
        assert len(found) == len(expected), found
        return sum(map(str.__eq__, found, expected)) / len(expected)

    return share


@pytest.fixture(scope="session")
def manual():
    """A long English text that comes with Python."""
    from pydoc_data.topics import topics

    return "\n".join(topics.values())
