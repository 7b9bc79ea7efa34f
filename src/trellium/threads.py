"""One pool of threads for kernels, which release the GIL."""

import functools
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from trellium.errors import TrelliumError

if TYPE_CHECKING:  # a short command needs no pool, and these are slow to import
    from concurrent.futures import Future, ThreadPoolExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")

_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")
_QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}
_this_thread = threading.local()


@functools.cache
def _cpu_quota(root: Path, memberships: Path) -> int | None:
    """How many cores' worth of time this process may use: the least in its cgroup or any above."""
    groups = {"": "/", "cpu": "/"}  # by controller, which version 2 leaves unnamed
    with suppress(OSError, ValueError):
        for line in memberships.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            groups |= dict.fromkeys(controllers.split(","), group)
    quotas = []
    for controller, names in _QUOTA_FILES.items():
        own = Path(groups[controller].lstrip("/"))
        for folder in (root / controller / each for each in (own, *own.parents)):
            with suppress(OSError, ValueError):  # which "max", for no quota, raises too
                text = " ".join((folder / name).read_text() for name in names)
                quota, period = map(int, text.split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)


def thread_count() -> int:
    """TRELLIUM_THREADS if it is set, and otherwise the number of cores open to this process."""
    if limit := getattr(_this_thread, "limit", 0):
        return limit
    setting = os.environ.get("TRELLIUM_THREADS")
    if not setting:
        if hasattr(os, "sched_getaffinity"):
            cores = len(os.sched_getaffinity(0))
            return min(cores, _cpu_quota(_CGROUPS, _OWN_CGROUPS) or cores)
        return os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise TrelliumError(f"TRELLIUM_THREADS must be a whole number from 1, not {setting!r}")
    return int(setting)


@contextmanager
def thread_limit(threads: int) -> Iterator[None]:
    """Use so many threads for the work that this thread starts."""
    before = getattr(_this_thread, "limit", 0)
    _this_thread.limit = threads
    try:
        yield
    finally:
        _this_thread.limit = before


@functools.cache
def _pool(threads: int) -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    # A pooled thread works alone, since the others are busy too.
    return ThreadPoolExecutor(threads, "trellium", lambda: setattr(_this_thread, "limit", 1))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def fork_safe_lock() -> AbstractContextManager[object]:
    """A lock that no thread holds while the process forks, or the child would hang on it."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        release = lock.release
        os.register_at_fork(before=lock.acquire, after_in_parent=release, after_in_child=release)
    return lock


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on all cores. Results come in order, and only a few items are taken ahead."""
    threads = thread_count()
    alone = isinstance(items, list) and len(items) < 2
    if alone or threads == 1:
        yield from map(function, items)
        return
    tasks: deque[tuple[Item, Future[Result]]] = deque()

    def first_result() -> Result:
        # Rather than sleep, which is slow to wake from, this thread takes tasks from the queue.
        for index, (item, future) in enumerate(list(tasks)):
            if tasks[0][1].done():
                break
            if future.cancel():
                tasks[index] = item, _run_here(function, item)
        return tasks.popleft()[1].result()

    try:
        for item in items:
            tasks.append((item, _pool(threads - 1).submit(function, item)))
            if len(tasks) > 2 * threads:
                yield first_result()
        while tasks:
            yield first_result()
    finally:
        for _, future in tasks:
            future.cancel()


def _run_here(function: Callable[[Item], Result], item: Item) -> "Future[Result]":
    from concurrent.futures import Future

    future: Future[Result] = Future()
    try:
        future.set_result(function(item))
    except Exception as error:  # raised in its turn, so that the first fault is the one reported
        future.set_exception(error)
    return future
