"""The search for a key, in independent attempts, until two of them agree on a convincing one.

The few classical keys are tried first. An attempt then takes the likeliest keys that Baum-Welch
finds, or random ones for a short cipher, and anneals each: under letter trigrams, which forgive a
key that is half wrong, and then under the longest n-grams. The best keys are proofread.
"""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from trellium.arrays import Floats, Ints
from trellium.ciphers.baum_welch import guess_keys
from trellium.ciphers.classical import classical_keys
from trellium.ciphers.language import LetterModel
from trellium.ciphers.puzzle import UNKNOWN, Proofreader, Puzzle
from trellium.ciphers.reading import Spaces
from trellium.ciphers.words import NO_WORDS, marked
from trellium.threads import thread_map

# For each round, its attempts and the sweeps of each anneal. Nothing depends on a clock or on
# the number of threads, so a seed always gives the same key.
_ROUNDS = ((2, 100), (2, 200), (4, 300), (8, 400), (8, 600), (8, 800))
_KEYS_ANNEALED = 4
# No round begins that would take the sum of symbols x letters x sweeps x attempts past this.
_MOST_WORK = 250_000_000

# A long cipher is solved on its opening, with so many occurrences of the average symbol.
_OCCURRENCES = 20
_SHORTEST_SAMPLE = 1_000
LONGEST_SAMPLE = 8_000

_SAME_PLAINTEXT = 0.95
# The second keeps out a long text that is only a little like the language.
_LEAST_EVIDENCE = 3.0
_LEAST_EVIDENCE_PER_SYMBOL = 0.05

# A short cipher has many keys that are nearly right, so the proofreader anneals several.
_SHORT = 150
_PROOFS = 5
_PROOF_SWEEPS = 8
_PROOF_HEAT = 3.0
_UNCERTAIN = 0.05  # the chance of being wrong at which a letter is marked
_MOST_UNCERTAIN = 0.25  # the share that may be marked in a convincing text, unless a cryptogram
_RARE = 3
# Nats by which a classical key must beat every other to be named, and to convince.
_LEAST_LEAD = 0.5
_CLEAR_LEAD = 6.0
_GIBBERISH = 1.1  # times the cost of random letters, above which a classical key is no solution


class Verdict(NamedTuple):
    key: Ints
    uncertain: list[int]  # symbols
    convincing: bool
    evidence: float
    classical: str | None = None


