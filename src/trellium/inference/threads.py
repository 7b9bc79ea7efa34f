"""One pool of threads for kernels, which release the GIL."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from trellium.errors import TrelliumError

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()


def thread_count() -> int:
    """TRELLIUM_THREADS if it is set, and otherwise the number of cores open to this process."""
    setting = os.environ.get("TRELLIUM_THREADS")
    if not setting:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise TrelliumError(f"TRELLIUM_THREADS must be a whole number from 1, not {setting!r}")
    return int(setting)


@functools.cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "trellium", lambda: setattr(_this_thread, "pooled", True))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on all cores. Results come in order, and only a few items are taken ahead."""
    threads = thread_count()
    alone = isinstance(items, list) and len(items) < 2
    # A pooled thread that waited for the pool could wait for ever.
    if alone or threads == 1 or getattr(_this_thread, "pooled", False):
        yield from map(function, items)
        return
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(_pool(threads).submit(function, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()
