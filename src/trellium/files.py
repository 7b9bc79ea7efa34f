"""Reading text and replacing files: the one place that opens what a user names.

The path "-" is standard input or output, and a name that ends in .gz is compressed.
"""

import codecs
import gzip
import io
import os
import stat
import struct
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

from trellium.errors import MAX_LINE_CHARACTERS, FileError, TrelliumError, option

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

PathLike = str | os.PathLike[str]

_BLOCK_BYTES = 1 << 19
_GZIP_MAGIC = b"\x1f\x8b\x08"
_BGZF_HEADER = _GZIP_MAGIC + b"\x04\0\0\0\0\0\xff\x06\0BC\x02\0"
_BGZF_BYTES = 0xFF00  # so that a member fits in 64 KiB, even if it does not compress
_MOST_LINKS = 40
_OTHER_COMPRESSIONS = (".7z", ".bz2", ".tar", ".tgz", ".xz", ".zst")
_WELL_KNOWN = {
    *(".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".html", ".bed", ".zip"),
    *(".xls", ".xlsx", ".parquet", ".npy", ".mat", ".h5", ".pkl", ".pickle", ".rds"),
    *(".png", ".svg", ".pdf", ".jpg", ".obs", ".trans", ".emit", ".tt", ".conllu"),
    *(".bedgraph", ".bdg", ".bg", ".bw", ".bigwig", ".gff", ".fa", ".fasta", ".fna"),
}
_unfinished: dict[Path, IO[bytes] | None] = {}  # each with its stream, once that is open


def display_name(path: PathLike) -> str:
    """What messages call this input."""
    return "standard input" if path == "-" else os.fspath(path)


def extension(path: PathLike) -> str:
    """The extension that tells the format: ".tt" for "corpus.TT.gz"."""
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


def _identity(path: PathLike, standard: IO[str]) -> tuple[int, int] | None:
    """What is the same under every name of a regular file. "-" is the `standard` stream."""
    try:
        status = os.fstat(standard.fileno()) if path == "-" else Path(path).stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def is_whole_file(path: PathLike) -> bool:
    """Whether all of this input is there already, so that reading ahead keeps nobody waiting."""
    return _identity(path, sys.stdin) is not None


def _is_gzip(path: PathLike) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def _open_input(path: PathLike) -> AbstractContextManager[io.BufferedIOBase]:
    if path == "-":
        return nullcontext(cast(io.BufferedIOBase, sys.stdin.buffer))
    return gzip.open(path) if _is_gzip(path) else Path(path).open("rb")


def _read_text(path: PathLike, encoding: str) -> Iterator[str]:
    """Yield the text as it arrives, so that a pipe is answered without waiting for more."""
    try:
        "".encode(encoding)
    except LookupError:
        raise TrelliumError(f"there is no text encoding called {encoding!r}") from None
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    mark = "\ufeff"  # of byte order, which only the first character can be
    with _open_input(path) as stream:
        data = stream.read1(_BLOCK_BYTES)
        if data.startswith(_GZIP_MAGIC):
            advice = "pipe it through gunzip" if path == "-" else "end its name in .gz"
            raise FileError(display_name(path), None, f"this is compressed with gzip; {advice}")
        while data:
            if text := decoder.decode(data):
                yield text.removeprefix(mark)
                mark = ""
            data = stream.read1(_BLOCK_BYTES)
    yield decoder.decode(b"", final=True)


def peek_standard_input() -> str:
    """The start of standard input, which is still there to be read."""
    return cast(io.BufferedReader, sys.stdin.buffer).peek().decode("utf-8-sig", "replace")


def read_blocks(path: PathLike, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """Yield runs of whole lines, each ending in "\\n", with the number of the first line."""
    name = display_name(path)
    hint = f"name its encoding with {option('encoding')}, such as cp1252 or utf-16"
    number = 1
    partial: list[str] = []
    waiting = 0
    try:
        for text in _read_text(path, encoding):
            if "\0" in text:
                line = number + text.count("\n", 0, text.index("\0"))
                raise FileError(name, line, f"a NUL character; if this is text, {hint}")
            cut = text.rfind("\n") + 1
            if waiting + (text.index("\n") if cut else len(text)) > MAX_LINE_CHARACTERS:
                cause = f"the line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
                raise FileError(name, number, cause)
            if cut:
                block = "".join([*partial, text[:cut]])
                partial = []
                waiting = 0
                yield number, block
                number += block.count("\n")
            partial.append(text[cut:])
            waiting += len(text) - cut
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            number += error.object.count(b"\n", 0, error.start)
        raise FileError(name, number, f"not {encoding} text; {hint}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FileError(name, None, f"not a whole gzip file ({error})") from None
    if waiting:
        yield number, "".join([*partial, "\n"])


def read_lines(path: PathLike, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """Yield each line's number and its text without the line ending."""
    return lines_of(read_blocks(path, encoding))


def lines_of(blocks: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """The numbered lines of what `read_blocks` yields."""
    for first, block in blocks:
        yield from enumerate(block[:-1].split("\n"), first)


def split_fields(line: str) -> list[str]:
    """Split at spaces and tabs. Any other character, a no-break space too, is part of a word."""
    if line.isprintable():  # which no white space but the space is
        return line.split()
    return list(filter(None, line.replace("\t", " ").split(" ")))


def _descriptor(path: PathLike) -> int | None:
    """The open file that a name such as /dev/stdout or /dev/fd/3 stands for."""
    link = Path(path).absolute()
    for _ in range(_MOST_LINKS):
        if link.name.isdecimal() and link.parent.resolve() == Path("/dev/fd").resolve():
            return int(link.name)
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


def is_stream(path: PathLike) -> bool:
    """Whether this output is a pipe, a device or an open file: written to, and never replaced."""
    if path == "-" or _descriptor(path) is not None:
        return True
    return Path(path).exists() and not Path(path).is_file()


class _Forwards(io.BufferedIOBase):
    """Hides `seek` and `tell`, which devices and files opened with >> only pretend to obey."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def write(self, data: "ReadableBuffer") -> int:
        return self._stream.write(data)

    def flush(self) -> None:
        self._stream.flush()

    def close(self) -> None:
        """The stream belongs to whoever opened it."""


class _BlockedGzip(_Forwards):
    """Writes gzip as BGZF: small members that state their sizes, which tabix needs for its index.

    Any reader of gzip takes the members for one stream.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        self._waiting = bytearray()

    def write(self, data: "ReadableBuffer") -> int:
        self._waiting.extend(data)  # type: ignore[arg-type]
        while len(self._waiting) >= _BGZF_BYTES:
            self._write_member()
        return memoryview(data).nbytes

    def finish(self) -> None:
        """An empty member marks the end."""
        if self._waiting:
            self._write_member()
        self._write_member()

    def _write_member(self) -> None:
        plain = self._waiting[:_BGZF_BYTES]
        del self._waiting[:_BGZF_BYTES]
        packed = zlib.compress(plain, wbits=-15)
        trailer = struct.pack("<II", zlib.crc32(plain), len(plain))
        size = len(_BGZF_HEADER) + 2 + len(packed) + len(trailer)
        self._stream.write(_BGZF_HEADER + struct.pack("<H", size - 1) + packed + trailer)


@contextmanager
def _open_stream(path: PathLike) -> Iterator[IO[bytes]]:
    if path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    descriptor = _descriptor(path)
    # Opening an open file again by name would empty it.
    with Path(path).open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as to:
        yield to


@contextmanager
def _open_replacement(path: PathLike) -> Iterator[IO[bytes]]:
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".trellium-{os.urandom(6).hex()}.part")
    _unfinished[temporary] = None
    try:
        with temporary.open("xb") as stream:
            _unfinished[temporary] = stream
            if target.exists():
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if temporary not in _unfinished:
            raise InterruptedError("the file was discarded")
        temporary.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        if temporary.exists():
            temporary.unlink()
        _unfinished.pop(temporary, None)


@contextmanager
def write_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only once the block has ended without error."""
    _check_compression(path)
    streaming = is_stream(path)
    with _open_stream(path) if streaming else _open_replacement(path) as stream:
        if _is_gzip(path):
            compressed = _BlockedGzip(stream)
            yield cast(IO[bytes], compressed)
            compressed.finish()
        else:
            yield cast(IO[bytes], _Forwards(stream)) if streaming else stream


@contextmanager
def write_text(path: PathLike) -> Iterator[IO[str]]:
    """Like `write_bytes`, for UTF-8 text with "\\n" line endings."""
    with write_bytes(path) as stream:
        yield cast(IO[str], codecs.getwriter("utf-8")(stream))


def _check_compression(path: PathLike) -> None:
    if (suffix := Path(path).suffix.lower()) in _OTHER_COMPRESSIONS:
        raise FileError(os.fspath(path), None, f"Trellium compresses as .gz, not as {suffix}")


def check_extension(path: PathLike, content: str, *extensions: str) -> None:
    """Refuse an output whose name promises a well-known format other than these `extensions`.

    `content` says what would be written, such as "a CSV table".
    """
    if (found := extension(path)) in _WELL_KNOWN and found not in extensions:
        cause = f"this would hold {content}, not {found}; end its name in {extensions[0]}"
        raise FileError(os.fspath(path), None, cause)


def check_output(path: PathLike, *inputs: PathLike | None) -> None:
    """Fail now, and not after long work, if `path` cannot be written or is one of the `inputs`.

    A model may be two files: `model.pair.model_files` lists them.
    """
    name = os.fspath(path)
    target = Path(os.path.realpath(path))
    if name != "-":
        _check_compression(path)
        if target.is_dir():
            raise FileError(name, None, "this is a folder; name a file")
        if not Path(path).exists() and not os.access(target.parent, os.W_OK):
            raise FileError(name, None, "its folder is missing or cannot be written to")
    written = _identity(path, sys.stdout)
    if written and written in (_identity(source, sys.stdin) for source in inputs if source):
        shown = "standard output" if name == "-" else name
        raise FileError(shown, None, "this is an input too; name another file to write")


def discard_unfinished() -> None:
    """Delete the files still being written, for a process that is about to end abruptly."""
    for temporary in list(_unfinished):
        stream = _unfinished.pop(temporary, None)
        # Windows deletes no open file. Closing the stream would fail the thread that writes to it,
        # so it is pointed elsewhere instead.
        with suppress(OSError, ValueError), Path(os.devnull).open("wb") as nowhere:
            if stream is not None:
                os.dup2(nowhere.fileno(), stream.fileno())
        with suppress(OSError):
            temporary.unlink()
