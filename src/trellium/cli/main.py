"""The `trellium` command: finds a subcommand and runs it."""

from importlib import import_module

import click

from trellium.cli.process import run
from trellium.version import __version__

# Each is the function `command` in the module of its name, imported only when it is run.
_SUMMARIES = {
    "tag": "Give each word of a text its part of speech.",
    "train": "Train a tagger on tagged text.",
    "eval": "Measure a tagger against gold tags.",
    "curve": "Plot a tagger's learning curve or speed.",
    "convert": "Rewrite a corpus in another format.",
    "fit": "Train a hidden Markov model.",
    "decode": "Find the best states for each sequence.",
    "score": "Print each sequence's log-likelihood.",
    "forecast": "Say what is to follow each sequence.",
    "sample": "Draw random sequences from a model.",
    "show": "Describe or draw a model.",
    "explain": "Print the trellis for a few symbols or words.",
    "decipher": "Solve a substitution cipher.",
}


class _LazyGroup(click.Group):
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
