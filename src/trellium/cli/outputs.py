"""Refusing an output before any long work, for its name or because it is one of the inputs."""

from trellium.files import PathLike, check_extension, check_output
from trellium.model.pair import model_files
from trellium.reports.figures import check_plot


def check_table_output(path: str, *inputs: PathLike | None) -> None:
    check_output(path, *inputs)
    check_extension(path, "a table", ".csv", ".tsv")


def check_model_output(path: str, *inputs: PathLike | None) -> None:
    for file in model_files(path):
        check_output(file, *inputs)
    check_extension(path, "a model", ".hmm", ".trans", ".emit", ".zip")


def check_picture_output(path: str, *inputs: PathLike | None) -> None:
    check_plot(path)
    check_output(path, *inputs)
