"""Memory that each thread keeps between calls, as page faults cost more than small jobs do."""

import math
import threading
from typing import Any

import numpy as np

from trellium.arrays import Floats

LARGEST_KEPT = 1 << 26  # bytes of one buffer
_CACHE_LINE = 64  # bytes


class _Memory(threading.local):
    def __init__(self) -> None:
        self.buffers: dict[str, Floats] = {}
        self.workspaces: dict[tuple[int, ...], Any] = {}  # the lanes' views of those, by shape


this_thread = _Memory()


def buffer(name: str, shape: tuple[int, ...]) -> Floats:
    """This thread's memory of that name, whose earlier contents are lost."""
    size = math.prod(shape)
    memory = this_thread.buffers.get(name)
    if memory is None or len(memory) < size:
        memory = np.empty(size + _CACHE_LINE // 8)
        misfit = -memory.ctypes.data % _CACHE_LINE // 8
        memory = memory[misfit:]  # so that no vector lies across two cache lines
        if memory.nbytes <= LARGEST_KEPT:
            this_thread.buffers[name] = memory
            this_thread.workspaces.clear()
    return memory[:size].reshape(shape)
