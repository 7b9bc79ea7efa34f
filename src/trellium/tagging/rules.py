"""A user's rules, which overrule a tagger: tags and lemmas of words, and tokens that stay whole."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from trellium.arrays import Array, Bools
from trellium.errors import TrelliumError, option
from trellium.tagging.formats.sentences import morph_tags
from trellium.tagging.formats.word_list import Lexicon, WordList, as_word_list
from trellium.tagging.tag_model import ANY_TAG, Allowed, TagModel, choices_in
from trellium.tagging.words import WordTypes

if TYPE_CHECKING:
    from trellium.tagging.morphology import Morphology

_TAGS_TO_SHOW = 20
_SEEN_ONCE = 0.5  # or more, as smoothing leaves the count
_USUAL_SHARE = 0.1  # of the uses of an XPOS, for a UPOS that any word with it may get


@dataclass(frozen=True)
class Rules:
    """The arguments of `Tagger.with_rules`, as plain data that a model file can hold."""

    words: WordList = field(default_factory=dict)
    lemmas: dict[str, str] = field(default_factory=dict)
    tokens: list[str] = field(default_factory=list)
    abbreviations: list[str] = field(default_factory=list)

    @staticmethod
    def checked(
        words: Lexicon,
        lemmas: Mapping[str, str],
        tokens: Iterable[str],
        abbreviations: Iterable[str],
    ) -> "Rules":
        for name, given in {"words": words, "lemmas": lemmas}.items():
            if not isinstance(given, Mapping):
                raise TrelliumError(f"{option(name)} takes a dict, not {given!r:.60}")
        listed = as_word_list(words)
        _as_strings([*listed, *filter(None, _lemmas_in(listed))], "words")
        _as_strings([*lemmas, *lemmas.values()], "lemmas")
        stems = _as_strings(abbreviations, "abbreviations")
        shortened = [stem.removesuffix(".") + "." for stem in stems]
        return Rules(listed, dict(lemmas), _as_strings(tokens, "tokens"), shortened)

    def updated(self, newer: "Rules") -> "Rules":
        """Both sets of rules. Where they disagree about a word, the `newer` one holds."""
        words = {
            word: dict.fromkeys(tags, "") if word in newer.lemmas else tags
            for word, tags in self.words.items()
        }
        freed = set(map(_capitalised, newer.tokens))
        abbreviations = [word for word in self.abbreviations if _capitalised(word) not in freed]
        # The spellings that the newer rule does not name still stay whole.
        former = [word for word in self.abbreviations if _capitalised(word) in freed]
        return Rules(
            words | newer.words,
            self.lemmas | newer.lemmas,
            list(dict.fromkeys(self.tokens + former + newer.tokens)),
            list(dict.fromkeys(abbreviations + newer.abbreviations)),
        )

    @property
    def whole_tokens(self) -> list[str]:
        """Whatever a rule names stays whole."""
        return [*self.words, *self.lemmas, *self.tokens]


def _capitalised(word: str) -> str:
    return word[0].upper() + word[1:]


def _lemmas_in(listed: WordList) -> list[str]:
    return [lemma for tags in listed.values() for lemma in tags.values()]


def _as_strings(items: Any, name: str) -> list[str]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise TrelliumError(f"{option(name)} takes a list of strings, not {items!r:.60}")
    strings = list(items)
    for item in strings:
        if not isinstance(item, str) or not item or item != item.strip() or {*"\t\n\r"} & {*item}:
            cause = "a string on one line, with no tab and no space at either end"
            raise TrelliumError(f"{item!r:.60} in {option(name)} must be {cause}")
    return strings


class TagNames:
    """The tags that a rule may name: the model's own, or else an XPOS, or UPOS with features."""

    def __init__(self, model: TagModel, morphology: "Callable[[], Morphology] | None") -> None:
        self._own = model.tags
        self._morphology = morphology
        self._found: dict[str, tuple[str, list[str]] | None] = {}

    def find(self, cell: str) -> tuple[str, list[str]] | None:
        """The column of a tag or of "A|B", and the tags themselves. The model's own is ""."""
        if cell not in self._found:
            self._found[cell] = self._search(cell)
        return self._found[cell]

    def _search(self, cell: str) -> tuple[str, list[str]] | None:
        if tags := choices_in(cell, self._own):
            return "", tags
        if self._morphology is None:
            return None
        for column in ("xpos", "morph"):
            if tags := choices_in(cell, set(self._morphology().cells[column])):
                return column, tags
        return None

    def unknown_tag_message(self, cell: str, word: str) -> str:
        """The message for a tag that `find` does not know."""
        shown = ", ".join(self._own[:_TAGS_TO_SHOW])
        more = " and others" if len(self._own) > _TAGS_TO_SHOW else ""
        return f"{cell!r}, for {word!r}, is not one of the tagger's tags, which are {shown}{more}"


