"""The options that several commands share."""

from collections.abc import Callable

import click

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


def option_group(*options: Decorator) -> Decorator:
    """One decorator that adds all these options to a command, in this order."""

    def add_all(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add_all


def comma_list(text: str) -> list[str]:
    """The items between the commas of an option's value, without any that are blank."""
    return [item.strip() for item in text.split(",") if item.strip()]


def name_list(_: click.Context, __: click.Parameter, text: str | None) -> tuple[str, ...]:
    """A callback for a `comma_list` that is empty unless it is given."""
    return tuple(comma_list(text or ""))


def _delimiter(text: str) -> str:
    return "\t" if text in ("tab", "\\t") else text


encoding_option = click.option(
    "--encoding", default="utf-8", show_default=True, help="The encoding of the text that is read."
)
output_option = click.option(
    "-o", "--output", default="-", metavar="FILE", help="Write here, not to standard output."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
seed_option = click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Seed for random choices."
)
hmm_option = click.option(
    "-m",
    "--model",
    "model_path",
    required=True,
    metavar="MODEL",
    help="A model file, or the base name of a .trans and .emit pair.",
)
beam_option = click.option(
    "--beam",
    type=click.FloatRange(0, min_open=True),
    help="Drop paths whose logarithm falls this far behind. Quicker on a large graph, but inexact.",
)
plot_option = click.option(
    "--plot", metavar="PICTURE", help="Draw it too, in this .png, .svg or .pdf file."
)
layout_options = option_group(
    click.option(
        "--delimiter",
        metavar="TEXT",
        type=_delimiter,
        help="CSV: the separator, or 'tab', if unclear.",
    ),
    click.option(
        "--header",
        type=click.IntRange(0),
        metavar="LINE",
        help="CSV: the line that names the columns, or 0 for none, if unclear.",
    ),
    click.option(
        "--footer",
        type=click.IntRange(0),
        metavar="N",
        help="CSV: leave out so many lines of totals or notes at the end.",
    ),
    click.option(
        "--quotes",
        type=click.Choice(["csv", "none"]),
        help="CSV: whether quotation marks may enclose several lines, or are only text.",
    ),
)
