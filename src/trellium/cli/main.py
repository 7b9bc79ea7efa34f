"""The `trellium` command: its subcommands, and how they end."""

import errno
import gc
import glob
import io
import os
import re
import signal
import sys
import threading
from importlib import import_module
from typing import NoReturn

import click

from trellium.errors import ExcerptError, TrelliumError, options_spelled
from trellium.files import discard_unfinished
from trellium.version import __version__

# Each is the function `command` in the module of its name, imported only when it is run.
_SUMMARIES = {
    "tag": "Give each word of a text its part of speech.",
    "train": "Train a tagger on tagged text.",
    "eval": "Measure a tagger against gold tags.",
    "curve": "Plot a tagger's learning curve or speed.",
    "convert": "Rewrite a corpus or a model in another format.",
    "fit": "Train a hidden Markov model.",
    "compare": "Test whether a larger model is needed.",
    "decode": "Find the best states for each sequence.",
    "score": "Print each sequence's log-likelihood.",
    "forecast": "Say what is to follow each sequence.",
    "sample": "Draw random sequences from a model.",
    "show": "Describe or draw a model.",
    "explain": "Print the trellis for a few symbols or words.",
    "profile": "Build a profile HMM from an alignment.",
    "align": "Align sequences to a profile.",
    "decipher": "Solve a substitution cipher.",
    "compile": "Compile everything for this machine, ahead of time.",
}

_ON_WINDOWS = os.name == "nt"
_FILE_PATTERN = re.compile(r"[*?]\S*\.\w+$")


def as_flag(name: str, value: object) -> str:
    """The command's spelling of an option that Python spells `name=value`."""
    if name == "numeric":  # which the family settles here
        return "--family" if value else "--family categorical"
    flag = f"--{name.replace('_', '-')}"
    if value is ... or value is True:
        return flag
    if name == "prior" and not isinstance(value, int | float):
        from trellium.cli.fit_values import prior_as_text

        return f"{flag} {prior_as_text(value)}"
    if value is False:
        return f"{flag} none"
    if isinstance(value, dict):
        value = ",".join(f"{key}={own}" for key, own in value.items())
    is_word = re.fullmatch(r"[\w-]+", str(value))
    return f"{flag} {value if is_word else repr(value)}"


class _LazyGroup(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        with options_spelled(as_flag):
            try:
                return super().invoke(ctx)
            except ExcerptError as error:
                advice = "for an excerpt of a larger table, use trellium explain --partial"
                raise TrelliumError(f"{error}; {advice}") from None

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _SUMMARIES:
            return None
        command: click.Command = import_module(f"trellium.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_SUMMARIES.items()))


@click.group("trellium", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def trellium() -> None:
    """Hidden Markov models and part-of-speech tagging.

    \b
    Example:
      echo "Time flies like an arrow." | trellium tag
    """


def main() -> None:
    run(trellium, "trellium")


def run(command: click.Command, name: str) -> NoReturn:
    """Run `command` on the process's arguments, then exit with its status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Commands make millions of small lists and no cycles, which the collector would keep walking.
    gc.set_threshold(200_000)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)

    # Only the main thread hears signals, and not from inside a kernel, so it just waits.
    statuses: list[int | str | None] = []
    worker = threading.Thread(target=lambda: statuses.append(_status(command, name)), daemon=True)
    worker.start()
    while worker.is_alive():
        worker.join(0.2)
    gc.freeze()  # or Python would spend a quarter of a second taking Numba apart
    sys.exit(statuses[0] if statuses else 1)


def _stop(number: int, _: object) -> NoReturn:
    discard_unfinished()
    os._exit(128 + number)


def _arguments() -> list[str]:
    """Windows leaves patterns to programs. Click would expand every ? and *, even among words."""
    arguments = []
    for given in sys.argv[1:]:
        is_pattern = _ON_WINDOWS and _FILE_PATTERN.search(given)
        arguments += (sorted(glob.glob(given)) if is_pattern else []) or [given]  # noqa: PTH207
    return arguments


def _status(command: click.Command, name: str) -> int | str | None:
    """The argument for `sys.exit`, which prints a string and exits with 1."""
    try:
        command.main(_arguments(), name, windows_expand_args=False)
    except SystemExit as ending:  # also how click ends, quietly, on a closed pipe
        return ending.code
    except TrelliumError as error:
        return f"{name}: {error}"
    except MemoryError:
        return f"{name}: out of memory"
    except OSError as error:
        # Output that could not be written would be tried again, noisily, at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if _ON_WINDOWS and error.errno == errno.EINVAL and not error.filename:  # a closed pipe
            return 1
        place = f"{error.filename}: " if error.filename else ""
        return f"{name}: {place}{error.strerror or error}"
