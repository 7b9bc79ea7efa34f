"""`trellium decipher`"""

import dataclasses
import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar, get_args

import click

from trellium.ciphers import LetterModel, Solution, decipher
from trellium.ciphers.reading import Spaces, Symbols
from trellium.cli.options import encoding_option, json_option, output_option, seed_option
from trellium.data.obs import read_obs
from trellium.errors import MAX_CIPHER_CHARACTERS, MAX_LANGUAGE_CHARACTERS, FileError, TrelliumError
from trellium.files import (
    check_extension,
    check_output,
    display_name,
    extension,
    read_blocks,
    write_text,
)

Part = TypeVar("Part", bound=Sized)


@click.command("decipher")
@click.argument("file", default="-")
@click.option("--language", metavar="TEXT", help="Learn the language from this file of prose.")
@click.option("-m", "--model", metavar="MODEL", help="Use this saved letter model.")
@click.option(
    "--symbols",
    type=click.Choice(get_args(Symbols)),
    help="What one symbol is: a letter of either case, with punctuation kept; any character; "
    "whatever stands between blanks; a number; or two characters.",
)
@click.option(
    "--spaces",
    type=click.Choice(get_args(Spaces)),
    help="Whether the gaps divide words, mean nothing, or were enciphered like letters.",
)
@click.option("--hint", "hints", multiple=True, metavar="SYMBOL=LETTER", help="A known letter.")
@seed_option
@encoding_option
@json_option
@output_option
def command(
    file: str,
    language: str | None,
    model: str | None,
    symbols: Symbols | None,
    spaces: Spaces | None,
    hints: tuple[str, ...],
    seed: int,
    encoding: str,
    as_json: bool,
    output: str,
) -> None:
    """Solve a simple or homophonic substitution cipher, and print its plaintext and key.

    FILE is plain text or an .obs file; the default is standard input. The language is English
    unless another is given. Without --symbols and --spaces, each likely way to read the file is
    tried, and the last line of the output says which was taken.

    \b
    Examples:
      trellium decipher examples/cipher.txt
      trellium decipher geheim.txt --language roman.txt --hint Q=e --json
    """
    if language is not None and model is not None:
        raise click.UsageError("give --language or --model, not both")
    check_output(output, file, language, model)
    check_extension(output, *(("JSON", ".json", ".jsonl") if as_json else ("text", ".txt")))
    known = _parse_hints(hints)
    cipher = _read_cipher(file, encoding)
    letters = None if model is None else LetterModel.load(model)
    if language is not None:
        with _blaming(language):
            letters = LetterModel.train(_read_text(language, encoding, MAX_LANGUAGE_CHARACTERS))
    with _blaming(file):
        solution = decipher(
            cipher, letters, symbols=symbols, spaces=spaces, hints=known, seed=seed, progress=True
        )
    with write_text(output) as stream:
        fields = dataclasses.asdict(solution)
        stream.write(json.dumps(fields, ensure_ascii=False) if as_json else _report(solution))
        stream.write("\n")
    if not solution.convincing and solution.evidence > 0 and solution.uncertain:
        click.echo("Some letters are uncertain. --hint settles one that you know.", err=True)
    elif not solution.convincing:
        name = "English" if letters is None else f"the language of {language or model}"
        click.echo(
            f"No solution looks like {name}, so this best attempt is probably wrong. The cipher "
            "may be too short, in another language (--language), written in another way "
            "(--symbols, --spaces) or not a substitution.",
            err=True,
        )


def _read_cipher(path: str, encoding: str) -> str | list[list[str]]:
    """The outputs of each observation of an .obs file, or the text of any other."""
    if extension(path) != ".obs":
        return _read_text(path, encoding, MAX_CIPHER_CHARACTERS)
    words = (entry.outputs for entry in read_obs(path, encoding))
    return list(_within(words, MAX_CIPHER_CHARACTERS, path))


def _read_text(path: str, encoding: str, limit: int) -> str:
    return "".join(_within((block for _, block in read_blocks(path, encoding)), limit, path))


def _within(parts: Iterable[Part], limit: int, path: str) -> Iterator[Part]:
    """The parts of a file, which is refused as soon as it is past `limit`."""
    size = 0
    for part in parts:
        size += len(part)
        if size > limit:
            cause = f"longer than the limit of {limit:,} characters"
            raise FileError(display_name(path), None, cause)
        yield part


def _parse_hints(hints: tuple[str, ...]) -> dict[str, str]:
    known: dict[str, str] = {}
    for hint in hints:
        symbol, _, letter = hint.rpartition("=")
        if not symbol or not letter:
            raise click.BadParameter(f"{hint!r} is not like Q=e", param_hint="--hint")
        if known.setdefault(symbol, letter) != letter:
            raise click.BadParameter(f"{symbol!r} is given two letters", param_hint="--hint")
    return known


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except FileError:
        raise
    except TrelliumError as error:
        raise FileError(display_name(path), None, str(error)) from None


def _marked(plaintext: str, places: set[int]) -> Iterator[str]:
    """Each line that has one of the places, over a line that points to them."""
    for line in re.finditer(r".{1,96}(?!\S)|.{1,96}", plaintext):
        marks = "".join("^" if place in places else " " for place in range(*line.span()))
        if marks.strip():
            yield from (f"  {line[0].expandtabs(1)}", f"  {marks.rstrip()}")


def _report(solution: Solution) -> str:
    def shown(name: object) -> str:
        return "space" if name == " " else str(name)

    lines = [textwrap.fill(line, 100) for line in solution.plaintext.split("\n")]
    if solution.uncertain:
        lines += ["", "Uncertain letters:", *_marked(solution.plaintext, set(solution.uncertain))]
    lines += ["", "Key:" if solution.classical is None else f"Key ({solution.classical}):"]
    for letter in sorted(set(solution.key.values())):
        symbols = [shown(symbol) for symbol, its in solution.key.items() if its == letter]
        lines.append(f"  {shown(letter)}  {' '.join(sorted(symbols, key=lambda s: (len(s), s)))}")
    return "\n".join([*lines, "", f"Read as {solution.reading}."])
