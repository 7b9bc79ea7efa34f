"""A tagger as a spaCy component. Only spaCy imports this module, by an entry point.

nlp = spacy.blank("en")
nlp.add_pipe("trellium", config={"model": "my.model"})
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, groupby, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from spacy.language import Language
from spacy.tokens import Doc, MorphAnalysis, Token

from trellium.tagging.formats.annotated import Sentence, Word
from trellium.tagging.formats.conllu import UNIVERSAL_TAGS
from trellium.tagging.tagger import Tagger

_FILE_NAME = "tagger.model"
_RUN = re.compile(r"\s+|\S+")


class TaggerComponent:
    """Sets each token's `pos`, `tag`, `morph` and `lemma`, and where sentences begin.

    model: A saved tagger, or None for the bundled one. Any tagger may be assigned to `tagger`.
    retokenize: Make a new document of the tagger's own tokens, in place of spaCy's.
    """

    def __init__(self, model: str | None = None, retokenize: bool = False) -> None:
        self._model = model
        self._retokenize = retokenize

    @cached_property
    def tagger(self) -> Tagger:
        """It is read late, since a saved pipeline has its own copy and `model` may be gone."""
        return Tagger.english() if self._model is None else Tagger.load(self._model)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 1000) -> Iterator[Doc]:
        waiting = iter(docs)
        while some := list(islice(waiting, batch_size)):
            if self._retokenize:
                yield from map(_retokenized, some, self.tagger.annotate_many(d.text for d in some))
            else:
                self._find_sentences(some)
                self._annotate(some)
                yield from some

    def _find_sentences(self, docs: list[Doc]) -> None:
        """Sentences that an earlier component has found are kept."""
        unsplit = [doc for doc in docs if not doc.has_annotation("SENT_START")]
        found = self.tagger.annotate_many(doc.text for doc in unsplit)
        for doc, sentences in zip(unsplit, found, strict=True):
            _mark_sentences(doc, sentences)

    def _annotate(self, docs: list[Doc]) -> None:
        spans = chain.from_iterable(doc.sents for doc in docs)
        sentences = [[token for token in span if not token.is_space] for span in spans]
        annotated = self.tagger.annotate_words([t.text for t in tokens] for tokens in sentences)
        for token, word in zip(chain(*sentences), chain(*annotated), strict=True):
            _set_attributes(token, word)
        for doc in docs:
            _mark_spaces(doc)

    def to_disk(self, path: str | Path, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        self.tagger.save(Path(path, _FILE_NAME))

    def from_disk(self, path: str | Path, exclude: Iterable[str] = ()) -> "TaggerComponent":
        self.tagger = Tagger.load(Path(path, _FILE_NAME))
        return self

    def to_bytes(self, exclude: Iterable[str] = ()) -> bytes:
        """The model file, which unlike a pickle holds no code."""
        with TemporaryDirectory() as folder:
            self.to_disk(folder)
            return Path(folder, _FILE_NAME).read_bytes()

    def from_bytes(self, data: bytes, exclude: Iterable[str] = ()) -> "TaggerComponent":
        with TemporaryDirectory() as folder:
            Path(folder, _FILE_NAME).write_bytes(data)
            return self.from_disk(folder)


@Language.factory(
    "trellium",
    default_config={"model": None, "retokenize": False},
    assigns=["token.pos", "token.tag", "token.morph", "token.lemma", "token.is_sent_start"],
)
def make_component(
    nlp: Language, name: str, model: str | None, retokenize: bool
) -> TaggerComponent:
    return TaggerComponent(model, retokenize)


def _set_attributes(token: Token, word: Word) -> None:
    """What the tagger did not learn is left as it was."""
    is_universal = word.upos in UNIVERSAL_TAGS
    if word.upos and is_universal:  # spaCy takes no others, so a user's own becomes the `tag`
        token.pos_ = word.upos
    if tag := (word.xpos or word.upos) if is_universal else (word.upos or word.xpos):
        token.tag_ = tag
    if word.feats:
        token.morph = MorphAnalysis(token.vocab, word.feats)
    if word.lemma or word.text == "_":  # whose lemma looks like none in CoNLL-U
        token.lemma_ = word.lemma or word.text


def _mark_sentences(doc: Doc, sentences: list[Sentence]) -> None:
    starts = {sentence.start for sentence in sentences[1:]}
    for token in doc:
        token.is_sent_start = token.i == 0 or token.idx in starts


def _mark_spaces(doc: Doc) -> None:
    """Tag white space as spaCy's own English models do."""
    for token in doc:
        if token.is_space:
            token.pos_ = "SPACE"
            token.tag_ = "_SP"
            token.lemma_ = token.text


def _retokenized(doc: Doc, sentences: list[Sentence]) -> Doc:
    """The same text. A token that is several words, as French "au" is, gets the first's tags."""
    text = doc.text
    by_start = groupby(chain(*sentences), lambda word: word.start)
    words = {start: next(some) for start, some in by_start}
    pieces: list[str] = []
    spaces: list[bool] = []

    def add_gap(gap: str) -> None:
        """Between words there is white space, and perhaps a code block."""
        for run in _RUN.findall(gap):
            if run[0] == " " and pieces:
                spaces[-1] = True
                run = run[1:]
            if run:
                pieces.append(run)
                spaces.append(False)

    done = 0
    for word in words.values():
        add_gap(text[done : word.start])
        pieces.append(text[word.start : word.end])
        spaces.append(False)
        done = word.end
    add_gap(text[done:])

    new = Doc(doc.vocab, pieces, spaces, user_data=doc.user_data)
    new.cats = doc.cats
    new.user_hooks = doc.user_hooks
    new.user_span_hooks = doc.user_span_hooks
    new.user_token_hooks = doc.user_token_hooks
    new._context = doc._context  # which `nlp.pipe(as_tuples=True)` gives back
    for token in new:
        if token.idx in words:
            _set_attributes(token, words[token.idx])
    _mark_sentences(new, sentences)
    _mark_spaces(new)
    return new
