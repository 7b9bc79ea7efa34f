"""The decorators that turn plain Python functions into compiled kernels, on first use."""

import functools
import os
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Generic, ParamSpec, TypeVar, cast

from trellium.display import on_terminal
from trellium.threads import fork_safe_lock
from trellium.version import __version__

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., object])

# No fastmath, which breaks infinities, and no parallel, which breaks under threads and forks.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

CAN_COMPILE = os.environ.get("NUMBA_DISABLE_JIT", "0") in ("", "0")
"""Otherwise kernels run as plain Python, and Numba is not loaded."""

# About as many turns of an inner loop as Python runs in the time it takes to load Numba.
_INTERPRETER_ALLOWANCE = 400_000
# A few dozen calls, however small, are the sign of a loop that will make many more.
_LEAST_CHARGE = 10_000

_unregistered: list[Callable[..., object]] = []
_without_refcount: set[Callable[..., object]] = set()
_lock = fork_safe_lock()


def helper(function: Function) -> Function:
    """Mark a function that kernels call. It stays a plain function for everyone else."""
    _unregistered.append(function)
    return function


def no_refcount(function: Function) -> Function:
    """Mark a helper or kernel that creates and returns no array, so Numba counts no references.

    Where tuples of arrays are passed down, the counting would cost more than the work.
    """
    _without_refcount.add(function)
    return helper(function)


class Kernel(Generic[Arguments, Result]):
    """A function that runs compiled, cached on disk, with the GIL released."""

    steps_interpreted = 0

    def __init__(self, function: Callable[Arguments, Result]) -> None:
        functools.update_wrapper(self, function)
        self.interpreted = function
        self._compiled: Callable[Arguments, Result] | None = None
        self._variants: dict[object, Kernel[Arguments, Result]] = {}

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if self._compiled is not None:
            return self._compiled(*args, **kwargs)
        with _lock:
            if self._compiled is None:
                self._compiled = _compile(self.interpreted, args)
        return self._compiled(*args, **kwargs)

    def variant(self, key: object) -> "Kernel[Arguments, Result]":
        """For arguments of other types, which then load as quickly as the first ones do."""
        return self._variants.get(key) or self._variants.setdefault(key, Kernel(self.interpreted))

    def sized(self, steps: int) -> Callable[Arguments, Result]:
        """The quicker way to run a job of about `steps` turns of the inner loop.

        Small jobs run as plain Python until, together, they would have paid for loading Numba.
        """
        if not is_quicker_interpreted(steps):
            return self
        Kernel.steps_interpreted += max(steps, _LEAST_CHARGE)
        return self.interpreted


def is_quicker_interpreted(steps: int) -> bool:
    spent = Kernel.steps_interpreted + max(steps, _LEAST_CHARGE)
    return "numba" not in sys.modules and spent <= _INTERPRETER_ALLOWANCE


def kernel(function: Callable[Arguments, Result]) -> Kernel[Arguments, Result]:
    """Mark a function that the rest of the package calls.

    Every mix of argument dtypes, layouts and writability compiles anew, so callers keep to one.
    """
    return Kernel(function)


def _compile(function: Callable[..., Result], args: tuple[object, ...]) -> Callable[..., Result]:
    if not CAN_COMPILE:
        return function
    import numba

    from trellium.kernels import numba_internals

    def options(of: Callable[..., object]) -> dict[str, object]:
        return _OPTIONS | numba_internals.NO_REFCOUNT if of in _without_refcount else _OPTIONS

    while _unregistered:
        callee = _unregistered.pop()
        numba.extending.register_jitable(**options(callee), **numba_internals.INLINED)(callee)

    compiled = numba.njit(**options(function))(function)
    numba_internals.enable_cache(compiled, _checksum(Path(function.__code__.co_filename).parent))
    signature = tuple(map(numba.typeof, args))
    numba_internals.load_if_cached(compiled, signature)
    with numba_internals.on_compile(_announce):
        compiled.compile(signature)
    return cast(Callable[..., Result], compiled)


@functools.cache
def _checksum(folder: Path) -> str:
    """Of a folder's kernels and this folder's, so that a change to a helper is noticed too."""
    sources = sorted({*Path(__file__).parent.glob("*.py"), *folder.glob("*.py")})
    text = b"".join([__version__.encode(), *(source.read_bytes() for source in sources)])
    return f"{zlib.crc32(text):08x}"


@functools.cache
def _announce() -> None:
    if on_terminal():
        message = "Compiling for this machine, which takes a few seconds the first time only..."
        print(message, file=sys.stderr)
