"""The toolkit assignment's interface: a mutable model, files of observations, and six commands.

Every algorithm is the `trellium` package's. Log-likelihoods are in base 2 here, and only here.
"""

import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import click
import numpy as np

import trellium
from trellium.cli.main import run
from trellium.cli.options import encoding_option
from trellium.data.obs import ObsEntry, format_obs, read_obs, upper_lines_hold
from trellium.data.origin import FileLines
from trellium.display import format_from_log, format_number, from_log
from trellium.errors import FileError, SequenceError, TrelliumError
from trellium.files import PathLike, display_name, write_text
from trellium.model.hmm import load_with_notes, with_text_names

# A probability is a float, or a Decimal if it is too small for one.
Probability = float | Decimal
Table = list[dict[Any, Probability]]


@dataclass
class Observation:
    """A sequence of outputs, and its states, which are empty where they are unknown."""

    stateseq: list[str]
    outputseq: list[str]

    def __len__(self) -> int:
        return len(self.outputseq)

    def __str__(self) -> str:
        return format_obs(self.stateseq, self.outputseq)


def load_observations(filename: PathLike, encoding: str = "utf-8") -> list[Observation]:
    return [Observation(states, outputs) for _, states, outputs in read_obs(filename, encoding)]


def _outputs(observation: Observation | Sequence[str]) -> list[str]:
    if isinstance(observation, str):
        raise TrelliumError("give an Observation or a list of outputs, not one string")
    return observation.outputseq if isinstance(observation, Observation) else list(observation)


def _lock(translock: bool, emitlock: bool) -> list[str]:
    return ["transitions"] * bool(translock) + ["emissions"] * bool(emitlock)


class HMM:
    """A model that loading and learning change in place. `model` is the package's own."""

    def __init__(self, basename: PathLike | None = None, *, seed: int | None = None) -> None:
        self._model: trellium.HMM | None = None
        self._rng = np.random.default_rng(seed)
        self._some_random = False
        if basename is not None:
            self.load(basename)

    @property
    def model(self) -> trellium.HMM:
        if self._model is None:
            raise TrelliumError("this HMM has no parameters yet: load it, or use learn_supervised")
        return self._model

    def _seed(self) -> int:
        return int(self._rng.integers(2**63))

    def load(self, basename: PathLike, encoding: str = "utf-8") -> None:
        """Read `basename`.trans and .emit. Rows without a probability get a random one."""
        model, _, self._some_random = load_with_notes(basename, encoding, self._seed())
        self._model = with_text_names(model)

    def dump(self, basename: PathLike) -> None:
        self.model.save_text(basename)

    def learn_supervised(
        self, corpus: Iterable[Observation], translock: bool = False, emitlock: bool = False
    ) -> None:
        """Estimate the parameters that are not locked by maximum likelihood."""
        corpus = list(corpus)
        lock = _lock(translock, emitlock)
        for number, observation in enumerate(corpus):
            if observation.outputseq and not observation.stateseq:
                raise SequenceError(number, 0, "supervised learning needs the line of states")
        outputs = [o.outputseq for o in corpus]
        states = [o.stateseq for o in corpus]
        model = self.model if lock else self._model
        self._model = trellium.supervised(outputs, states, model=model, lock=lock)

    def generate(self, n: int) -> Observation:
        """A random observation of length `n`."""
        outputs, states = self.model.sample(1, n, seed=self._rng)
        return Observation(states[0].tolist(), outputs[0].tolist())

    def viterbi(self, observation: Observation) -> list[str]:
        """Set the observation's states to the likeliest ones, and return them."""
        observation.stateseq = list(self.model.decode([observation.outputseq])[0])
        return observation.stateseq

    def _table(self, logs: Any) -> Table:
        return [dict(zip(self.model.states, map(from_log, row), strict=True)) for row in logs]

    def forward(self, observation: Observation | Sequence[str]) -> Table:
        """`forward(outputs)[t][state]` is alpha, with t counted from 0."""
        return self._table(self.model.forward([_outputs(observation)])[0])

    def backward(self, observation: Observation | Sequence[str]) -> Table:
        """`backward(outputs)[t][state]` is beta."""
        return self._table(self.model.backward([_outputs(observation)])[0])

    def forward_probability(self, observation: Observation | Sequence[str]) -> Probability:
        return from_log(self.model.score([_outputs(observation)])[0])

    def backward_probability(self, observation: Observation | Sequence[str]) -> Probability:
        return from_log(self.model.score_backward([_outputs(observation)])[0])

    def learn_unsupervised(
        self,
        corpus: Iterable[Observation],
        convergence: float = 0.1,
        translock: bool = False,
        emitlock: bool = False,
        restarts: int = 0,
    ) -> float:
        """Run Baum-Welch on the outputs alone, until it gains less than `convergence` bits.

        Returns the log-likelihood that the last E-step found; the model is one M-step further on.
        """
        if not convergence > 0:
            raise TrelliumError(f"the convergence threshold must be above 0, not {convergence}")
        fit = trellium.baum_welch(
            self.model,
            map(_outputs, corpus),
            max_iterations=sys.maxsize,
            tolerance=convergence * math.log(2),
            restarts=restarts,
            seed=self._seed(),
            lock=_lock(translock, emitlock),
        )
        self._model = fit.model
        return fit.history[-1] / math.log(2)


