"""`fit_each`: a model for each of many data sets, on all the cores or on a cluster."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from trellium.arrays import slices
from trellium.data.batch import Sequences
from trellium.data.table import separate_batches
from trellium.display import progress_bar
from trellium.errors import TrelliumError
from trellium.learning.fitting import fit, reusable
from trellium.learning.notes import warn_of, without_warnings
from trellium.learning.result import Fit
from trellium.learning.structure import FamilyChoice
from trellium.model.hmm import HMM
from trellium.threads import thread_count, thread_limit
from trellium.vocabulary import Name

if TYPE_CHECKING:
    from distributed import Client

Outcome = Fit | TrelliumError
_Job = tuple[Sequences, dict[str, Any]]  # a batch, and the options that are its own
_Work = Callable[[Sequence[_Job]], list[Outcome]]

_TRIAL_SECONDS = 0.2  # of fits in this process, from which the time for the rest is judged
_WORTH_PROCESSES = 3.0  # seconds; starting them takes about one
_TASK_SECONDS = 0.1
_TASKS_FOR_EACH_WORKER = 8


def fit_each(
    batches: Iterable[Sequences],
    states: int | Iterable[Name] | HMM,
    family: FamilyChoice | None = None,
    *,
    progress: bool = True,
    client: "Client | None" = None,
    **options: Any,
) -> list[Outcome]:
    """`fit` each of many data sets by itself, such as rolling windows or the subjects of a study.

    batches: each as `fit` takes it. From `read_sequences`, each sequence is a data set.
    states, family, options: as for `fit`, but `labels` and `weights` have an entry for each batch.
    progress: show a bar if standard error is a terminal.
    client: a Dask client, whose workers then share the data sets out.

    A data set that cannot be fitted has its `TrelliumError` in place of a `Fit`, and one warning
    says so. If none can be, the first error is raised.

    >>> fits = fit_each([[[0.1, 0.2, 0.3, 5.0, 5.4]], [[1.0, 1.1, 1.2, 9.0, 9.4]]], 2)
    >>> [each.model.emissions.means.round(1).tolist() for each in fits]
    [[[0.2], [5.2]], [[1.1], [9.2]]]
    """
    if options.get("checkpoint") is not None:
        raise TrelliumError("fit_each takes no checkpoint")
    jobs: list[_Job] = [(batch, {}) for batch in separate_batches(batches)]
    for name in ("labels", "weights"):
        given = options.pop(name, None)
        if given is None:
            continue
        entries = list(given)
        if len(entries) != len(jobs):
            raise TrelliumError(f"there are {name} for {len(entries)} of {len(jobs)} batches")
        for (_, own), entry in zip(jobs, entries, strict=True):
            own[name] = entry
    work = partial(_fit_all, reusable({"states": states, "family": family, **options}))

    outcomes: list[Outcome] = []
    finished = _on_this_machine(work, jobs) if client is None else _on_cluster(client, work, jobs)
    with progress_bar("Fitting", len(jobs), "data sets", show=progress) as advance:
        for some in finished:
            outcomes += some
            advance(len(some), "")
    _report(outcomes)
    return outcomes


def _fit_all(arguments: dict[str, Any], jobs: Sequence[_Job]) -> list[Outcome]:
    outcomes: list[Outcome] = []
    with without_warnings():
        for batch, own in jobs:
            try:
                outcomes.append(fit(batch, progress=False, **arguments, **own))
            except TrelliumError as error:
                outcomes.append(error)
    return outcomes


def _on_one_core(work: _Work, jobs: Sequence[_Job]) -> list[Outcome]:
    with thread_limit(1):
        return work(jobs)


def _on_this_machine(work: _Work, jobs: list[_Job]) -> Iterator[list[Outcome]]:
    """In turn, until the rest would take long enough to pay for a process on each core.

    A small fit spends its time in Python, so threads would only wait for each other.
    """
    times: list[float] = []
    spent = 0.0
    for done, job in enumerate(jobs):
        if done > 2 and spent > _TRIAL_SECONDS and thread_count() > 1:
            spent = 0.0
            usual = sorted(times)[done // 2]  # the first ones may have waited for the compiler
            if usual * (len(jobs) - done) > _WORTH_PROCESSES and len(jobs) - done > 1:
                yield from _in_processes(work, jobs[done:], max(1, int(_TASK_SECONDS / usual)))
                return
        began = time.perf_counter()
        outcomes = work([job])
        times.append(time.perf_counter() - began)
        spent += times[-1]
        yield outcomes


def _in_processes(work: _Work, jobs: list[_Job], at_a_time: int) -> Iterator[list[Outcome]]:
    from joblib import Parallel, delayed

    tasks = (delayed(_on_one_core)(work, jobs[span]) for span in slices(0, len(jobs), at_a_time))
    yield from Parallel(thread_count(), return_as="generator", batch_size=1, max_nbytes=None)(tasks)


def _on_cluster(client: "Client", work: _Work, jobs: list[_Job]) -> Iterator[list[Outcome]]:
    from trellium.learning.cluster import DaskWorkers

    workers = DaskWorkers(client)
    at_a_time = max(1, len(jobs) // (_TASKS_FOR_EACH_WORKER * sum(client.nthreads().values())))
    tasks = [partial(_on_one_core, work, jobs[span]) for span in slices(0, len(jobs), at_a_time)]
    return workers.each(tasks)


def _report(outcomes: list[Outcome]) -> None:
    """One warning for all the failures, and one for all the notes."""
    failed = {n: error for n, error in enumerate(outcomes) if isinstance(error, TrelliumError)}
    if failed and len(failed) == len(outcomes):
        raise failed[0]
    noted = {
        n: own.notes[0] for n, own in enumerate(outcomes) if isinstance(own, Fit) and own.notes
    }
    notes = []
    for found, what in (failed, "have an error in place of a fit"), (noted, "have notes"):
        if found:
            first = min(found)
            count = f"{len(found):,} of {len(outcomes):,} data sets"
            notes.append(f"{count} {what}. The first is number {first}: {found[first]}")
    warn_of(notes)
