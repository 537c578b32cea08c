"""Lets `python -m monoceros` stand in for the `monoceros` command."""

from monoceros.cli.main import main

main()