def _check_states(entries: list[ObsEntry], model: trellium.HMM, file: str) -> None:
    """Refuse a file that lacks the blank lines for unknown states, or half of it would be lost."""
    pairs = [entry for entry in entries[:1000] if entry.states]
    upper = [entry.states for entry in pairs]
    lower = [entry.outputs for entry in pairs]
    symbols = model.emissions.observation_space.vocabulary
    if upper_lines_hold(upper, lower, model.state_names, symbols) == "symbols":
        cause = "these are outputs, not states; put a blank line above each line of outputs"
        raise FileError(display_name(file), pairs[0].line - 1, cause)


def _stem(name: str) -> str:
    return re.sub(r"(\.obs)?(\.gz)?$", "", name, count=1, flags=re.IGNORECASE)


def _answers(model: trellium.HMM, verb: str, outputs: list[list[str]]) -> Iterator[str]:
    if verb == "v":
        return map(format_obs, (path.tolist() for path in model.decode(outputs)), outputs)
    scores = model.score(outputs) if verb == "f" else model.score_backward(outputs)
    return (f"{format_from_log(score)}\n" for score in scores.tolist())


def _lock_option(name: str, part: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    text = f"Keep the {part} as they are; bare, or followed by True or False."
    return click.option(name, type=bool, is_flag=False, flag_value=True, default=False, help=text)


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("basename", metavar="MODEL")
@click.argument("verb", type=click.Choice(["sup", "g", "v", "f", "b", "unsup"]))
@click.argument("file")
@click.option("--convergence", default=0.1, show_default=True, help="The least gain, in bits.")
@click.option(
    "--restarts", type=click.IntRange(0), default=0, help="More runs, from random starts."
)
@click.option("--seed", type=click.IntRange(0), help="Makes random choices repeatable.")
@_lock_option("--emitlock", "emissions")
@_lock_option("--translock", "transitions")
@encoding_option
def main(basename: str, verb: str, file: str, seed: int | None, encoding: str, **rest: Any) -> None:
    """Use the model in MODEL.trans and MODEL.emit on the observations in FILE, such as DATA.obs.

    \b
    sup    learn from their states; writes MODEL.DATA.trained.trans and .emit
    unsup  learn by Baum-Welch; writes the same
    g      write 20 random observations to FILE
    v      find their best states; writes DATA.tagged.obs
    f, b   find their probabilities; writes DATA.forwardprob or DATA.backwardprob

    \b
    Example:
      python hmm.py examples/ice_cream v examples/diary.obs
    """
    hmm = HMM(seed=seed)
    hmm.load(basename, encoding)
    if verb in ("g", "v", "f", "b") and hmm._some_random:
        note = "gives structure without all its probabilities, so this uses random ones"
        click.echo(f"hmm.py: {basename} {note}; train it first, with sup or unsup", err=True)
    if verb == "g":
        lengths = np.random.default_rng(seed).integers(1, 16, 20).tolist()
        with write_text(file) as stream:
            stream.writelines(str(hmm.generate(length)) for length in lengths)
        return

    entries = list(read_obs(file, encoding))
    if not entries:
        raise FileError(display_name(file), None, "there are no observations in this file")
    corpus = [Observation(states, outputs) for _, states, outputs in entries]
    _check_states(entries, hmm.model, file)
    trained = f"{basename}.{'stdin' if file == '-' else _stem(Path(file).name)}.trained"
    try:
        if verb == "sup":
            hmm.learn_supervised(corpus, rest["translock"], rest["emitlock"])
            hmm.dump(trained)
        elif verb == "unsup":
            bits = hmm.learn_unsupervised(corpus, **rest)
            hmm.dump(trained)
            click.echo(f"The final model's log likelihood is {format_number(bits)}")
        else:
            suffix = {"v": ".tagged.obs", "f": ".forwardprob", "b": ".backwardprob"}[verb]
            with write_text(file if file == "-" else _stem(file) + suffix) as stream:
                stream.writelines(_answers(hmm.model, verb, [o.outputseq for o in corpus]))
    except SequenceError as error:
        lines = FileLines(display_name(file), [entry.line for entry in entries])
        raise lines.error(error) from None


if __name__ == "__main__":
    run(main, "hmm.py")
