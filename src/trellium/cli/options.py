"""Options that mean the same in every command."""

import click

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
plot_option = click.option(
    "--plot", metavar="PICTURE", help="Draw it too, in this .png, .svg or .pdf file."
)
