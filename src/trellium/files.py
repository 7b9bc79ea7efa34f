"""Reading text and replacing files: the one place that opens what a user names.

The path "-" is standard input or output, and a name that ends in .gz is compressed.
"""

import codecs
import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from trellium.errors import FileError, TrelliumError
from trellium.limits import MAX_LINE_CHARACTERS

PathLike = str | os.PathLike[str]

_BLOCK_BYTES = 1 << 19
_ENCODING_HINT = "name its encoding with --encoding, such as cp1252 or utf-16"
_unfinished: set[Path] = set()


def display_name(path: PathLike) -> str:
    """What messages call this input."""
    return "standard input" if path == "-" else os.fspath(path)


def extension(path: PathLike) -> str:
    """The extension that tells the format: ".tt" for "corpus.TT.gz"."""
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


def is_whole_file(path: PathLike) -> bool:
    """Whether all of this input is there already, so that reading ahead keeps nobody waiting."""
    try:
        return stat.S_ISREG(os.stat(sys.stdin.fileno() if path == "-" else path).st_mode)  # noqa: PTH116
    except OSError:
        return False


def _is_gzip(path: PathLike) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def _read_text(path: PathLike, encoding: str) -> Iterator[str]:
    """Yield the text as it arrives, so that a pipe is answered without waiting for more."""
    try:
        "".encode(encoding)
    except LookupError:
        raise TrelliumError(f"there is no text encoding called {encoding!r}") from None
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(codec)(), translate=True)
    with ExitStack() as stack:
        opener: Any = gzip.open if _is_gzip(path) else open
        stream: Any = sys.stdin.buffer if path == "-" else stack.enter_context(opener(path, "rb"))
        while data := stream.read1(_BLOCK_BYTES):
            yield decoder.decode(data)
    yield decoder.decode(b"", final=True)


def read_blocks(path: PathLike, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """Yield runs of whole lines, each ending in "\\n", with the number of the first line."""
    name, number = display_name(path), 1
    partial: list[str] = []
    waiting = 0
    try:
        for text in _read_text(path, encoding):
            if "\0" in text:
                line = number + text.count("\n", 0, text.index("\0"))
                raise FileError(name, line, f"a NUL character; if this is text, {_ENCODING_HINT}")
            cut = text.rfind("\n") + 1
            if waiting + (text.index("\n") if cut else len(text)) > MAX_LINE_CHARACTERS:
                cause = f"the line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
                raise FileError(name, number, cause)
            if cut:
                block = "".join([*partial, text[:cut]])
                partial, waiting = [], 0
                yield number, block
                number += block.count("\n")
            partial.append(text[cut:])
            waiting += len(text) - cut
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            number += error.object.count(b"\n", 0, error.start)
        raise FileError(name, number, f"not {encoding} text; {_ENCODING_HINT}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FileError(name, None, f"not a whole gzip file ({error})") from None
    if waiting:
        yield number, "".join([*partial, "\n"])


def read_lines(path: PathLike, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """Yield each line's number and its text without the line ending."""
    for first, block in read_blocks(path, encoding):
        yield from enumerate(block[:-1].split("\n"), first)


def split_fields(line: str) -> list[str]:
    """Split at spaces and tabs. Any other character, a no-break space too, is part of a word."""
    if line.isprintable():  # which no white space but the space is
        return line.split()
    return list(filter(None, line.replace("\t", " ").split(" ")))


@contextmanager
def write_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only once the block has ended without error."""
    if path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if Path(path).exists() and not Path(path).is_file():
        with Path(path).open("wb") as device:  # such as /dev/null, which must not be replaced
            yield device
        return
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".trellium-{os.urandom(6).hex()}.part")
    _unfinished.add(temporary)
    try:
        with temporary.open("xb") as stream:
            if target.exists():
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        if temporary.exists():
            temporary.unlink()
        _unfinished.discard(temporary)


@contextmanager
def write_text(path: PathLike) -> Iterator[IO[str]]:
    """Like `write_bytes`, for UTF-8 text with "\\n" line endings."""
    with ExitStack() as stack:
        stream: Any = stack.enter_context(write_bytes(path))
        if _is_gzip(path):
            stream = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0))
        yield codecs.getwriter("utf-8")(stream)  # type: ignore[misc]


def check_output(path: PathLike, *inputs: PathLike | None) -> None:
    """Fail now, and not after long work, if `path` cannot be written or is one of the `inputs`."""
    name, target = os.fspath(path), Path(os.path.realpath(path))
    if name == "-":
        return
    if target.is_dir():
        raise FileError(name, None, "this is a folder; name a file")
    if not Path(path).exists() and not os.access(target.parent, os.W_OK):
        raise FileError(name, None, "its folder is missing or cannot be written to")
    files = (source for source in inputs if source and is_whole_file(source))
    if target.is_file() and any(map(target.samefile, files)):
        raise FileError(name, None, "this is an input too; name another file to write")


def discard_unfinished() -> None:
    """Delete the files still being written, for a process that is about to end abruptly."""
    for temporary in list(_unfinished):
        temporary.unlink(missing_ok=True)
