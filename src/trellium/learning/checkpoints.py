"""The progress of a fit, and keeping it in a file that a later fit can go on from."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from trellium import storage
from trellium.arrays import Array
from trellium.errors import FileError
from trellium.files import PathLike
from trellium.learning.climbing import Plan, Run
from trellium.learning.corpus import Corpus, checksum
from trellium.model import HMM
from trellium.storage import Record

_KIND = "checkpoint"
_SECONDS_BETWEEN = 1.0


@dataclass
class Progress:
    histories: list[list[float]] = field(default_factory=list)  # of the runs that have finished
    best: Run | None = None
    current: Run | None = None

    def finish(self, run: Run) -> None:
        self.histories.append(run.history)
        self.current = None
        if self.best is None or (run.log_likelihood or 0) > (self.best.log_likelihood or 0):
            self.best = run


class Checkpoint:
    """A file for the progress of one plan on one corpus."""

    def __init__(self, path: PathLike, plan: Plan, corpus: Corpus, restarts: int) -> None:
        self._path, self._due = path, time.monotonic() + _SECONDS_BETWEEN
        model, rules = plan.model.to_record(), plan.rules
        arrays = [*model.arrays.values(), *rules.locks.values(), *rules.priors.values()]
        settings = (plan.counter.__name__, plan.max_iterations, plan.tolerance, plan.seed, restarts)
        text = repr((model.header, list(rules.locks), settings)).encode()
        self._identity = [checksum([*arrays, np.frombuffer(text, np.uint8)]), corpus.checksum()]

    def load(self) -> Progress:
        if not Path(self._path).exists():
            return Progress()
        return storage.load(self._path, {_KIND: self._unpack})

    def _unpack(self, record: Record) -> Progress:
        if record.header["identity"] != self._identity:
            cause = "this is the progress of a fit with other data or options; delete it to go on"
            raise FileError(str(self._path), None, cause)
        runs = {}
        for role, fields in record.header["runs"].items():
            own = {k.split("/")[1]: v for k, v in record.arrays.items() if k.startswith(role)}
            model = HMM.from_record(Record("", fields["model"], own))
            runs[role] = Run(**(fields | {"model": model}))
        return Progress(record.header["histories"], **runs)

    def save_if_due(self, progress: Progress) -> None:
        if (started := time.monotonic()) < self._due:
            return
        runs, arrays = {}, dict[str, Array]()
        for role, run in (("best", progress.best), ("current", progress.current)):
            if run is not None:
                model = run.model.to_record()
                runs[role] = vars(run) | {"model": model.header}
                arrays |= {f"{role}/{name}": array for name, array in model.arrays.items()}
        header = {"identity": self._identity, "histories": progress.histories, "runs": runs}
        storage.save(self._path, Record(_KIND, header, arrays))
        now = time.monotonic()
        self._due = now + max(_SECONDS_BETWEEN, 30 * (now - started))
