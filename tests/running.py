"""Running a command without the half second that a new process takes."""

import io
import os
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from subprocess import CompletedProcess
from unittest import mock

from trellium.cli import main


def run_in_process(command, name, folder, arguments):
    """What `subprocess.run` would give, with nothing on standard input."""
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "output")
        with (
            Path(os.devnull).open() as nothing,
            mock.patch.multiple(sys, argv=[name, *map(str, arguments)], stdin=nothing),
            output.open("w", encoding="utf-8") as stream,
            redirect_stdout(stream),
            redirect_stderr(io.StringIO()) as errors,
            chdir(folder),
        ):
            status = main._status(command, name)
        if isinstance(status, str):
            print(status, file=errors)
            status = 1
        return CompletedProcess(arguments, status, output.read_text("utf-8"), errors.getvalue())
