"""`trellium curve`"""

from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

import click

from trellium.cli.options import encoding_option, seed_option
from trellium.cli.outputs import check_picture_output
from trellium.cli.tagging_options import column_option, tag_field_option, tagged_format_option
from trellium.data.csv_writer import write_table
from trellium.display import aligned, progress_bar
from trellium.errors import FileError
from trellium.files import PathLike, check_output, display_name
from trellium.model.pair import model_files
from trellium.reports.evaluation import draw_learning_curve, draw_speed_curve
from trellium.tagging import experiments
from trellium.tagging.formats.corpus import read_corpus, read_words
from trellium.tagging.tagger import Tagger

_MOST_WORDS_TIMED = 100_000

Corpus = list[list[tuple[str, str]]]
Point = TypeVar("Point", experiments.LearningPoint, experiments.SpeedPoint)

_picture_option = click.option(
    "-o",
    "--output",
    required=True,
    metavar="PICTURE",
    help="A .png, .svg or .pdf file. The numbers go beside it, in a .csv file of the same name.",
)


@click.group("curve")
def command() -> None:
    """Plot a tagger's learning curve or speed.

    \b
    Examples:
      trellium curve learning train.tt test.tt -o learning.png
      trellium curve speed train.tt test.t -o speed.png
    """


@command.command()
@click.argument("train")
@click.argument("test", required=False)
@_picture_option
@click.option(
    "--steps", type=click.IntRange(1, 30), default=8, help="How many sizes, each twice the last."
)
@seed_option
@column_option
@tag_field_option
@tagged_format_option
@encoding_option
def learning(
    train: str, test: str | None, output: str, steps: int, seed: int, **reading: Any
) -> None:
    """Accuracy against training size, for the default and the textbook taggers.

    Without a TEST corpus, every tenth sentence of TRAIN is held out.

    \b
    Example:
      trellium curve learning train.tt test.tt -o learning.png
    """
    _check_outputs(output, train, test)
    sentences = list(read_corpus(train, **reading))
    if test:
        held_out = list(read_corpus(test, **reading))
    else:
        sentences, held_out = _hold_out(sentences, train)
    points = _measured(experiments.learning_curve(sentences, held_out, steps, seed))
    draw_learning_curve(points, output)
    _write_numbers(points, output)


@command.command()
@click.argument("files", metavar="[TRAIN] [TEXT]", nargs=-1, required=True)
@click.option(
    "-m",
    "--model",
    "model_paths",
    multiple=True,
    metavar="MODEL",
    help="Time this tagger on TEXT, and train none. May be repeated.",
)
@_picture_option
@column_option
@tag_field_option
@tagged_format_option
@encoding_option
def speed(
    files: tuple[str, ...], model_paths: tuple[str, ...], output: str, **reading: Any
) -> None:
    """Time against sentence length, for the default and textbook taggers trained on TRAIN.

    They tag the words of TEXT, cut to each length. Without it, a tenth of TRAIN is held out.

    \b
    Examples:
      trellium curve speed train.tt test.t -o speed.png
      trellium curve speed -m my.model story.txt -o speed.png
    """
    if len(files) > (1 if model_paths else 2):
        raise click.UsageError("Give TRAIN and perhaps TEXT, or else -m MODEL and TEXT.")
    _check_outputs(output, *files, *chain.from_iterable(map(model_files, model_paths)))
    words: list[str] = []
    if model_paths or len(files) == 2:
        text = read_words(files[-1], reading["format"], encoding=reading["encoding"])
        words = list(islice(chain.from_iterable(text), _MOST_WORDS_TIMED))
        if not words:
            raise FileError(display_name(files[-1]), None, "there are no words to tag")
    taggers = {path: Tagger.load(path) for path in model_paths}
    if not taggers:
        sentences = list(read_corpus(files[0], **reading))
        if not words:
            sentences, held_out = _hold_out(sentences, files[0])
            words = [word for sentence in held_out for word, _ in sentence]
        taggers = {
            name: Tagger.train(sentences, **how) for name, how in experiments.COMPARED.items()
        }
    points = _measured(experiments.speed_curve(taggers, words))
    draw_speed_curve(points, output)
    _write_numbers(points, output)


def _check_outputs(picture: str, *inputs: PathLike | None) -> None:
    check_picture_output(picture, *inputs)
    check_output(Path(picture).with_suffix(".csv"), *inputs)


def _hold_out(sentences: Corpus, train: str) -> tuple[Corpus, Corpus]:
    """Nine tenths to train on, and the rest."""
    if len(sentences) < 10:
        cause = "fewer than ten sentences are too few to hold some out; name a test file"
        raise FileError(display_name(train), None, cause)
    return [s for place, s in enumerate(sentences) if place % 10 != 9], sentences[9::10]


def _measured(points: Iterable[Point]) -> list[Point]:
    done = []
    with progress_bar("Measuring", None, "points") as advance:
        for point in points:
            done.append(point)
            advance(1, point.tagger)
    return done


def _write_numbers(points: list[Point], picture: str) -> None:
    rows = [points[0]._fields, *([_cell(value) for value in point] for point in points)]
    write_table(Path(picture).with_suffix(".csv"), rows)
    click.echo(aligned(rows, indent=""))


def _cell(value: object) -> object:
    if isinstance(value, float):
        return round(value, 4 if value < 1000 else None)
    return "" if value is None else value
