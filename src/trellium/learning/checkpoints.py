"""The progress of a training, and the file in which it outlives an interruption."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from trellium import storage
from trellium.arrays import Array
from trellium.errors import FileError
from trellium.families.restrictions import Restrictions, under
from trellium.files import PathLike
from trellium.learning.optimiser import Runs
from trellium.learning.training_data import TrainingData, checksum
from trellium.model import saving
from trellium.model.hmm import HMM

_KIND = "checkpoint"
_SECONDS_BETWEEN = 1.0


@dataclass
class Progress:
    """How far a training has come through its rounds."""

    runs: Runs  # those of the present round
    set_aside: Runs  # those that a later round is to take up again
    round: int = 0
    begun: bool = False  # whether that round's runs have been set up
    histories: list[list[float]] = field(default_factory=list)  # of every start so far


class Checkpoint:
    """A file for the progress of one training, which all these arguments identify."""

    def __init__(
        self,
        path: PathLike,
        model: HMM,
        data: TrainingData,
        restrictions: Restrictions,
        settings: object,
    ) -> None:
        self._path = path
        self._due = time.monotonic() + _SECONDS_BETWEEN
        record = saving.to_record(model)
        text = repr((record.header, list(restrictions.locks), settings)).encode()
        tables = record.arrays, restrictions.locks, *map(vars, restrictions.priors.values())
        arrays = [array for table in tables for array in table.values()]
        self._identity = [checksum([*arrays, np.frombuffer(text, np.uint8)]), data.checksum()]

    def load(self) -> Progress | None:
        """None if there is no such file yet."""
        if not Path(self._path).exists():
            return None
        return storage.load(self._path, {_KIND: self._unpack})

    def _unpack(self, record: storage.Record) -> Progress:
        header = dict(record.header)
        if header.pop("identity") != self._identity:
            cause = "this is the progress of a fit with other data or options; delete it to go on"
            raise FileError(str(self._path), None, cause)
        for name in ("runs", "set_aside"):
            histories = np.fromiter(header[name], object, len(header[name]))
            header[name] = Runs(**under(name, record.arrays), histories=histories)
        return Progress(**header)

    def save_if_due(self, progress: Progress) -> None:
        """Saving takes at most a thirtieth of the time."""
        if (started := time.monotonic()) < self._due:
            return
        header = vars(progress) | {"identity": self._identity}
        arrays: dict[str, Array] = {}
        for name in ("runs", "set_aside"):
            columns = dict(vars(header[name]))
            header[name] = columns.pop("histories").tolist()
            arrays |= {f"{name}.{column}": values for column, values in columns.items()}
        storage.save(self._path, storage.Record(_KIND, header, arrays))
        now = time.monotonic()
        self._due = now + max(_SECONDS_BETWEEN, 30 * (now - started))
