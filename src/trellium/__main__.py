"""Lets `python -m trellium` stand for the `trellium` command."""

from trellium.cli.main import main

main()
