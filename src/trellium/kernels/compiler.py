"""The decorators that turn plain Python functions into compiled kernels, when that is worthwhile.

Compiling takes seconds, which a small job never earns back. So each kernel keeps count of the time
that jobs have lost by doing without it, and is compiled once that would have paid for compiling.
One that an earlier process left in the cache costs next to nothing, and is always used.
"""

import functools
import gc
import os
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar, cast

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

_SECONDS_FOR_A_STEP = 4e-7  # one turn of an inner loop, in Python
# About as many steps as Python takes in the time that loading Numba does.
_INTERPRETER_ALLOWANCE = 400_000
# A few dozen calls, however small, are the sign of a loop that will make many more.
_LEAST_CHARGE = 10_000
# To compile any kernel, and for each byte of its bytecode and its helpers'.
_SECONDS_TO_COMPILE = 0.15
_SECONDS_FOR_A_BYTE = 1.8e-4
_SECONDS_IDLE = 0.015
_IDLE_AT_IMPORT = time.monotonic() - time.process_time()

_helpers: set[Callable[..., object]] = set()
_unregistered: list[Callable[..., object]] = []
_without_refcount: set[Callable[..., object]] = set()
_lean: set[Callable[..., object]] = set()
_reducing: set[Callable[..., object]] = set()
_lock = fork_safe_lock()


def helper(function: Function) -> Function:
    """Mark a function that kernels call. It stays a plain function for everyone else."""
    _helpers.add(function)
    _unregistered.append(function)
    return function


def no_refcount(function: Function) -> Function:
    """Mark a helper or kernel that creates and returns no array, so Numba counts no references.

    Where tuples of arrays are passed down, the counting would cost more than the work.
    """
    _without_refcount.add(function)
    return helper(function)


def lean(function: Function) -> Function:
    """`no_refcount`, for code that a first job waits for, which then compiles a quarter sooner.

    Its loops are not vectorised. Numba's rewrites are left out too, so it cannot slice a tuple or
    index one of mixed types.
    """
    _lean.add(function)
    return no_refcount(function)


def reduction(function: Function) -> Function:
    """`no_refcount`, for a sum or a maximum of finite numbers that may be taken in any order.

    Only then can its loop be vectorised. As plain Python, a sum differs by rounding.
    """
    _reducing.add(function)
    return no_refcount(function)


