"""The progress of a fit, and keeping it in a file that a later fit can go on from."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from trellium import storage
from trellium.arrays import Array
from trellium.components import Restrictions
from trellium.errors import FileError
from trellium.files import PathLike
from trellium.learning.optimiser import Run
from trellium.learning.training_data import TrainingData, checksum
from trellium.model import HMM, saving
from trellium.model.hmm import stack_of
from trellium.storage import Record

_KIND = "checkpoint"
_SECONDS_BETWEEN = 1.0


@dataclass
class Progress:
    round: int = 0
    begun: bool = False  # whether that round's runs have been set up
    runs: list[Run] = field(default_factory=list)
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
        self._path, self._due = path, time.monotonic() + _SECONDS_BETWEEN
        self._stack, record = stack_of(model), saving.to_record(model)
        text = repr((record.header, list(restrictions.locks), settings)).encode()
        tables = (record.arrays, restrictions.locks, restrictions.priors)
        arrays = [array for table in tables for array in table.values()]
        self._identity = [checksum([*arrays, np.frombuffer(text, np.uint8)]), data.checksum()]

    def load(self) -> Progress:
        if not Path(self._path).exists():
            return Progress()
        return storage.load(self._path, {_KIND: self._unpack})

    def _unpack(self, record: Record) -> Progress:
        header = record.header
        if header["identity"] != self._identity:
            cause = "this is the progress of a fit with other data or options; delete it to go on"
            raise FileError(str(self._path), None, cause)
        runs = []
        for fields in header["runs"]:
            own = {n: record.arrays[f"{fields['number']}/{n}"] for n in self._stack.parameters()}
            runs.append(Run(stack=self._stack.replace(**own), **fields))
        return Progress(header["round"], header["begun"], runs, header["histories"])

    def save_if_due(self, progress: Progress) -> None:
        if (started := time.monotonic()) < self._due:
            return
        runs, arrays = [], dict[str, Array]()
        for run in progress.runs:
            runs.append({name: value for name, value in vars(run).items() if name != "stack"})
            arrays |= {f"{run.number}/{name}": v for name, v in run.stack.parameters().items()}
        header = vars(progress) | {"identity": self._identity, "runs": runs}
        storage.save(self._path, Record(_KIND, header, arrays))
        now = time.monotonic()
        self._due = now + max(_SECONDS_BETWEEN, 30 * (now - started))
