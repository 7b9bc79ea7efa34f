"""The options that say how to read a file of sequences."""

import functools
from dataclasses import fields
from typing import Literal

import click

from trellium.cli.options import Command, encoding_option, layout_options, name_list, option_group
from trellium.data.reading import CHOICES, ReadOptions


def _name_or_none(text: str) -> str | Literal[False]:
    return False if text == "none" else text


weight_option = click.option(
    "--weight-column", metavar="NAME", help="CSV: the column of sequences' weights."
)
sequence_option = click.option(
    "--sequence-column", metavar="NAME", help="CSV: the column that names sequences."
)
time_option = click.option(
    "--time-column",
    metavar="NAME",
    type=_name_or_none,
    help="CSV: the column that orders the rows, several such as year,month, or 'none' to keep "
    "the rows as they stand.  [default: the dates]",
)
_all_options = option_group(
    click.option(
        "--format",
        type=click.Choice(CHOICES["format"]),
        help="How the data is laid out, if its extension does not say. Text is a sequence a line.",
    ),
    click.option(
        "--unit",
        type=click.Choice(CHOICES["unit"]),
        help="The symbols of text. By default, characters in a word list and otherwise words.",
    ),
    click.option("--missing", metavar="VALUE", help="The symbol or number for a missing one."),
    click.option(
        "--labels",
        is_flag=True,
        help="Hold to the states that an .obs file gives. ? is any state, and A|B either.",
    ),
    click.option(
        "--columns", metavar="A,B", callback=name_list, help="CSV: the columns of values."
    ),
    sequence_option,
    time_option,
    click.option("--label-column", metavar="NAME", help="CSV: the column of known states."),
    layout_options,
    click.option(
        "--decimal",
        type=click.Choice(CHOICES["decimal"]),
        help="CSV: the decimal mark, if unclear.",
    ),
    click.option(
        "--blank-rows",
        type=click.Choice(CHOICES["blank_rows"]),
        help="CSV: whether an empty row inside a sequence is spacing or a missing observation.",
    ),
    encoding_option,
)


def reading_options(function: Command) -> Command:
    """Add the options to a command, which gets them as one argument, `reading`."""

    @functools.wraps(function)
    def with_reading(**given: object) -> None:
        own = {each.name: given.pop(each.name, None) for each in fields(ReadOptions)}
        function(reading=ReadOptions(**own), **given)  # type: ignore[arg-type]

    return _all_options(with_reading)
