"""`monoceros top`: the overview, live in a terminal."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from monoceros.cli.client.options import Target, with_target
from monoceros.cli.client.printing import Format, Output, print_document
from monoceros.cli.errors import fail


@with_target
def top(
    target: Target,
    interval: Annotated[
        float, typer.Option(metavar="SECONDS", help="Between updates: 0.2 to 3600.")
    ] = 2,
    once: Annotated[
        bool, typer.Option("--once", help="Print once, as when the output is no terminal.")
    ] = False,
    output: Format = None,
) -> None:
    """Watch health, capacity, the busiest queues and why pods wait. Press q to leave.

    \b
    Examples:
      monoceros top
      monoceros top --server http://127.0.0.1:9080 --interval 5
      monoceros top -o json
    """
    from rich.console import Console

    from monoceros.cli.client.connection import ask
    from monoceros.cli.client.screen import read_overview, render, watch

    if not 0.2 <= interval <= 3600:
        fail(f"--interval takes 0.2 to 3600 seconds, not {interval:g}", 2)
    wide, terminal = output is Output.WIDE, sys.stdout.isatty()
    if output is Output.JSON or output is Output.YAML:
        print_document(ask(target, read_overview), output)
    elif once or not terminal:
        Console().print(render(ask(target, read_overview), wide=wide), soft_wrap=not terminal)
    else:
        with suppress(KeyboardInterrupt):
            ask(target, lambda api: watch(api, interval, wide=wide))
