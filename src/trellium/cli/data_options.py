"""The options that say how to read sequences."""

import functools
from collections.abc import Callable
from typing import Any

import click

from trellium.cli.data import Reader
from trellium.cli.options import encoding_option
from trellium.formats.series import Layout


def _one_character(_: object, __: object, value: str | None) -> str | None:
    value = "\t" if value in ("tab", "\\t") else value
    if value is not None and (len(value) != 1 or value in '"\r\n'):
        raise click.BadParameter("give one character, or 'tab'")
    return value


_OPTIONS = [
    click.option(
        "--format",
        type=click.Choice(["obs", "text", "csv"]),
        help="How the data is laid out, if its extension does not say. Text is a sequence a line.",
    ),
    click.option(
        "--unit",
        type=click.Choice(["word", "char"]),
        help="The symbols of text. By default, characters in a word list and otherwise words.",
    ),
    click.option("--missing", metavar="SYMBOL", help="The symbol for a missing observation."),
    click.option(
        "--labels",
        is_flag=True,
        help="Hold to the states that an .obs file gives. ? is any state, and A|B either.",
    ),
    click.option("--columns", metavar="A,B", help="CSV: the columns of values."),
    click.option("--sequence-column", metavar="NAME", help="CSV: the column that names sequences."),
    click.option("--label-column", metavar="NAME", help="CSV: the column of known states."),
    click.option("--delimiter", callback=_one_character, help="CSV: the separator, if unclear."),
    click.option("--decimal", type=click.Choice(".,"), help="CSV: the decimal mark, if unclear."),
    encoding_option,
]


def reader_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command, which gets them as one argument, `reader`."""

    @functools.wraps(function)
    def with_reader(**given: Any) -> None:
        values = tuple(name.strip() for name in (given.pop("columns") or "").split(",") if name)
        named_columns = ("sequence_column", "label_column", "weight_column", "delimiter", "decimal")
        layout = Layout(values, *(given.pop(name, None) for name in named_columns))
        plain = {
            name: given.pop(name) for name in ("format", "unit", "missing", "labels", "encoding")
        }
        function(reader=Reader(layout=layout, **plain), **given)

    command: Callable[..., None] = with_reader
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
