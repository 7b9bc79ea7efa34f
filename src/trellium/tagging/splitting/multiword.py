"""Tokens that are several words, such as French "au" and English "gonna"."""

from collections import Counter, defaultdict
from functools import lru_cache
from itertools import accumulate, chain, count, pairwise
from typing import NamedTuple

import numpy as np

from trellium.arrays import Array, Bools, Ints
from trellium.tagging.checked_record import CheckedRecord, packed_strings, require
from trellium.tagging.classifier import Classifier, Schedule, Templates, best_of_each
from trellium.tagging.edits import Edit, EditSet, edits_from, lowered
from trellium.tagging.formats.scanning import code_points
from trellium.tagging.hashing import hashes_of
from trellium.tagging.splitting.characters import fold
from trellium.tagging.splitting.features import TokenTable

_TEMPLATES = Templates(
    """edit, isOwn, edit word, edit tag, edit tagStem, edit tag tagStem, tag tagStem isOwn,
    edit stem, edit sizeStem, edit endStem1, edit endStem2, edit endStem3, edit startStem,
    edit case, edit wordL1, edit wordR1, edit tagL1, edit tagR1, edit endingL1, edit endingR1,
    edit tagL2 tagL1, edit tagR1 tagR2, edit tagL1 tagR1, edit wordL2, edit wordL2 tagL1,
    edit caseR1, wordR1 isOwn, tagR1 tagStem, edit tagL1 endingL1"""
)
_BETWEEN = "\t"
_LEAST_PRECISION = 0.02
_SIEVE_SIZE = 1 << 16
_SIEVE_FACTOR = 40503
_SIEVED_LETTERS = 6
_NO, _READ_ON, _YES = range(3)
_REMEMBERED = 1 << 14  # tokens, since each block of a text has many of the same


class _Option(NamedTuple):
    """One way to read a token as several words."""

    edit: Edit
    is_own: bool  # this very token was seen with it, and it is too rare to try on others
    stem: str


class _Options:
    """Finds the ways in which tokens might be read as several words."""

    def __init__(self, general: list[Edit], own: list[tuple[str, Edit]]) -> None:
        self.general = EditSet(general)
        self.own = own
        self._own: dict[str, list[Edit]] = defaultdict(list)
        for token, edit in own:
            self._own[token].append(edit)
        tails = [edit.tail for edit in general if edit.tail] + list(self._own)
        heads = [edit.head for edit in general if not edit.tail]
        self._sieves = _sieve([tail[::-1] for tail in tails]), _sieve(heads)
        self._of = lru_cache(_REMEMBERED)(self._find)

    def of(self, table: TokenTable, tokens: list[str]) -> tuple[Ints, list[_Option]]:
        """All the options of these tokens, and whose each is."""
        letters = table.text.letters
        tails, heads = self._sieves
        likely = _passes(tails, letters, table.ends - 1, -1)
        likely |= _passes(heads, letters, table.starts, 1)
        positions = np.flatnonzero(likely)
        each = [self._of(tokens[position]) for position in positions.tolist()]
        return positions.repeat(list(map(len, each))), list(chain.from_iterable(each))

    def _find(self, token: str) -> list[_Option]:
        form = lowered(token)
        options = [_Option(edit, False, _stem(edit, form)) for edit in self.general.fitting(form)]
        options += [_Option(edit, True, _stem(edit, form)) for edit in self._own.get(form, ())]
        return options


def _sieve(affixes: list[str]) -> Array:
    """A small hash table of the affixes' first letters, which spares most tokens a closer look."""
    sieve = np.full(_SIEVE_SIZE, _NO if all(affixes) else _YES, np.int8)
    for affix in affixes:
        key = 0
        letters = fold(code_points(affix[:_SIEVED_LETTERS])).tolist()
        for size, letter in enumerate(letters, 1):
            key = (key * _SIEVE_FACTOR + letter) % _SIEVE_SIZE
            sieve[key] = max(sieve[key], _YES if size == len(letters) else _READ_ON)
    return sieve


def _passes(sieve: Array, letters: Ints, firsts: Ints, step: int) -> Bools:
    """Whether each token may have an affix, going `step` letters at a time from its `firsts`."""
    passes = np.zeros(len(firsts), np.bool_)
    left = np.arange(len(firsts))
    keys = np.zeros(len(firsts), np.int64)
    for size in range(_SIEVED_LETTERS):
        following = letters.take(firsts[left] + step * size, mode="clip")
        keys = (keys * _SIEVE_FACTOR + following) & (_SIEVE_SIZE - 1)
        answers = sieve[keys]
        passes[left[answers == _YES]] = True
        is_open = answers == _READ_ON
        left = left[is_open]
        keys = keys[is_open]
        if not len(left):
            break
    return passes


def _stem(edit: Edit, form: str) -> str:
    return edit.apply(form).split(_BETWEEN)[edit.new_head.count(_BETWEEN)]


