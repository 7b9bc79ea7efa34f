"""The search for a key, in independent attempts, until two of them agree on a convincing one.

An attempt takes the likeliest few keys that Baum-Welch finds, and anneals each: under letter
trigrams, which forgive a key that is half wrong, and then under the longest n-grams.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from trellium.arrays import Ints
from trellium.ciphers.ngrams import Ngrams
from trellium.ciphers.puzzle import UNKNOWN, Puzzle
from trellium.ciphers.restarts import RESTARTS, guess_keys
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


class Search:
    """The best `key` so far for a cipher whose ids are in order of first appearance."""

    def __init__(self, text: Ints, known: Ints, ngrams: Ngrams, choices: int, seed: int) -> None:
        self._text, self._known, self._seed = text, known, seed
        sample = text[: min(max(_OCCURRENCES * len(known), _SHORTEST_SAMPLE), _LONGEST_SAMPLE)]
        known = known[: sample.max() + 1]
        self._rough = Puzzle(sample, known, ngrams.triples, choices)
        self._fine = Puzzle(sample, known, ngrams, choices)
        self._found: list[Ints] = []
        self._rounds = self._work = 0
        self.key, self.evidence = known, -np.inf

    @property
    def evidence_per_symbol(self) -> float:
        return self.evidence / len(self._fine.text)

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
        return attempts * sweeps * len(self._fine.text) * self._fine.choices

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

    def whole_key(self) -> Ints:
        """The key for every symbol, corrected by the rest of a long cipher."""
        if len(self._text) == len(self._fine.text):
            return self.key
        key = np.where(self._known == UNKNOWN, 0, self._known)
        key[: len(self.key)] = self.key
        whole = Puzzle(self._text, self._known, self._fine.ngrams, self._fine.choices)
        return whole.annealed(key, np.full(3, 0.01), self._rng(0, 2))
