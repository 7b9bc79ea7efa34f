"""What differs on Windows and in containers, as far as that can be staged here."""

import errno
import gzip
import os
import subprocess
import sys
from pathlib import Path

import click
import pytest

from trellium import files, threads
from trellium.cli import main


def test_windows_expands_file_patterns_and_leaves_words_alone(monkeypatch, tmp_path):
    for name in ("a.csv", "b.csv", "x"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(main, "_ON_WINDOWS", True)
    monkeypatch.setattr(sys, "argv", ["trellium", "*.csv", "?", "*", "*.tsv"])
    seen = []
    command = click.command()(click.argument("words", nargs=-1)(lambda words: seen.extend(words)))
    assert main._status(command, "trellium") == 0
    assert seen == ["a.csv", "b.csv", "?", "*", "*.tsv"]


@pytest.mark.parametrize(("windows", "status"), [(True, 1), (False, "trellium: Invalid argument")])
def test_a_closed_pipe_on_windows_is_quiet(monkeypatch, windows, status):
    @click.command()
    def command():
        raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(main, "_ON_WINDOWS", windows)
    monkeypatch.setattr(sys, "argv", ["trellium"])
    monkeypatch.setattr(os, "dup2", lambda *_: None)
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdout", nowhere)
        assert main._status(command, "trellium") == status


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({"own": "0::/a/b:c\n", "a/b:c/cpu.max": "200 100", "a/cpu.max": "800 100"}, 2),
        ({"own": "0::/a/b\n", "a/b/cpu.max": "max 100", "a/cpu.max": "800 100"}, 8),
        ({"own": "0::/a\n", "b/cpu.max": "200 100"}, 64),
        ({"own": "0::/hidden/by/the/container\n", "cpu.max": "400 100"}, 4),
        (
            {
                "own": "3:cpuset:/\n2:cpu,cpuacct:/job/step\n0::/\n",
                "cpu/job/cpu.cfs_quota_us": "500",
                "cpu/job/cpu.cfs_period_us": "100",
            },
            5,
        ),
    ],
)
def test_threads_keep_to_a_containers_quota(monkeypatch, tmp_path, contents, expected):
    for name, text in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.delenv("TRELLIUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "_CGROUPS", tmp_path)
    monkeypatch.setattr(threads, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert threads.thread_count() == expected


@pytest.mark.parametrize("arguments", [["tag"], ["fit", "-", "--states", "2", "-o", "m.hmm"]])
def test_gzip_on_standard_input_is_named(arguments, tmp_path):
    command, packed = [sys.executable, "-m", "trellium", *arguments], gzip.compress(b"a b\n")
    result = subprocess.run(command, input=packed, capture_output=True, cwd=tmp_path, check=False)
    assert b"gunzip" in result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="finds the open files in /proc")
def test_ctrl_c_closes_a_file_before_deleting_it(monkeypatch, tmp_path):
    unlink = Path.unlink

    def as_on_windows(path, missing_ok=False):
        if str(path) in map(os.path.realpath, Path("/proc/self/fd").iterdir()):
            raise PermissionError(errno.EACCES, "The file is in use")
        unlink(path, missing_ok)

    monkeypatch.setattr(Path, "unlink", as_on_windows)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    target = tmp_path / "out.csv"
    target.write_text("old")
    # Until the process ends, the writing thread goes on, and must not replace the old file.
    with pytest.raises(InterruptedError), files.write_bytes(target) as stream:
        stream.write(b"the first half")
        files.discard_unfinished()
        assert list(tmp_path.iterdir()) == [target]
        stream.write(b"the second half")
    assert target.read_text() == "old"
