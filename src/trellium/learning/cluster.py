"""Counting on the workers of a Dask cluster.

Each shard is sent to one worker and stays there. This side keeps the corpus too, so it can send
again what a worker took with it when it died.
"""

import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, Self

from trellium.errors import TrelliumError, import_extra
from trellium.learning.climbing import Plan, Run
from trellium.learning.corpus import Corpus, Counter, Shard, count_shards
from trellium.learning.counts import Counts
from trellium.learning.executors import Report, Threads
from trellium.model import HMM
from trellium.parameters import Rules
from trellium.threads import thread_limit
from trellium.version import __version__

_SECONDS_TO_CONNECT = 5
_SECONDS_FOR_WORKERS = 30
_ATTEMPTS = 10
_LARGEST_SHARD = 1 << 22
# Up to this many positions, every worker can hold all the data and run restarts by itself.
_SMALL_CORPUS = 1 << 22


def connect(address: str) -> Any:
    """A client of the scheduler at `address`."""
    distributed = import_extra("distributed", "cluster")
    try:
        return distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TrelliumError(f"no Dask scheduler answers at {address} ({error})") from None


def _check_version(worker: str, theirs: str | None, ours: str) -> None:
    if theirs != ours:
        has = f"Trellium {theirs}" if theirs else "no Trellium"
        raise TrelliumError(f"the worker at {worker} has {has}, but this is Trellium {ours}")


def _on_worker(version: str, work: Callable[..., Any], *arguments: Any) -> Any:
    """Errors come back as values, as Dask would log each one and wrap it in a traceback."""
    worker = import_extra("distributed", "cluster").get_worker()
    try:
        _check_version(worker.address, __version__, version)
        with thread_limit(worker.state.nthreads):
            return work(*arguments)
    except TrelliumError as error:
        return error


def _count(counter: Counter, model: HMM, rules: Rules, *shards: list[Shard]) -> Counts:
    return count_shards(counter, model, (shard for group in shards for shard in group), rules)


def _climb(plan: Plan, number: int, begun: Run | None, shards: list[Shard]) -> Run:
    def count(counter: Counter, model: HMM, rules: Rules) -> Counts:
        return count_shards(counter, model, shards, rules)

    return plan.climb(begun or plan.start(number), count, lambda _: None)


class _Sealed(list[Shard]):
    """Shards that travel as one value. Dask takes plain lists and tuples apart."""


class Cluster(Threads):
    """The executor for a Dask client. As a context, it frees the workers' memory at the end."""

    def __init__(self, client: Any, corpus: Corpus) -> None:
        super().__init__(corpus)
        self._client, self._dask = client, import_extra("distributed", "cluster")
        self._placed: dict[int, tuple[str, Any]] = {}  # each shard's worker and future
        workers = self._workers(_SECONDS_TO_CONNECT)

        def installed() -> str | None:  # a local function, so a worker needs no Trellium to run it
            try:
                return str(__import__("trellium").__version__)
            except ImportError:
                return None

        for worker, version in client.run(installed, on_error="ignore").items():
            _check_version(worker, version, __version__)
        self._size = min(_LARGEST_SHARD, -(-corpus.positions // (2 * len(workers))))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._placed.clear()

    def _workers(self, patience: float = _SECONDS_FOR_WORKERS) -> list[str]:
        deadline = time.monotonic() + patience
        while self._client.status == "running":
            if workers := self._client.nthreads():
                return sorted(workers)
            if time.monotonic() > deadline:
                raise TrelliumError(
                    "the Dask scheduler has no workers; start some with dask worker"
                )
            time.sleep(0.1)
        raise TrelliumError("the connection to the Dask scheduler is lost")

    def _shards(self) -> Iterator[Shard]:
        for first, data in self.corpus.shards:
            yield from (Shard(first + begin, part) for begin, part in data.parts(self._size))

    def _send(self, shards: list[Shard], **where: Any) -> Any:
        return self._client.scatter([_Sealed(shards)], hash=False, direct=False, **where)[0]

    def _place(self) -> None:
        """Send each shard that no worker holds to the worker that holds least."""
        loads = dict.fromkeys(self._workers(), 0)
        for number, shard in enumerate(self._shards()):
            worker, future = self._placed.get(number, ("", None))
            if worker not in loads or future.status != "finished":
                worker = min(loads, key=loads.__getitem__)
                self._placed[number] = worker, self._send([shard], workers=[worker])
            loads[worker] += len(shard.data.values)

    def _submit(self, work: Callable[..., Any], *futures: Any, **where: Any) -> Any:
        key = f"trellium-{uuid.uuid4().hex}"  # or Dask would name the task by printing the model
        return self._client.submit(
            partial(_on_worker, __version__, work), *futures, key=key, **where
        )

    def _patiently(self, attempt: Callable[[bool], Any]) -> Any:
        """Call `attempt(again)` until no worker dies during it."""
        for tried in range(_ATTEMPTS):
            try:
                return attempt(tried > 0)
            except (CancelledError, OSError, KeyError, self._dask.KilledWorker) as error:
                failure = error
                time.sleep(0.2)  # for the scheduler to notice too
        raise TrelliumError(f"the Dask workers keep failing ({failure!r})")

    def count(self, counter: Counter, model: HMM, rules: Rules) -> Counts:
        work = partial(_count, counter, model, rules)

        def attempt(again: bool) -> Counts:
            if again or not self._placed:
                self._place()
            held = defaultdict(list)
            for worker, future in self._placed.values():
                held[worker].append(future)
            tasks = [self._submit(work, *own, workers=[worker]) for worker, own in held.items()]
            return sum(map(_unwrapped, self._client.gather(tasks)), Counts())

        counts: Counts = self._patiently(attempt)
        return counts

    def climb_all(self, plan: Plan, starts: range, begun: Run | None, report: Report) -> None:
        if self.corpus.positions > _SMALL_CORPUS or len(starts) < max(2, len(self._workers())):
            return super().climb_all(plan, starts, begun, report)
        waiting = {number: begun if number == starts[0] else None for number in starts}

        def attempt(_: bool) -> None:
            shards = self._send(list(self.corpus.shards), broadcast=True, workers=self._workers())
            tasks = [
                self._submit(partial(_climb, plan, *start), shards) for start in waiting.items()
            ]
            for number in list(waiting):
                report(_unwrapped(tasks.pop(0).result()))
                del waiting[number]

        self._patiently(attempt)


def _unwrapped(result: Any) -> Any:
    if isinstance(result, TrelliumError):
        raise result
    return result