class Expander(NamedTuple):
    """Chooses, by its context, whether and how a token is several words."""

    options: _Options
    classifier: Classifier

    @staticmethod
    def train(table: TokenTable, tokens: list[str], expansions: dict[int, list[str]]) -> "Expander":
        """`expansions` are what `expand` should give."""
        forms = {token: lowered(token) for token in set(tokens)}
        answers = {position: list(map(lowered, words)) for position, words in expansions.items()}
        examples = {(forms[tokens[position]], tuple(some)) for position, some in answers.items()}
        seen = _edits(examples)
        successes = Counter(edit for _, edit in seen)
        repeated = EditSet(edit for edit, times in successes.items() if times > 1)
        tries = Counter(chain.from_iterable(map(repeated.fitting, set(forms.values()))))
        general = EditSet(e for e in tries if successes[e] >= _LEAST_PRECISION * tries[e])
        own = sorted((form, edit) for form, edit in seen if edit not in general.fitting(form))

        options = _Options(general.edits, own)
        owners, tried = options.of(table, tokens)
        labels = [
            option.edit.apply(forms[tokens[owner]]).split(_BETWEEN) == answers.get(owner)
            for owner, option in zip(owners.tolist(), tried, strict=True)
        ]
        attributes = _attributes(table, owners, tried)
        classifier = Classifier.train(
            _TEMPLATES, attributes, np.array(labels, bool), Schedule(passes=8, rate=0.2)
        )
        return Expander(options, classifier)

    def expand(self, table: TokenTable, tokens: list[str]) -> dict[int, list[str]]:
        """The words of those tokens that are several, by position and in order."""
        if not self.options.own and not self.options.general.edits:
            return {}
        owners, tried = self.options.of(table, tokens)
        if not tried:
            return {}
        scores = self.classifier.log_odds(_attributes(table, owners, tried))
        best = best_of_each(owners, scores)
        best = best[scores[best] > 0]
        chosen = zip(owners[best].tolist(), best.tolist(), strict=True)
        return {owner: _words(tokens[owner], tried[position].edit) for owner, position in chosen}

    def to_arrays(self) -> dict[str, Array]:
        general = self.options.general.edits
        own = self.options.own
        return self.classifier.to_arrays("multiword") | {
            "multiword.edits": packed_strings(chain.from_iterable(general)),
            "multiword.tokens": packed_strings(token for token, _ in own),
            "multiword.own_edits": packed_strings(chain.from_iterable(edit for _, edit in own)),
        }

    @staticmethod
    def from_arrays(saved: CheckedRecord) -> "Expander":
        general, edits = (edits_from(saved, f"multiword.{name}") for name in ("edits", "own_edits"))
        own = list(zip(saved.strings("multiword.tokens"), edits, strict=True))
        results = [edit.new_head + "x" + edit.new_tail for edit in general]
        results += [edit.apply(token) for token, edit in own]
        require(all(all(result.split(_BETWEEN)) for result in results), "multiword.edits")
        classifier = Classifier.from_arrays(saved, "multiword", _TEMPLATES)
        return Expander(_Options(general, own), classifier)


def _edits(examples: set[tuple[str, tuple[str, ...]]]) -> set[tuple[str, Edit]]:
    """Any word of a token might be its stem. Take the one whose edit serves the most tokens."""
    choices = [
        (form, [_edit(form, words, stem) for stem in range(len(words))]) for form, words in examples
    ]
    uses = Counter(edit for _, edits in choices for edit in edits)
    return {
        (form, max(edits, key=lambda edit: (uses[edit], -len(edit.head + edit.tail))))
        for form, edits in choices
    }


def _edit(form: str, words: tuple[str, ...], stem: int) -> Edit:
    """The edit that keeps this one of the words, and takes the others for its affixes."""
    before = "".join(word + _BETWEEN for word in words[:stem])
    after = "".join(_BETWEEN + word for word in words[stem + 1 :])
    if "".join(words) == form:
        return Edit("".join(words[:stem]), before, "".join(words[stem + 1 :]), after)
    edit = Edit.between(form, words[stem])
    return Edit(edit.head, before + edit.new_head, edit.tail, edit.new_tail + after)


@lru_cache(_REMEMBERED)
def _words(token: str, edit: Edit) -> list[str]:
    """In the token's own case, and its very letters if the words spell it out."""
    form = lowered(token)
    words = edit.apply(form).split(_BETWEEN)
    if "".join(words) == form:
        bounds = accumulate(map(len, words), initial=0)
        return [token[start:stop] for start, stop in pairwise(bounds)]
    words = edit.apply(token).split(_BETWEEN)
    if token.isupper():
        return [word.upper() for word in words]
    if token[0].isupper():
        words[0] = words[0][0].upper() + words[0][1:]
    return words


def _attributes(table: TokenTable, owners: Ints, options: list[_Option]) -> dict[str, Array]:
    found = table.describe(owners + np.arange(-2, 3)[:, None], owners, ["L2", "L1", "", "R1", "R2"])
    distinct = dict(zip(dict.fromkeys(options), count()))
    which = np.fromiter(map(distinct.__getitem__, options), np.int64, len(options))
    stems = [option.stem for option in distinct]
    texts = {"edit": ["\n".join(option.edit) for option in distinct], "stem": stems}
    texts |= {f"endStem{size}": [stem[-size:] for stem in stems] for size in (1, 2, 3)}
    texts["startStem"] = [stem[:2] for stem in stems]
    hashes = hashes_of(list(chain.from_iterable(texts.values())), fold).reshape(len(texts), -1)
    found |= dict(zip(texts, hashes[:, which], strict=True))
    found["isOwn"] = np.array([option.is_own for option in distinct])[which]
    found["sizeStem"] = np.array([min(len(stem), 6) for stem in stems])[which]
    rows = table.known.rows(found["stem"], table.starts[owners])
    return found | {"tagStem": table.known.tags[rows]}
