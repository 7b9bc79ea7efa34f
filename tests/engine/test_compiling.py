"""When kernels are compiled: not for a job that cannot earn it back, and all at once on request."""

import importlib
import os
import pkgutil
import subprocess
import sys
import threading

import numba
import numpy as np
import pytest
from click.testing import CliRunner

import trellium.kernels
from trellium.cli.compile import command
from trellium.kernels import compiler, numba_internals
from trellium.kernels.compiler import Kernel

FIRST_JOB = """
import numpy as np
from trellium import Categorical, fit
rng = np.random.default_rng(0)
symbols = (rng.integers(3, size=50).repeat(20) + (rng.random(1000) < 0.2)) % 3
result = fit([symbols], 3, Categorical, starts=8, max_iterations=20)
path = result.model.decode([symbols])
print(result.log_likelihood, *path.scores, *result.model.posteriors([symbols])[0].max(axis=1))
"""


def numbers_printed(code, **environment):
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment)
    return list(map(float, output.split()))


def test_a_first_job_compiles_one_plain_kernel_and_differs_by_rounding_alone(tmp_path):
    first = numbers_printed(FIRST_JOB, NUMBA_CACHE_DIR=str(tmp_path), TRELLIUM_COMPILE="")
    compiled = [file.name.split("-")[0] for file in tmp_path.rglob("*.nbc")]
    assert compiled == ["plain.forward_backward"]
    assert first == pytest.approx(numbers_printed(FIRST_JOB, TRELLIUM_COMPILE="always"), rel=1e-7)


def total(values):
    result = 0.0
    for value in values:
        result += value
    return result


@pytest.fixture
def compiled_by(tmp_path, monkeypatch):
    """The threads that compile, in an empty cache, where each interpreted call takes 2 ms."""
    monkeypatch.delenv("TRELLIUM_COMPILE", raising=False)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    ticks = iter(range(10**6))
    monkeypatch.setattr(compiler.time, "thread_time", lambda: 0.002 * next(ticks))
    threads = []
    skip_probe = numba_internals.skip_probe_for_blas

    def record():
        threads.append(threading.current_thread())
        skip_probe()

    monkeypatch.setattr(numba_internals, "skip_probe_for_blas", record)
    return threads


def test_jobs_do_without_a_kernel_until_together_they_would_have_paid_for_it(compiled_by):
    kernel = Kernel(total)
    answers = [kernel.is_worthwhile(0.02) for _ in range(30)]
    assert answers == sorted(answers) and 3 < answers.index(True) < 20
    assert Kernel(total).is_worthwhile(0.02, repeats=30)
    assert not compiled_by


def test_a_cached_variant_is_always_used_and_says_nothing_of_the_others(compiled_by):
    assert Kernel(total).variant((1,))(np.ones(3)) == 3
    again = Kernel(total)
    assert again.variant((1,)).is_worthwhile(0.0)
    assert not again.variant((2,)).is_worthwhile(0.0)
    assert again.variant((1,)).sized(1)(np.ones(2)) == 2
    assert len(compiled_by) == 1


def test_many_small_jobs_have_their_kernel_compiled_in_the_background(compiled_by):
    kernel = Kernel(total)
    for _ in range(60):
        assert kernel.sized(10)(np.ones(3)) == 3
    Kernel._background.join()
    assert kernel.sized(10) is kernel
    assert len(compiled_by) == 1 and compiled_by[0] is not threading.current_thread()


def test_a_long_call_has_its_kernel_compiled_at_once_however_dear_that_is(compiled_by, monkeypatch):
    monkeypatch.setattr(compiler, "_SECONDS_TO_COMPILE", 100)
    assert Kernel(total).sized(10**6)(np.ones(3)) == 3
    assert compiled_by == [threading.current_thread()]


def test_a_process_that_ends_while_compiling_still_fills_the_cache(tmp_path):
    code = """if True:
        import numba, trellium
        from trellium.kernels.compiler import Kernel
        while Kernel._background is None:
            trellium.viterbi([1, 1], [[1, 1], [1, 1]], [[0, 1]] * 100)
    """
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "TRELLIUM_COMPILE": ""}
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")
    assert len(list(tmp_path.rglob("plain.viterbi-*.nbc"))) == 1


def test_a_server_does_not_wait_for_numba_to_load(tmp_path):
    code = """if True:
        import sys, threading, time, trellium
        loaders = []
        def note(event, arguments):
            if event == "import" and arguments[0] == "numba":
                loaders.append(threading.current_thread())
        sys.addaudithook(note)
        while not loaders:
            trellium.viterbi([1, 1], [[1, 1], [1, 1]], [[0, 1]] * 10)
            time.sleep(0.002)
        print(loaders[0] is threading.main_thread())
    """
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "TRELLIUM_COMPILE": ""}
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert (run.stdout.strip(), run.stderr) == (b"False", b"")


def test_compiling_does_not_import_linear_algebra_but_numba_can_still_use_it(tmp_path):
    code = """if True:
        import sys, numba, numpy as np
        from trellium.kernels.hmm.paths import running_sums
        running_sums(np.ones(2), np.array([0, 2]))
        print(int("scipy.linalg" in sys.modules), numba.njit(lambda a: a @ a)(np.ones(3)))
    """
    assert numbers_printed(code, NUMBA_CACHE_DIR=str(tmp_path)) == [0, 3]


def test_the_command_compiles_every_kernel(monkeypatch):
    kernels = {}
    for found in pkgutil.walk_packages(trellium.kernels.__path__, "trellium.kernels."):
        for each in vars(importlib.import_module(found.name)).values():
            if isinstance(each, Kernel):
                kernels[each.interpreted] = each
    called = set()
    call = Kernel.__call__

    def record(kernel, *arguments):
        called.add(kernel)
        return call(kernel, *arguments)

    monkeypatch.setattr(Kernel, "__call__", record)
    result = CliRunner().invoke(command, catch_exceptions=False)
    assert "Compiling the tagger" in result.stderr
    assert not kernels.keys() - {kernel.interpreted for kernel in called}
    lanes = [kernel for kernel in called if kernel.__module__.endswith(".lanes")]
    assert len(lanes) == 3 * 3  # each algorithm, for each shape of tile