class Kernel(Generic[Arguments, Result]):
    """A function that runs compiled, cached on disk, with the GIL released.

    Calling it compiles it, if need be. Callers that can do without ask `sized` or `is_worthwhile`.
    """

    steps_interpreted: ClassVar[int] = 0  # by all kernels together
    eager: ClassVar[bool] = False  # whether even the smallest job has its kernels compiled
    _background: ClassVar[threading.Thread | None] = None

    def __init__(
        self, function: Callable[Arguments, Result], variant: tuple[int, ...] = ()
    ) -> None:
        functools.update_wrapper(self, function)
        self.interpreted = function
        self._name = "_".join([function.__name__, *(str(int(number)) for number in variant)])
        self._compiled: Callable[Arguments, Result] | None = None
        self._variants: dict[tuple[int, ...], Kernel[Arguments, Result]] = {}
        self._seconds_lost = 0.0
        self._patience = 1  # for how many times the price of compiling jobs may do without it

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return (self._compiled or self._compile(args))(*args, **kwargs)

    @property
    def is_compiled(self) -> bool:
        return self._compiled is not None

    def variant(self, key: tuple[int, ...]) -> "Kernel[Arguments, Result]":
        """For arguments of other types, which are compiled and cached by themselves."""
        if key not in self._variants:
            self._variants.setdefault(key, Kernel(self.interpreted, key))
        return self._variants[key]

    def is_worthwhile(self, seconds: float, repeats: int = 1) -> bool:
        """Whether to call this kernel for a job that takes so many `seconds` more without it.

        The job is likely to be done so many times.
        """
        if self._compiled is not None or self._pays(seconds * repeats):
            return True
        self._seconds_lost += seconds
        return False

    def sized(self, steps: int, repeats: int = 1) -> Callable[Arguments, Result]:
        """The quicker way to run a job of about `steps` turns of the inner loop, so many times.

        Small jobs run as plain Python, with the same result. After many of them, as in a server,
        the kernel is compiled in the background, so that none has to wait.
        """
        if self._compiled is not None:
            return self
        if is_quicker_interpreted(steps * repeats) and not Kernel.eager:
            Kernel.steps_interpreted += max(steps, _LEAST_CHARGE)
            return self.interpreted
        # A caller's count of steps may be ten times too low, so Python is given only short calls.
        is_long = CAN_COMPILE and steps > _INTERPRETER_ALLOWANCE
        if CAN_COMPILE and not is_long and "numba" not in sys.modules and _has_idled():
            _in_background(_load_numba)  # which would stall a server's request
        if is_long or self._pays(steps * repeats * _SECONDS_FOR_A_STEP):
            return self
        return self._interpret

    def _pays(self, seconds: float) -> bool:
        if not CAN_COMPILE:
            return False
        if Kernel.eager or os.environ.get("TRELLIUM_COMPILE") == "always":
            return True
        if self._seconds_lost + seconds > self._patience * self._seconds_to_compile:
            return True
        # Loading would have to wait for a kernel that is being compiled.
        return not _is_compiling_in_background() and self._is_cached

    def _interpret(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        started = time.thread_time()
        result = self.interpreted(*args, **kwargs)
        seconds = time.thread_time() - started
        self._seconds_lost += seconds
        is_one_of_many = self._seconds_lost > max(self._seconds_to_compile / 2, 20 * seconds)
        if is_one_of_many and CAN_COMPILE and _in_background(lambda: self._compile(args, False)):
            # A busy loop would starve that thread, so in the end jobs do wait for it.
            self._patience = 2
        return result

    @functools.cached_property
    def _seconds_to_compile(self) -> float:
        """A rough estimate, from the length of the code."""
        functions: list[Any] = [self.interpreted]
        for function in functions:
            named = (function.__globals__.get(name) for name in function.__code__.co_names)
            functions += {each for each in named if callable(each)} & _helpers - {*functions}
        size = sum(len(function.__code__.co_code) for function in functions)
        return _SECONDS_TO_COMPILE + _SECONDS_FOR_A_BYTE * size

    @functools.cached_property
    def _is_cached(self) -> bool:
        from trellium.kernels import numba_internals

        return numba_internals.is_cached(self.interpreted, self._sources(), self._name)

    def _sources(self) -> str:
        return _checksum(Path(self.interpreted.__code__.co_filename).parent)

    def _compile(self, args: tuple[object, ...], announce: bool = True) -> Callable[..., Result]:
        """Or load it from the cache."""
        if not CAN_COMPILE:
            return self.interpreted
        import numba

        from trellium.kernels import numba_internals

        with _lock:
            if self._compiled is not None:
                return self._compiled
            while _unregistered:
                callee = _unregistered.pop()
                register = numba.extending.register_jitable
                register(**_options(callee, inlined=True))(callee)
            compiled = numba.njit(**_options(self.interpreted, inlined=False))(self.interpreted)
            numba_internals.enable_cache(compiled, self._sources(), self._name)
            signature = tuple(map(numba.typeof, args))
            numba_internals.load_if_cached(compiled, signature)
            if not compiled.signatures:
                listener = numba_internals.on_compile(_announce) if announce else nullcontext()
                with listener, _no_collection():
                    numba_internals.skip_probe_for_blas()
                    compiled.compile(signature)
            self._compiled = cast(Callable[..., Result], compiled)
            return self._compiled


def kernel(function: Callable[Arguments, Result]) -> Kernel[Arguments, Result]:
    """Mark a function that the rest of the package calls.

    Every mix of argument dtypes, layouts and writability compiles anew, so callers keep to one.
    """
    return Kernel(function)


def is_quicker_interpreted(steps: int) -> bool:
    """Whether Python would finish this job, with all the earlier ones, before Numba had loaded."""
    spent = Kernel.steps_interpreted + max(steps, _LEAST_CHARGE)
    return "numba" not in sys.modules and spent <= _INTERPRETER_ALLOWANCE


@contextmanager
def compiling_eagerly() -> Iterator[None]:
    """Compile each kernel that a job could use, however small the job is."""
    before = Kernel.eager
    Kernel.eager = True
    try:
        yield
    finally:
        Kernel.eager = before


def _is_compiling_in_background() -> bool:
    return Kernel._background is not None and Kernel._background.is_alive()


def _in_background(job: Callable[[], object]) -> bool:
    """Start the job unless another is running, and say whether it has started."""
    if _is_compiling_in_background():
        return False
    # Not a daemon, since LLVM must not be at work while the process ends.
    thread = threading.Thread(target=job, daemon=False)
    try:
        thread.start()
    except RuntimeError:  # the process is ending already
        return False
    Kernel._background = thread
    return True


def _has_idled() -> bool:
    """As a server does between requests, unlike a script."""
    return time.monotonic() - time.process_time() - _IDLE_AT_IMPORT > _SECONDS_IDLE


def _load_numba() -> None:
    with _lock, _no_collection():
        import_module("trellium.kernels.numba_internals")


def _options(function: Callable[..., object], inlined: bool) -> dict[str, object]:
    from trellium.kernels import numba_internals

    options: dict[str, object] = {**_OPTIONS}
    if function in _without_refcount:
        options |= numba_internals.NO_REFCOUNT
    if function in _reducing:
        options["fastmath"] = True
    if function in _lean:
        options |= numba_internals.LEAN_INLINED if inlined else numba_internals.LEAN
    elif inlined:
        options |= numba_internals.INLINED
    return options


@contextmanager
def _no_collection() -> Iterator[None]:
    """Numba makes millions of objects, and collecting them meanwhile takes a sixth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # This makes them old without a look at them, which would stall every thread. A program
        # that has frozen objects of its own must keep those so.
        if not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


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
