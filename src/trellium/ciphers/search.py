"""The search for a key, in independent attempts, until two of them agree on a convincing one.

An attempt takes the likeliest few keys that Baum-Welch finds, and anneals each: under letter
trigrams, which forgive a key that is half wrong, and then under the longest n-grams. The best
keys are then proofread.
"""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from trellium.arrays import Ints
from trellium.ciphers.classical import classical_keys
from trellium.ciphers.ngrams import Ngrams
from trellium.ciphers.proofreader import Proofreader
from trellium.ciphers.puzzle import UNKNOWN, Puzzle
from trellium.ciphers.restarts import RESTARTS, guess_keys
from trellium.ciphers.words import Words
from trellium.threads import thread_map

# For each round, its attempts and the sweeps of each anneal. Nothing depends on a clock or on
# the number of threads, so a seed always gives the same key.
_ROUNDS = ((2, 100), (2, 200), (4, 300), (8, 400), (8, 600), (8, 800))
_KEYS_ANNEALED = 4
# No round begins that would take the sum of symbols x letters x sweeps x attempts past this.
_MOST_WORK = 250_000_000

# A long cipher is solved on its opening, with so many occurrences of the average symbol.
_OCCURRENCES, _SHORTEST_SAMPLE, _LONGEST_SAMPLE = 20, 1_000, 8_000

_SAME_PLAINTEXT = 0.95
# The second keeps out a long text that is only a little like the language.
_LEAST_EVIDENCE, _LEAST_EVIDENCE_PER_SYMBOL = 3.0, 0.05

# A short cipher has many keys that are nearly right, so the proofreader anneals several.
_SHORT, _PROOFS, _PROOF_SWEEPS, _PROOF_HEAT = 150, 5, 8, 3.0
_UNCERTAIN = 0.05  # the chance of being wrong at which a letter is marked
_MOST_UNCERTAIN = 0.25  # the share that may be marked in a convincing text, unless a cryptogram
_RARE = 3
# Nats by which a classical key must beat every other to be named, and to convince.
_LEAST_LEAD, _CLEAR_LEAD = 0.5, 6.0


class Verdict(NamedTuple):
    key: Ints
    uncertain: list[int]  # symbols
    convincing: bool
    evidence: float
    classical: str | None = None


class Search:
    """The best `key` so far for a cipher whose ids are in order of first appearance."""

    def __init__(
        self, text: Ints, known: Ints, ngrams: Ngrams, words: Words, choices: int, seed: int
    ) -> None:
        self._text, self._known, self._words, self._seed = text, known, words, seed
        sample = text[: min(max(_OCCURRENCES * len(known), _SHORTEST_SAMPLE), _LONGEST_SAMPLE)]
        known = known[: sample.max() + 1]
        self._rough = Puzzle(sample, known, ngrams.triples, choices)
        self._fine = Puzzle(sample, known, ngrams, choices)
        self._found: list[Ints] = []
        self._rounds = self._work = 0
        self.key, self.evidence = known, -np.inf

    @cached_property
    def _proofreader(self) -> Proofreader:
        return Proofreader(self._fine, self._words)

    @property
    def length(self) -> int:
        return len(self._fine.text)

    @property
    def short(self) -> bool:
        return self.length <= _SHORT

    @property
    def evidence_per_symbol(self) -> float:
        return self.evidence / self.length

    @property
    def convincing(self) -> bool:
        enough = self.evidence >= _LEAST_EVIDENCE
        return enough and self.evidence_per_symbol >= _LEAST_EVIDENCE_PER_SYMBOL

    @property
    def finished(self) -> bool:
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
            advance(RESTARTS, "a likely key is in hand" if self.convincing else "no likely key yet")
        rng = self._rng(numbers[-1], 1)
        keys = self._found[-attempts:] + [self.key] * (self._rounds > 0)
        best = min(keys, key=self._fine.cost)
        # The last few symbols come right only by luck, so the best key gets more chances.
        retries = [self._refined(best, 40, rng) for _ in range(_KEYS_ANNEALED)]
        self.key = min([best, *retries], key=self._fine.cost)
        self.evidence = self._fine.evidence(self.key)
        self._work += self._next_work()
        self._rounds += 1

    def _rng(self, attempt: int, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, attempt, purpose])

    def _attempt(self, sweeps: int, number: int) -> Ints:
        rng = self._rng(number, 0)
        temperatures = np.linspace(0.55, 0.3, sweeps) * self._rough.counts.mean()
        guesses = guess_keys(self._rough, rng)[:_KEYS_ANNEALED]
        rough = [self._rough.annealed(guess, temperatures, rng) for guess in guesses]
        return min((self._refined(key, sweeps // 4, rng) for key in rough), key=self._fine.cost)

    def _refined(self, key: Ints, sweeps: int, rng: np.random.Generator) -> Ints:
        # What a move costs grows with how often its symbol occurs, so the temperature does too.
        cooling = np.linspace(0.45 * self._fine.counts.mean(), 0.01, sweeps)
        return self._fine.annealed(key, np.append(cooling, [0.01, 0.01]), rng)

    def classical_verdict(self, places: Ints) -> Verdict | None:
        """The best classical key, if it describes the cipher more briefly than `key` does."""
        reader, puzzle = self._proofreader, self._fine
        keys = classical_keys(puzzle, places, self._known)
        costs = [reader.cost(each.key[: len(self.key)]) + each.cost for each in keys]
        any_key = math.log(math.perm(puzzle.choices, min(len(puzzle.free), puzzle.choices)))
        costs.append(reader.cost(self.key) + any_key)
        best, second = np.argsort([*costs, math.inf], kind="stable")[:2]
        if best == len(keys) or (lead := costs[second] - costs[best]) < _LEAST_LEAD:
            return None
        uncertain = [] if lead >= _CLEAR_LEAD else np.flatnonzero(self._known == UNKNOWN).tolist()
        evidence = max(self.evidence, lead)
        return Verdict(keys[best].key, uncertain, not uncertain, evidence, keys[best].name)

    def verdict(self) -> Verdict:
        """The best key after proofreading, and how far to trust it."""
        reader, rng, short = self._proofreader, self._rng(0, 3), self.short
        proofs = [reader.annealed(self.key, np.empty(0), rng)]
        if short:
            starts = sorted(self._found, key=reader.cost)
            cooling = np.linspace(_PROOF_HEAT, 0.5, _PROOF_SWEEPS)
            for number in range(_PROOFS):
                proofs.append(reader.annealed(starts[number % len(starts)], cooling, rng))
        key, options = min(proofs, key=lambda proof: reader.cost(proof[0]))
        doubts = reader.doubts(key, options, self._found + [rival for rival, _ in proofs])
        uncertain = np.flatnonzero(doubts >= _UNCERTAIN)
        share = self._fine.counts[uncertain].sum() / self.length
        divided = self._fine.ngrams.base - 1 in self._known
        convincing = self.convincing and share <= (0 if short and divided else _MOST_UNCERTAIN)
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
