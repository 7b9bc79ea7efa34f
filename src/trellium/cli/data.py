"""Reading sequences, in any format, for `fit`, `decode` and `score`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trellium.batch import Batch, offsets_of
from trellium.datasets.symbols import named
from trellium.emissions import Categorical
from trellium.errors import FileError, SequenceError
from trellium.files import display_name, extension, split_fields
from trellium.formats.block import Entry, Places, in_blocks
from trellium.formats.lines import SPACE, Unit, read_sequences
from trellium.formats.obs import read_obs
from trellium.formats.series import Layout, Series
from trellium.model import HMM

_FORMATS = {".obs": "obs", ".csv": "csv", ".tsv": "csv"}
_UNKNOWN_LABELS = ("", "?", "_")


@dataclass
class Block:
    """Some sequences of one file, ready for the library."""

    entries: list[Entry]
    batch: Batch
    labels: list[Any] | None
    places: Places
    format: str
    columns: list[str] | None  # for CSV alone

    @contextmanager
    def blame(self) -> Iterator[None]:
        """Make errors name the file and the line."""
        try:
            yield
        except SequenceError as error:
            raise self.places.error(error) from None


def _label(text: str, model: HMM | None) -> Any:
    if model is not None and model.vocabulary.ids([text])[0] >= 0:
        return text
    if text in _UNKNOWN_LABELS:
        return None
    return frozenset(text.split("|")) if "|" in text else text


def _piped_format(model: HMM | None) -> str:
    """Standard input has no name to tell lines of states from lines of symbols by."""
    stream: Any = sys.stdin.buffer
    lines = stream.peek().decode("utf-8-sig", "replace").split("\n")
    rows = [split_fields(line.rstrip("\r")) for line in (lines[:-1] if len(lines) > 9 else lines)]
    filled = list(filter(None, rows))
    above, below = filled[0:-1:2], filled[1::2]
    if not above or list(map(len, above)) != list(map(len, below)):
        return "text"
    upper, lower = set().union(*above), set().union(*below)
    if model is not None and isinstance(model.emissions, Categorical):
        if model.vocabulary.ids(list(upper)).min() < 0:
            return "text"
        if model.emissions.vocabulary.ids(list(upper)).min() < 0:
            return "obs"
    elif max(map(len, filled)) == 1:
        return "text"
    elif not upper & lower and len(above) > 1:
        return "obs"
    if not rows[0] and not any(rows[::2]):
        return "text"
    cause = "every other line may be states or symbols; give --format obs or --format text"
    raise FileError(display_name("-"), None, cause)


@dataclass(frozen=True)
class Reader:
    format: str | None
    unit: Unit | None
    missing: str | None
    labels: bool
    layout: Layout
    encoding: str

    def with_labels(self) -> "Reader":
        return replace(self, labels=True)

    def like(self, block: Block) -> "Reader":
        """A reader that takes other files the way that `block` was taken."""
        if block.columns:
            return replace(self, layout=replace(self.layout, values=tuple(block.columns)))
        if self.unit or block.format != "text":
            return self
        return replace(self, unit="char" if isinstance(block.entries[0].values, str) else "word")

    def format_of(self, path: str, model: HMM | None, numeric: bool) -> str:
        if self.format or extension(path) in _FORMATS:
            return self.format or _FORMATS[extension(path)]
        if numeric or self.layout != Layout():
            return "csv"
        return _piped_format(model) if path == "-" and self.unit != "char" else "text"

    def _unit(self, model: HMM | None) -> Unit | None:
        if self.unit or model is None or not isinstance(model.emissions, Categorical):
            return self.unit
        if not model.emissions.vocabulary.is_letters:
            return "word"
        return "char" if SPACE in model.emissions.symbols else "letters"

    def blocks(
        self, path: str, model: HMM | None, size: int = 1 << 16, *, numeric: bool = False
    ) -> Iterator[Block]:
        """Read a file a part at a time, as `model` needs it, or else as symbols or `numeric`."""
        numeric = numeric if model is None else not isinstance(model.emissions, Categorical)
        kind, file, columns = self.format_of(path, model, numeric), display_name(path), None
        if kind == "csv":
            usual = (model and model.columns) or ()
            series = Series(path, self.layout, usual, numeric, self.encoding)
            entries, columns = series.entries(), series.columns
            if numeric and model is not None and len(columns) != model.emissions.shape[1]:
                cause = f"the model takes {model.emissions.shape[1]} of the columns"
                raise FileError(file, None, f"{cause} {', '.join(columns)}; give --columns")
        elif numeric:
            raise FileError(file, None, "the wrong kind of model for symbols: it reads CSV")
        elif kind == "obs":
            observations = read_obs(path, self.encoding)
            entries = (
                Entry(line, outputs, states or None) for line, states, outputs in observations
            )
        else:
            entries = read_sequences(path, self._unit(model), self.encoding)

        for block in in_blocks(entries, size):
            labels = None
            if self.labels or self.layout.label:
                known = {text: _label(text, model) for e in block for text in set(e.labels or ())}
                labels = [e.labels and list(map(known.__getitem__, e.labels)) for e in block]
            batch = _numbers(block, len(columns or ())) if numeric else self._symbols(block)
            yield Block(block, batch, labels, Places(file, [e.lines for e in block]), kind, columns)

    def _symbols(self, block: list[Entry]) -> Batch:
        sequences = [entry.values for entry in block]
        if self.missing is not None:
            sequences = [[None if s == self.missing else s for s in own] for own in sequences]
        return named(sequences)


def _numbers(block: list[Entry], width: int) -> Batch:
    values = np.concatenate([np.frombuffer(entry.values) for entry in block])
    return Batch(values.reshape(-1, width), offsets_of(len(entry.lines) for entry in block))