class Search:
    """The best `key` so far for a cipher whose ids are in order of first appearance.

    `typed` is the opening of the `text` with marks for its punctuation, if it has any.
    """

    def __init__(
        self,
        text: Ints,
        typed: Ints | None,
        known: Ints,
        spaces: Spaces,
        language: LetterModel,
        seed: int,
    ) -> None:
        self._text = text
        self._typed = typed
        self._known = known
        self._spaces = spaces
        self._language = language
        self._seed = seed
        ngrams = language.unspaced if spaces == "none" else language.spaced
        choices = len(language.alphabet) + (spaces == "enciphered")
        sample = text[: min(max(_OCCURRENCES * len(known), _SHORTEST_SAMPLE), LONGEST_SAMPLE)]
        known = known[: sample.max() + 1]
        self._rough = Puzzle(sample, known, ngrams.triples, choices)
        self._fine = Puzzle(sample, known, ngrams, choices)
        self._found: list[Ints] = []
        self._rounds = 0
        self._work = 0
        self.key = known
        self.evidence = -np.inf

    @cached_property
    def _proofreader(self) -> Proofreader:
        text = self._fine.text
        words = NO_WORDS if self._spaces == "none" else self._language.words
        if self._typed is not None and words.punctuated:
            letters = np.count_nonzero(self._known[text] != self._fine.choices)
            text = marked(self._typed[np.cumsum(self._typed >= 0) <= letters])
        return Proofreader(self._fine, words, text)

    @property
    def length(self) -> int:
        return len(self._fine.text)

    @property
    def short(self) -> bool:
        return self.length <= _SHORT

    @property
    def _cryptogram(self) -> bool:
        return self.short and self._spaces == "words"

    @property
    def evidence_per_symbol(self) -> float:
        return self.evidence / self.length

    @property
    def convincing(self) -> bool:
        enough = self.evidence >= _LEAST_EVIDENCE
        return enough and self.evidence_per_symbol >= _LEAST_EVIDENCE_PER_SYMBOL

    def finish(self, advance: Callable[[int, str], None]) -> None:
        while not self._finished():
            self.run_round(advance)

    def _finished(self) -> bool:
        """Whether attempts keep coming to the same plaintext, or the effort is spent."""
        counts = self._fine.counts
        shares = [counts[key == self.key].sum() / counts.sum() for key in self._found]
        if sum(share >= _SAME_PLAINTEXT for share in shares) >= (2 if self.convincing else 6):
            return True
        return self._rounds == len(_ROUNDS) or self._work + self._next_work() > _MOST_WORK

    def _next_work(self) -> int:
        attempts, sweeps = _ROUNDS[self._rounds]
        return attempts * sweeps * self.length * self._fine.choices

    def run_round(self, advance: Callable[[int, str], None]) -> None:
        attempts, sweeps = _ROUNDS[self._rounds]
        numbers = list(range(len(self._found), len(self._found) + attempts))
        for key in thread_map(partial(self._attempt, sweeps), numbers):
            self._found.append(key)
            advance(1, "a likely key is in hand" if self.convincing else "no likely key yet")
        rng = self._rng(numbers[-1], 1)
        keys = self._found[-attempts:] + [self.key] * math.isfinite(self.evidence)
        best = min(keys, key=self._fine.cost)
        # The last few symbols come right only by luck, so the best key gets more chances.
        retries = [self._refined(best, 40, rng) for _ in range(_KEYS_ANNEALED)]
        self.key = min([best, *retries], key=self._fine.cost)
        self.evidence = self._fine.evidence(self.key)
        self._work += self._next_work()
        self._rounds += 1

    def start_from(self, key: Ints) -> None:
        """Anneal a key that may be nearly right, which is far quicker than a round."""
        key = np.where(self._known == UNKNOWN, key, self._known)[: len(self.key)]
        self.key = self._refined(key, 20, self._rng(0, 4))
        self.evidence = self._fine.evidence(self.key)

    def _rng(self, attempt: int, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, attempt, purpose])

    def _attempt(self, sweeps: int, number: int) -> Ints:
        rng = self._rng(number, 0)
        temperatures = np.linspace(0.55, 0.3, sweeps) * self._rough.counts.mean()
        if self.short and self._rough.may_be_simple:  # too few pairs of letters for Baum-Welch
            letters = rng.integers(self._rough.choices, size=(_KEYS_ANNEALED, len(self._known)))
            guesses = np.where(self._known == UNKNOWN, letters, self._known)
        else:
            guesses = guess_keys(self._rough, rng)[:_KEYS_ANNEALED]
        rough = [self._rough.annealed(guess, temperatures, rng) for guess in guesses]
        return min((self._refined(key, sweeps // 4, rng) for key in rough), key=self._fine.cost)

    def _refined(self, key: Ints, sweeps: int, rng: np.random.Generator) -> Ints:
        # What a move costs grows with how often its symbol occurs, so the temperature does too.
        cooling = np.linspace(0.45 * self._fine.counts.mean(), 0.01, sweeps)
        return self._fine.annealed(key, np.append(cooling, [0.01, 0.01]), rng)

    def classical_verdict(self, places: Ints) -> Verdict | None:
        """The best classical key, if no other key in hand describes the cipher as briefly."""
        puzzle = self._fine
        keys = classical_keys(puzzle, places, self._known)
        random_letters = self.length * math.log(puzzle.ngrams.base)
        if not keys or puzzle.cost(keys[0].key[: len(self.key)]) > _GIBBERISH * random_letters:
            return None
        if not math.isfinite(self.evidence):  # its own improvement is the only rival so far
            self.start_from(keys[0].key)
        reader = self._proofreader
        costs = [reader.cost(each.key[: len(self.key)]) + each.cost for each in keys]
        any_key = math.log(math.perm(puzzle.choices, min(len(puzzle.free), puzzle.choices)))
        costs.append(min(reader.cost(self._proofread()[0]) + any_key, random_letters))
        best, second = np.argsort(costs, kind="stable")[:2]
        if best == len(keys) or (lead := costs[second] - costs[best]) < _LEAST_LEAD:
            return None
        uncertain = [] if lead >= _CLEAR_LEAD else np.flatnonzero(self._known == UNKNOWN).tolist()
        evidence = max(self.evidence, lead)
        return Verdict(keys[best].key, uncertain, not uncertain, evidence, keys[best].name)

    def _proofread(self) -> tuple[Ints, Floats, list[Ints]]:
        """The proofreader's best key, what other letters would cost in it, and its rivals."""
        reader = self._proofreader
        rng = self._rng(0, 3)
        proofs = [reader.annealed(self.key, np.empty(0), rng)]
        if self.short:
            starts = sorted(self._found, key=reader.cost) or [self.key]
            cooling = np.linspace(_PROOF_HEAT, 0.5, _PROOF_SWEEPS)
            for number in range(_PROOFS):
                proofs.append(reader.annealed(starts[number % len(starts)], cooling, rng))
        key, options = min(proofs, key=lambda proof: reader.cost(proof[0]))
        rivals = self._found + [rival for rival, _ in proofs]
        if self._cryptogram and self._fine.may_be_simple:
            doubly_changed = reader.rivals(key)
            rivals += doubly_changed
            key, options = reader.annealed(doubly_changed[0], np.empty(0), rng)
        return key, options, rivals

    def verdict(self) -> Verdict:
        """The best key after proofreading, and how far to trust it."""
        key, options, rivals = self._proofread()
        doubts = self._proofreader.doubts(key, options, rivals)
        uncertain = np.flatnonzero(doubts >= _UNCERTAIN)
        share = self._fine.counts[uncertain].sum() / self.length
        convincing = self.convincing and share <= (0 if self._cryptogram else _MOST_UNCERTAIN)
        whole = self._extended(key)
        if whole is not key:  # the rest of a long cipher settles all but its rarest symbols
            unsettled = (np.bincount(self._text) <= _RARE) & (self._known == UNKNOWN)
            unsettled[: len(key)] &= doubts >= _UNCERTAIN
            uncertain = np.flatnonzero(unsettled)
        return Verdict(whole, uncertain.tolist(), bool(convincing), self.evidence)

    def _extended(self, sample_key: Ints) -> Ints:
        """The key for every symbol, corrected by the rest of a long cipher."""
        if len(self._text) == self.length:
            return sample_key
        key = np.where(self._known == UNKNOWN, 0, self._known)
        key[: len(sample_key)] = sample_key
        whole = Puzzle(self._text, self._known, self._fine.ngrams, self._fine.choices)
        return whole.annealed(key, np.full(3, 0.01), self._rng(0, 2))