class WordRules:
    """What `rules` say about tags and lemmas, in the terms of one tagger's stages."""

    def __init__(
        self, rules: Rules, model: TagModel, morphology: "Callable[[], Morphology] | None"
    ) -> None:
        if morphology is None and (rules.lemmas or any(_lemmas_in(rules.words))):
            advice = f"one trained with {option('column', 'all')} does"
            raise TrelliumError(f"a rule names a lemma, but this tagger gives none; {advice}")
        self.rules = rules
        self._matching = model.words.matching
        form = self._matching.form
        names = TagNames(model, morphology)
        choices: dict[tuple[str, ...], int] = {(): ANY_TAG}  # words that share tags share a row
        self._rows: dict[str, int] = {}
        # For each word, the lemma that goes with each tag. "" stands for any tag.
        self._lemmas = {form(word): {"": lemma} for word, lemma in rules.lemmas.items()}
        for word, cells in rules.words.items():
            self._rows[form(word)] = choices.setdefault(tuple(cells), len(choices))
            for cell, lemma in cells.items():
                if (found := names.find(cell)) is None:
                    raise TrelliumError(names.unknown_tag_message(cell, word))
                if lemma:
                    self._lemmas.setdefault(form(word), {}).update(dict.fromkeys(found[1], lemma))

        found_tags = [list(filter(None, map(names.find, cells))) for cells in choices]
        self._fine: Bools | None = None
        if morphology and any(column for some in found_tags for column, _ in some):
            stage = morphology()
            columns = stage.cells | {"": stage.cells["upos"]}
            others = [[tags for tags in some if tags[0] != "xpos"] for some in found_tags]
            named = _sets(found_tags, columns)
            self._fine = self._without_oddities(named, _sets(others, columns), stage)
            self._coarse = stage.coarse_allowed(Allowed(self._fine, np.empty(0, np.int64))).sets
        else:
            self._coarse = _sets(found_tags, {"": np.array(model.tags, object)})

    def _without_oddities(self, named: Bools, otherwise: Bools, stage: "Morphology") -> Bools:
        """Keep a `named` XPOS to its usual UPOS, and to tags that the rule names `otherwise`.

        Or else "United" would let any NNP be a VERB. A word that training saw with a rarer UPOS
        may still have that, in a row of its own.
        """
        words = stage.model.words
        emissions = stage.model.emissions
        owners, entries = emissions.entries(np.arange(len(words)))
        counts = emissions.counts(entries)
        is_usual = _usual_for_xpos(stage, np.bincount(entries["tag"], counts, named.shape[1]))
        is_oddity = ~is_usual[entries["tag"]] & (counts >= _SEEN_ONCE)
        oddities: dict[str, list[int]] = {}
        for owner, tag in zip(owners[is_oddity], entries["tag"][is_oddity], strict=True):
            oddities.setdefault(words.forms[owner], []).append(tag)

        sets = list(named & (is_usual | otherwise))
        for word in sorted(oddities.keys() & self._rows.keys()):
            row = self._rows[word]
            own = sets[row].copy()
            own[oddities[word]] = named[row, oddities[word]]
            self._rows[word] = len(sets)
            sets.append(own)
        return np.array(sets)

    def narrow(
        self, words: WordTypes, coarse: Allowed | None, fine: Allowed | None
    ) -> tuple[Allowed | None, Allowed | None]:
        """The tags and fine tags that these words may have. Any that are given prevail."""
        forms = self._matching.forms(words.types)
        rows = np.fromiter(map(self._rows.get, forms, repeat(ANY_TAG)), np.int64)[words.numbers]
        if not rows.any():
            return coarse, fine
        ruled = Allowed(self._coarse, rows)
        coarse = coarse.narrowed(ruled) if coarse else ruled
        if self._fine is not None:
            ruled = Allowed(self._fine, rows)
            fine = fine.narrowed(ruled) if fine else ruled
        return coarse, fine

    def set_lemmas(self, words: WordTypes, columns: dict[str, list[str]]) -> None:
        """Put the rules' lemmas into the column of that name, in place."""
        if not self._lemmas:
            return
        by_type = list(map(self._lemmas.get, self._matching.forms(words.types)))
        has_rule = np.array([lemmas is not None for lemmas in by_type], np.bool_)
        for word in np.flatnonzero(has_rule[words.numbers]).tolist():
            lemmas = by_type[words.numbers[word]] or {}
            upos = columns["upos"][word]
            tags = *morph_tags([upos], [columns["feats"][word]]), columns["xpos"][word], upos, ""
            fitting = (lemmas[tag] for tag in tags if tag in lemmas)
            columns["lemma"][word] = next(fitting, columns["lemma"][word])


def _usual_for_xpos(stage: "Morphology", uses: Array) -> Bools:
    """For each fine tag, given the `uses` of each, whether its UPOS is usual with its XPOS."""
    _, xpos = stage.tags_of("xpos")
    _, upos = stage.tags_of("upos")
    table = np.zeros((xpos.max() + 1, upos.max() + 1))
    np.add.at(table, (xpos, upos), uses)
    enough = np.minimum(_USUAL_SHARE * table.sum(axis=1), table.max(axis=1))
    return np.asarray(table[xpos, upos] >= enough[xpos])


def _sets(choices: list[list[tuple[str, list[str]]]], columns: Mapping[str, Any]) -> Bools:
    """For each choice of tags, which of a stage's tags have one of them in their `columns`."""
    sets = np.zeros((len(choices), len(columns[""])), np.bool_)
    sets[ANY_TAG] = True
    for row, choice in enumerate(choices):
        for column, tags in choice:
            sets[row] |= np.isin(columns[column], tags)
    return sets
